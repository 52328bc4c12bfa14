"""One HTML file that holds the whole fit, and needs no network."""

import base64
import hashlib
import os
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from itertools import chain
from math import isfinite
from typing import Any

from jinja2 import Environment, FunctionLoader, StrictUndefined, Template
from markupsafe import Markup

from plainfit.errors import PlainfitError
from plainfit.files import atomic_write, check_replaceable
from plainfit.fitting.fit import Fit
from plainfit.notebook import shell
from plainfit.present.escaping import for_terminal, lines_for_terminal
from plainfit.present.labels import GivenLabels, Labels
from plainfit.present.report.case import Subject, subject
from plainfit.present.report.explorers import explorers
from plainfit.present.report.isolation import Isolation
from plainfit.present.report.opening import opening
from plainfit.present.report.sections import sections

_SCRIPTS = ("text.js", "stage.js", "probe/model.js", "probe/probe.js", "explorers.js")
# How every release's report begins.
_OPENING = (
    rb'\s*<!doctype html>\s*<html lang="en">\s*<head>\s*<meta charset="utf-8">\s*'
    rb'<meta http-equiv="Content-Security-Policy" content="default-src \'none\'; img-src data:; '
    rb"style-src 'unsafe-inline'; script-src 'sha256-"
)


def check_report_path(path: str | os.PathLike[str]) -> None:
    check_replaceable(path, "report", _OPENING)


def write_report(
    fit: Fit,
    path: str | os.PathLike[str],
    title: str | None = None,
    given: GivenLabels | None = None,
    case: Any = None,
) -> str:
    """Returns the page."""
    # What will be refused is refused before any drawing.
    check_report_path(path)
    if not isinstance(title, str | None):
        raise PlainfitError(f"title is {title!r:.60}, but must be text.")
    if not fit.has_profile:
        fit.scanner("report()")
    labels = Labels(fit, given)
    labels.refuse_unknown()
    with labels.in_use():
        page = _page(fit, title, labels, None if case is None else subject(fit, case, labels))
    with atomic_write(path) as file:
        file.write(page.encode())
    return page


def _page(fit: Fit, title: str | None, labels: Labels, case: Subject | None) -> str:
    script = "".join(map(_packaged, _SCRIPTS))
    isolation = Isolation([*labels.names, *chain(*fit.design.levels)])
    name = labels.in_terms(fit.design.response.name)
    found = explorers(fit, labels, case.row if case else None)
    page = _template().render(
        **sections(fit, labels),
        title=title or f"{name}: {'one case, against the data' if case else 'what the data shows'}",
        response=name,
        case=case,
        opening=opening(fit),
        explorers=found,
        data=_with_texts(found, lambda text: isolation.of_text(for_terminal(text))),
        style=Markup(_packaged("report.css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return isolation.of_page(page)


def _with_texts(value: Any, change: Callable[[str], str]) -> Any:
    """JSON's values, with each text changed. It has no infinity, so that becomes null."""
    if isinstance(value, dict):
        return {name: _with_texts(each, change) for name, each in value.items()}
    if isinstance(value, list | tuple):
        # Most of them are the points' places.
        return [each if type(each) is int else _with_texts(each, change) for each in value]
    if isinstance(value, float) and not isfinite(value):
        return None
    return change(value) if isinstance(value, str) else value


def display(page: str, path: str | os.PathLike[str]) -> None:
    """In a notebook. The sandbox keeps the page's script and styles from the notebook's own."""
    if getattr(shell(), "kernel", None) is None:
        return
    frame = Markup(
        '<iframe sandbox="allow-scripts" title="plainfit report" srcdoc="{}" '
        'style="width: 100%; height: 46rem; border: 1px solid #8884"></iframe>'
    )
    words = f"Wrote {for_terminal(os.fspath(path))}"
    shell().display_pub.publish({"text/html": str(frame.format(page)), "text/plain": words})


@cache
def _template() -> Template:
    environment = Environment(
        loader=FunctionLoader(_packaged),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_printable,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.get_template("report.html")


def _printable(value: object) -> object:
    return lines_for_terminal(value) if type(value) is str else value


def _packaged(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")
