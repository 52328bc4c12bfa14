"""The coefficients in a summary, cut to a length that can be read."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from typing import Any

from plainfit import formatting
from plainfit.errors import counted
from plainfit.fitting.fit import Fit
from plainfit.formula.spelling import term_label
from plainfit.present.collapsed import collapsed
from plainfit.present.document import Tabular

HEADER = ("term", "estimate", "std. error", "t", "p", "95% low", "95% high")

# A term with more coefficients than _MOST_LEVELS would push the rest off the screen.
_MOST_LEVELS, _LEVELS_SHOWN = 40, 10
_MOST_ZEROS = 10
_MOST_CHOSEN_TERMS, _CHOSEN_TERMS_SHOWN = 40, 30
_LEVEL = re.compile(r"\[.*?\](?=:|\Z)", re.DOTALL)
_ALL = "coefficients() or --json lists all"


def coefficient_table(
    fit: Fit, coefficients: Mapping[str, Sequence[Any]], has_errors: bool
) -> Tabular:
    header = HEADER if has_errors else HEADER[:2]
    records = list(zip(*coefficients.values(), strict=True))
    terms, words = fit.design.plan.terms, collapsed(fit)
    zeros = {at for at, record in enumerate(records) if record[1] == 0}
    if not fit.estimator.is_chosen or len(zeros) <= _MOST_ZEROS:
        zeros = set()
    # The intercept is term -1.
    places: dict[int, list[int]] = {}
    for at, column in enumerate(fit.design.layout.columns):
        if (term := column.term - terms.intercept) in words or at not in zeros:
            places.setdefault(term, []).append(at)
    hidden_zeros = len(records) - sum(map(len, places.values()))
    lesser = _lesser(fit, places)
    write = _estimate_row if fit.estimator.is_chosen else coefficient_row
    rows = []
    for term, columns in places.items():
        if term in lesser:
            continue
        if term in words:
            rows.append([term_label(terms.terms[term]), words[term]])
        else:
            rows += _rows([records[at] for at in columns], write)
    if lesser:
        rows.append([f"… and {counted(len(lesser), 'term')} that matter less: {_ALL}"])
    if hidden_zeros:
        rows.append([f"… and {hidden_zeros:,} more", "0"])
    if words and not lesser:
        rows.append([f"Some lines stand for several coefficients: {_ALL}"])
    return Tabular(header, [row[: len(header)] for row in rows])


def coefficient_row(
    term: str, estimate: float, std_error: float, t: float, p: float, low: float, high: float
) -> list[str]:
    if math.isnan(estimate):
        return [term, "not estimated"]
    value, error, *ends = formatting.with_error(estimate, std_error, low, high)
    return [term, value, error, formatting.fixed(t), formatting.p_value(p), *ends]


def _lesser(fit: Fit, places: Mapping[int, Sequence[int]]) -> set[int]:
    """The terms that a chosen model's summary has no room for."""
    terms = [term for term in places if term >= 0]
    if not fit.estimator.is_chosen or len(terms) <= _MOST_CHOSEN_TERMS:
        return set()
    from plainfit.present.ranking import importance  # slow to import

    terms.sort(key=lambda term: -importance(fit, places[term]))
    return set(terms[_CHOSEN_TERMS_SHOWN:])


def _estimate_row(term: str, estimate: float, *_: float) -> list[str]:
    return [term, "not estimated" if math.isnan(estimate) else formatting.number(estimate)]


def _rows(records: Sequence[tuple[Any, ...]], write: Callable[..., list[str]]) -> list[list[str]]:
    rows = []
    for term, group in groupby(records, key=lambda record: _LEVEL.sub("", record[0])):
        levels = list(group)
        shown = levels if len(levels) <= _MOST_LEVELS else levels[:_LEVELS_SHOWN]
        rows += [write(*record) for record in shown]
        if hidden := len(levels) - len(shown):
            rows.append([f"… and {hidden:,} more for {term}: {_ALL}"])
    return rows
