"""The printed summary of a fit: what was fitted, the coefficients, how well it fits, the notes."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from plainfit import formatting
from plainfit.errors import counted, listed
from plainfit.fitting.estimator import Ability, Stats, against_zero
from plainfit.fitting.fit import Fit
from plainfit.formula import label
from plainfit.inference.coefficients import coefficient_columns, statistics
from plainfit.inference.wald import overall_test
from plainfit.present.document import Bullets, Document, Element, Heading, Paragraph, Tabular

HEADER = ("term", "estimate", "std. error", "t", "p", "95% low", "95% high")


# A term with more coefficients than _MOST_LEVELS would push the rest off the screen.
_MOST_LEVELS = 40
_LEVELS_SHOWN = 10
_LEVEL = re.compile(r"\[.*?\](?=:|\Z)", re.DOTALL)


def summary(fit: Fit) -> Document:
    coefficients, errors = coefficient_columns(fit), fit.errors
    has_errors = not all(map(math.isnan, coefficients["std_error"]))
    setting = _setting(fit) + (
        f" Standard errors: {errors.covariance.description(errors)}." if has_errors else ""
    )
    formula = fit.design.plan.spec.formula
    parts: list[Element] = [Heading(formatting.one_line(formula)), Paragraph(setting)]
    measures, notes = list(_fit_rows(fit)), list(fit.all_notes)
    if is_chosen := fit.estimator.is_chosen:
        # Only a chosen model's summary reads the rows again.
        from plainfit.present.text import chosen

        parts += map(Paragraph, filter(None, [chosen.verdict(fit)]))
        measures, notes = [*chosen.held_out_rows(fit), *measures], [chosen.no_tests(fit), *notes]
    if len(coefficients["term"]):
        parts.append(_coefficient_table(coefficients, has_errors, hides_zeros=is_chosen))
    parts.append(Tabular((), measures, align="ll"))
    if fit.predicts_median:
        units = fit.design.response.name
        notes.append(f"Predictions come back in the units of {units}, as medians.")
    if notes:
        parts += [Heading("Notes", level=2), Bullets(notes)]
    return Document(*parts)


def _setting(fit: Fit) -> str:
    spec = fit.design.plan.spec
    sentence = f"{fit.estimator.fitted} to {counted(fit.sums.rows, 'row')} of {fit.source_name}"
    if spec.where:
        sentence += f" where {formatting.one_line(spec.where)}"
    if spec.weights:
        sentence += f", weighted by {spec.weights}"
    roles = (("time", spec.time), ("unit", spec.unit))
    panel = listed([f"the {role} is {name}" for role, name in roles if name is not None])
    return f"{sentence}; {panel}." if panel else f"{sentence}."


def _coefficient_table(
    coefficients: Mapping[str, Sequence[Any]], has_errors: bool, hides_zeros: bool
) -> Tabular:
    header = HEADER if has_errors else HEADER[:2]
    records = list(zip(*coefficients.values(), strict=True))
    zeros = sum(record[1] == 0 for record in records) * hides_zeros
    if zeros > _LEVELS_SHOWN:
        records = [record for record in records if record[1] != 0]
    rows = []
    for term, group in groupby(records, key=lambda record: _LEVEL.sub("", record[0])):
        levels = list(group)
        shown = levels if len(levels) <= _MOST_LEVELS else levels[:_LEVELS_SHOWN]
        rows += [coefficient_row(*record)[: len(header)] for record in shown]
        if hidden := len(levels) - len(shown):
            rows.append([f"… and {hidden:,} more for {term}: coefficients() or --json lists all"])
    if zeros > _LEVELS_SHOWN:
        rows.append([f"… and {zeros:,} more", "0"])
    return Tabular(header, rows)


def coefficient_row(
    term: str, estimate: float, std_error: float, t: float, p: float, low: float, high: float
) -> list[str]:
    if math.isnan(estimate):
        return [term, "not estimated"]
    value, error, *ends = formatting.with_error(estimate, std_error, low, high)
    return [term, value, error, formatting.fixed(t), formatting.p_value(p), *ends]


def _fit_rows(fit: Fit) -> Iterator[tuple[str, str]]:
    """A line for each measure of fit that exists."""
    stats = statistics(fit)
    if absorbed := fit.design.absorbed_levels:
        counts = [f"{name} ({counted(levels, 'level')})" for name, levels in absorbed.items()]
        yield "Absorbed", listed(counts, most=len(counts))
    if fit.estimator.is_chosen:
        yield from _own_rows(fit, stats)
    elif fit.supports(Ability.MEAN):
        yield from _least_squares_rows(fit, stats)
    yield from fit.estimator.measures(fit)
    if math.isfinite(stats.aic) and not fit.estimator.is_chosen:
        yield "AIC", f"{formatting.fixed(stats.aic, 1)} (BIC {formatting.fixed(stats.bic, 1)})"
    if math.isfinite(stats.digits):
        yield "Arithmetic", f"good to {counted(math.floor(stats.digits), 'digit')}"


def _own_rows(fit: Fit, stats: Stats) -> Iterator[tuple[str, str]]:
    """Of a chosen model. The figures that count coefficients would not count the search."""
    plan = fit.design.plan
    text = "weighted RMSE" if plan.spec.weights else "RMSE"
    text += f" {formatting.number(math.sqrt(stats.sse / fit.sums.weight))}"
    text += f" in {label(plan.terms.response)}" if fit.design.response.curve else ""
    if stats.df_model and math.isfinite(stats.r2):
        text += f", R² {formatting.share(stats.r2)}{against_zero(fit)}"
    yield "In its own rows", text


def _least_squares_rows(fit: Fit, stats: Stats) -> Iterator[tuple[str, str]]:
    terms = fit.design.plan.terms
    if (stats.df_model or terms.absorbed) and math.isfinite(stats.r2):
        text = formatting.share(stats.r2)
        if math.isfinite(stats.adj_r2):
            text += f" (adjusted {formatting.share(stats.adj_r2)})"
        yield "R²", text + (", with the effects" if terms.absorbed else against_zero(fit))
    if stats.df_model and math.isfinite(stats.within_r2):
        yield "Within R²", f"{formatting.share(stats.within_r2)} of what the effects leave"
    weighted = fit.design.plan.spec.weights
    if math.isfinite(stats.sigma):
        degrees = counted(stats.df_residual, "degree")
        whose = ", for a weight of 1" if weighted else ""
        yield "Residual SD", f"{formatting.number(stats.sigma)} on {degrees} of freedom{whose}"
    # Over the weights' sum, it is in the response's units whatever their scale.
    rmse = formatting.number(math.sqrt(stats.sse / fit.sums.weight))
    yield "Weighted RMSE" if weighted else "RMSE", f"{rmse} (SSE {formatting.number(stats.sse)})"
    if math.isfinite(stats.f):
        errors = fit.errors
        is_clustered = errors.cluster or errors.covariance.corrects_tests
        df = overall_test(fit).df_residual if is_clustered else errors.df
        degrees = f"{stats.df_model:,} and {formatting.number(round(df, 1), 15)} degrees of freedom"
        text = f"{formatting.number(stats.f)} on {degrees}, {formatting.p_phrase(stats.p_value)}"
        name = "Wald F" if terms.instruments else "F"
        text += ", for the terms alone" if terms.absorbed else ""
        yield name if errors.is_classical else f"Robust {name}", text
