"""Any input gives a result or a refusal. PLAINFIT_FUZZ=50 tries 50 times as many, and new ones."""

import os
import tempfile
from contextlib import suppress
from datetime import timedelta

from hypothesis import HealthCheck, configuration, given, settings
from hypothesis import strategies as st
from hypothesis.internal.conjecture import providers

from plainfit import PlainfitError

TIMES = int(os.environ.get("PLAINFIT_FUZZ", "0"))
# Hypothesis would keep its caches in the checkout.
_HOME = tempfile.TemporaryDirectory()
configuration.set_hypothesis_home_dir(_HOME.name)
# It would also draw constants from whatever modules are loaded, which takes seconds, and makes
# the examples depend on the tests that ran before. It has no setting for this.
providers._get_local_constants = providers.Constants


def fuzz(examples, *strategies, **named):
    chosen = settings(
        max_examples=examples * (TIMES or 1),
        derandomize=not TIMES,
        database=None,
        deadline=timedelta(seconds=20),
        suppress_health_check=list(HealthCheck),
    )
    return lambda test: chosen(given(*strategies, **named)(test))


def or_refusal(function, *arguments, **options):
    """The result, or None for a refusal."""
    with suppress(PlainfitError):
        return function(*arguments, **options)


def words(text):
    """One of those that `text` lists between double spaces or line ends."""
    return st.sampled_from([w for line in text.split("\n") for w in line.split("  ") if w])


def filled(templates, **parts):
    """One of the templates, in which each `{name}` is drawn anew from `parts[name]`."""

    @st.composite
    def drawn(draw):
        class Parts:
            def __getitem__(self, name):
                return draw(parts[name])

        return draw(choice).format_map(Parts())

    choice = words(templates)
    return drawn()


def mostly(usual, odd, one_in=8):
    """Few inputs would get past the first check if each part were as often odd as usual."""
    return st.integers(1, one_in).flatmap(lambda draw: odd if draw == one_in else usual)


@st.composite
def garbled(draw, texts, pieces):
    text = draw(texts)
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(text)))
        text = text[:at] + draw(pieces | st.text(max_size=2)) + text[at + draw(st.integers(0, 3)) :]
    return text
