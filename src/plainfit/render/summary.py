"""The printed summary of a fit: what was fitted, the coefficients, how well it fits, the notes."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any

from plainfit.errors import counted
from plainfit.render import numbers
from plainfit.render.document import Bullets, Document, Heading, Paragraph, Part, Table

if TYPE_CHECKING:
    from plainfit.analysis.statistics import Stats

_HEADER = ("term", "estimate", "std. error", "t", "p", "95% low", "95% high")
_COLUMNS = ("term", "estimate", "std_error", "t", "p_value", "low", "high")

# A term with more coefficients than _MOST_LEVELS would push the rest off the screen.
_MOST_LEVELS = 40
_LEVELS_SHOWN = 10
_LEVEL = re.compile(r"\[.*?\](?=:|\Z)", re.DOTALL)


def summary(
    formula: str,
    source_name: str,
    coefficients: Mapping[str, Sequence[Any]],
    stats: "Stats",
    notes: Sequence[str],
    *,
    intercept: bool,
    std_errors: str,
    where: str | None,
    weights: str | None,
) -> Document:
    """`coefficients` holds the columns of `Model.coefficients()`, with NaN for what is absent."""
    has_errors = not all(map(math.isnan, coefficients["std_error"]))
    parts: list[Part] = [
        Heading(_one_line(formula)),
        Paragraph(_setting(stats, source_name, where, weights, std_errors if has_errors else None)),
    ]
    if len(coefficients["term"]):
        parts.append(_coefficient_table(coefficients, has_errors))
    parts.append(Table((), list(_fit_rows(stats, intercept)), align="ll"))
    if notes:
        parts += [Heading("Notes", level=2), Bullets(notes)]
    return Document(*parts)


def _one_line(text: str) -> str:
    return " ".join(line.strip() for line in text.strip().splitlines())


def _setting(
    stats: "Stats", source_name: str, where: str | None, weights: str | None, std_errors: str | None
) -> str:
    sentence = f"Fitted to {counted(stats.n, 'row')} of {source_name}"
    if where:
        sentence += f" where {_one_line(where)}"
    if weights:
        sentence += f", weighted by {weights}"
    return f"{sentence}. Standard errors: {std_errors}." if std_errors else f"{sentence}."


def _coefficient_table(coefficients: Mapping[str, Sequence[Any]], has_errors: bool) -> Table:
    header = _HEADER if has_errors else _HEADER[:2]
    records = zip(*(coefficients[name] for name in _COLUMNS), strict=True)
    rows = []
    for term, group in groupby(records, key=lambda record: _LEVEL.sub("", record[0])):
        levels = list(group)
        shown = levels if len(levels) <= _MOST_LEVELS else levels[:_LEVELS_SHOWN]
        rows += [_coefficient_row(*record)[: len(header)] for record in shown]
        if hidden := len(levels) - len(shown):
            rows.append([f"… and {hidden:,} more for {term}: coefficients() or --json lists all"])
    return Table(header, rows)


def _coefficient_row(
    term: str, estimate: float, std_error: float, t: float, p: float, low: float, high: float
) -> list[str]:
    if math.isnan(estimate):
        return [term, "not estimated"]
    value, error, *ends = numbers.with_error(estimate, std_error, low, high)
    return [term, value, error, numbers.fixed(t), numbers.p_value(p), *ends]


def _fit_rows(stats: "Stats", intercept: bool) -> Iterator[tuple[str, str]]:
    """A line for each measure of fit that exists."""
    if stats.df_model and math.isfinite(stats.r2):
        yield "R²", _r_squared(stats, intercept)
    if math.isfinite(stats.sigma):
        degrees = counted(stats.df_residual, "degree")
        yield "Residual SD", f"{numbers.number(stats.sigma)} on {degrees} of freedom"
    yield "RMSE", f"{numbers.number(stats.rmse)} (SSE {numbers.number(stats.sse)})"
    if math.isfinite(stats.f):
        degrees = f"{stats.df_model:,} and {stats.df_residual:,} degrees of freedom"
        yield "F", f"{numbers.number(stats.f)} on {degrees}, {numbers.p_phrase(stats.p_value)}"
    if math.isfinite(stats.aic):
        yield "AIC", f"{numbers.fixed(stats.aic, 1)} (BIC {numbers.fixed(stats.bic, 1)})"
    if math.isfinite(stats.digits):
        yield "Arithmetic", f"good to {counted(math.floor(stats.digits), 'digit')}"


def _r_squared(stats: "Stats", intercept: bool) -> str:
    text = numbers.share(stats.r2)
    if math.isfinite(stats.adj_r2):
        text += f" (adjusted {numbers.share(stats.adj_r2)})"
    return text if intercept else f"{text}, measured against zero, as there is no intercept"
