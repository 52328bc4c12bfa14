"""The printed summary of a fit: what was fitted, the coefficients, how well it fits, the notes."""

import math
from collections.abc import Iterator

from plainfit import formatting
from plainfit.design.spec import Spec
from plainfit.errors import counted, listed
from plainfit.fitting.estimator import Ability, Stats, against_zero
from plainfit.fitting.fit import Fit
from plainfit.formula import label
from plainfit.inference.coefficients import coefficient_columns, statistics
from plainfit.present.document import (
    Bullets,
    Document,
    Element,
    Heading,
    Paragraph,
    Tabular,
    WrappedFormula,
)
from plainfit.present.text.terms import coefficient_table

# A longer formula is no title.
_LONGEST_TITLE = 160


def summary(fit: Fit) -> Document:
    coefficients, errors = coefficient_columns(fit), fit.errors
    has_errors = not all(map(math.isnan, coefficients["std_error"]))
    setting = _setting(fit) + (
        f" Standard errors: {errors.covariance.description(errors)}." if has_errors else ""
    )
    parts: list[Element] = [*_title(fit), Paragraph(setting)]
    measures, notes = list(_fit_rows(fit)), list(fit.all_notes)
    terms = [coefficient_table(fit, coefficients, has_errors)] if len(coefficients["term"]) else []
    if fit.estimator.is_chosen:
        # Only a chosen model's summary reads the rows again.
        from plainfit.present.text import chosen

        parts += map(Paragraph, filter(None, [chosen.verdict(fit)]))
        parts += [Tabular((), [*chosen.held_out_rows(fit), *measures], align="ll"), *terms]
        notes.insert(0, chosen.no_tests(fit))
    else:
        parts += [*terms, Tabular((), measures, align="ll")]
    if fit.predicts_median:
        units = fit.design.response.name
        notes.append(f"Predictions come back in the units of {units}, as medians.")
    if notes:
        parts += [Heading("Notes", level=2), Bullets(notes)]
    return Document(*parts)


def _title(fit: Fit) -> list[Element]:
    plan = fit.design.plan
    formula = formatting.one_line(plan.spec.formula)
    if len(formula) <= _LONGEST_TITLE:
        return [Heading(formula)]
    terms = counted(len(plan.terms.terms), "term")
    return [
        Heading(f"A model of {label(plan.terms.response)}, with {terms}"),
        WrappedFormula(formula),
    ]


def where_and_weights(spec: Spec) -> str:
    """What follows the name of the data."""
    where = f" where {formatting.one_line(spec.where)}" if spec.where else ""
    return f"{where}, weighted by {spec.weights}" if spec.weights else where


def _setting(fit: Fit) -> str:
    spec = fit.design.plan.spec
    sentence = f"{fit.estimator.fitted} to {counted(fit.sums.rows, 'row')} of {fit.source_name}"
    sentence += where_and_weights(spec)
    roles = (("time", spec.time), ("unit", spec.unit))
    panel = listed([f"the {role} is {name}" for role, name in roles if name is not None])
    return f"{sentence}; {panel}." if panel else f"{sentence}."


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
        errors, df = fit.errors, float(fit.errors.df)
        if errors.cluster or errors.covariance.corrects_tests:
            from plainfit.inference.wald import overall_test

            df = overall_test(fit).df_residual
        degrees = f"{stats.df_model:,} and {formatting.number(round(df, 1), 15)} degrees of freedom"
        text = f"{formatting.number(stats.f)} on {degrees}, {formatting.p_phrase(stats.p_value)}"
        name = "Wald F" if terms.instruments else "F"
        text += ", for the terms alone" if terms.absorbed else ""
        yield name if errors.is_classical else f"Robust {name}", text
