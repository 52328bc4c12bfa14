"""The printed summary of a fit: what was fitted, the coefficients, how well it fits, the notes."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from plainfit import formatting
from plainfit.covariance.sandwich import errors_name
from plainfit.design.response import response_of
from plainfit.errors import counted
from plainfit.fitting.fit import Fit
from plainfit.fitting.study import StandardErrors, Study
from plainfit.inference.coefficients import coefficient_columns, degrees_of_freedom
from plainfit.inference.hypotheses import overall_test
from plainfit.inference.statistics import QuantileStats, Stats, statistics
from plainfit.present.document import Bullets, Document, Heading, Paragraph, Part, Table

_HEADER = ("term", "estimate", "std. error", "t", "p", "95% low", "95% high")
_COLUMNS = ("term", "estimate", "std_error", "t", "p_value", "low", "high")

# A term with more coefficients than _MOST_LEVELS would push the rest off the screen.
_MOST_LEVELS = 40
_LEVELS_SHOWN = 10
_LEVEL = re.compile(r"\[.*?\](?=:|\Z)", re.DOTALL)


def summary(study: Study) -> Document:
    coefficients = coefficient_columns(study)
    has_errors = not all(map(math.isnan, coefficients["std_error"]))
    setting = _setting(study.fit) + (f" {_errors_in_words(study.errors)}" if has_errors else "")
    formula = study.fit.design.plan.spec.formula
    parts: list[Part] = [Heading(_one_line(formula)), Paragraph(setting)]
    if len(coefficients["term"]):
        parts.append(_coefficient_table(coefficients, has_errors))
    parts.append(Table((), list(_fit_rows(study)), align="ll"))
    if notes := (*study.notes, *_on_predictions(study.fit)):
        parts += [Heading("Notes", level=2), Bullets(notes)]
    return Document(*parts)


def _on_predictions(fit: Fit) -> Iterator[str]:
    response = response_of(fit.design.plan.terms.response)
    if response.curve and fit.quantile is None:
        yield f"Predictions come back in the units of {response.name}, as medians."


def _errors_in_words(errors: StandardErrors | None) -> str:
    if errors is None or errors.cluster is not None:
        return f"Standard errors: {errors_name(errors)}."
    return f"Standard errors: robust to unequal spread ({errors.kind})."


def _one_line(text: str) -> str:
    return " ".join(line.strip() for line in text.strip().splitlines())


def _setting(fit: Fit) -> str:
    spec, subject = fit.design.plan.spec, "Fitted"
    if fit.quantile is not None:
        subject = (
            "The median, fitted"
            if fit.quantile == 0.5
            else f"The {fit.quantile:g} quantile, fitted"
        )
    sentence = f"{subject} to {counted(fit.sums.rows, 'row')} of {fit.source_name}"
    if spec.where:
        sentence += f" where {_one_line(spec.where)}"
    if spec.weights:
        sentence += f", weighted by {spec.weights}"
    return f"{sentence}."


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
    value, error, *ends = formatting.with_error(estimate, std_error, low, high)
    return [term, value, error, formatting.fixed(t), formatting.p_value(p), *ends]


def _fit_rows(study: Study) -> Iterator[tuple[str, str]]:
    """A line for each measure of fit that exists."""
    stats = study.cache.get("stats", lambda: statistics(study))
    if isinstance(stats, QuantileStats):
        yield from _quantile_rows(study.fit, stats)
    else:
        yield from _least_squares_rows(study, stats)
    if math.isfinite(stats.aic):
        yield "AIC", f"{formatting.fixed(stats.aic, 1)} (BIC {formatting.fixed(stats.bic, 1)})"
    if math.isfinite(stats.digits):
        yield "Arithmetic", f"good to {counted(math.floor(stats.digits), 'digit')}"


def _least_squares_rows(study: Study, stats: Stats) -> Iterator[tuple[str, str]]:
    if stats.df_model and math.isfinite(stats.r2):
        text = formatting.share(stats.r2)
        if math.isfinite(stats.adj_r2):
            text += f" (adjusted {formatting.share(stats.adj_r2)})"
        yield "R²", text + _against(study.fit)
    weighted = study.fit.design.plan.spec.weights
    if math.isfinite(stats.sigma):
        degrees = counted(stats.df_residual, "degree")
        whose = ", for a weight of 1" if weighted else ""
        yield "Residual SD", f"{formatting.number(stats.sigma)} on {degrees} of freedom{whose}"
    # Over the weights' sum, it is in the response's units whatever their scale.
    rmse = formatting.number(math.sqrt(stats.sse / study.fit.sums.weight))
    yield "Weighted RMSE" if weighted else "RMSE", f"{rmse} (SSE {formatting.number(stats.sse)})"
    if math.isfinite(stats.f):
        is_clustered = study.errors is not None and study.errors.cluster is not None
        df = overall_test(study).df_residual if is_clustered else degrees_of_freedom(study)
        degrees = f"{stats.df_model:,} and {formatting.number(round(df, 1), 15)} degrees of freedom"
        name = "F" if study.errors is None else "Robust F"
        yield (
            name,
            f"{formatting.number(stats.f)} on {degrees}, {formatting.p_phrase(stats.p_value)}",
        )


def _quantile_rows(fit: Fit, stats: QuantileStats) -> Iterator[tuple[str, str]]:
    median, mean_loss = stats.quantile == 0.5, stats.loss / fit.sums.weight
    if stats.df_model and math.isfinite(stats.r1):
        meaning = f"the share of {'absolute error' if median else 'the loss'} removed"
        yield "R1", f"{formatting.share(stats.r1)} ({meaning}){_against(fit)}"
    if median:
        yield "Mean absolute error", formatting.number(2 * mean_loss)
    else:
        costs = f"a miss counts {stats.quantile:g} above the fit, {1 - stats.quantile:g} below"
        yield "Mean loss", f"{formatting.number(mean_loss)} ({costs})"


def _against(fit: Fit) -> str:
    intercept = fit.design.plan.terms.intercept
    return "" if intercept else ", measured against zero, as there is no intercept"
