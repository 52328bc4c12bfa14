"""What the report says, section by section, as plain text for the template to escape."""

import json
import math
import re
from contextlib import suppress
from pathlib import PurePath
from typing import Any

import numpy as np

from plainfit import formatting
from plainfit.checks import Finding
from plainfit.covariance import with_covariance
from plainfit.covariance.classical import Classical
from plainfit.data.source import DEFAULTS, FileSource
from plainfit.errors import PlainfitError
from plainfit.estimators.chosen import naive, path_of
from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit
from plainfit.inference.anova import anova
from plainfit.inference.coefficients import coefficient_columns, standardized, statistics
from plainfit.present.document import Paragraph, Tabular
from plainfit.present.labels import Labels, relabelled
from plainfit.present.plots import leading_kind
from plainfit.present.plots.choices import predictors
from plainfit.present.plots.ticks import amount, signed
from plainfit.present.prose import explained
from plainfit.present.report.pictures import Picture, picture
from plainfit.present.report.reliance import made_checks
from plainfit.present.text.checks import evidence, pasted, title, unseen
from plainfit.present.text.chosen import is_no_better, stated_score
from plainfit.present.text.summary import summary

_CHECK_PLOTS = {
    "linearity": "residuals",
    "independence": "order",
    "constant_variance": "scale",
    "normality": "qq",
    "influence": "influence",
}
_MOST_LINES = 6
_MOST_STAGES = 2
_SHORT = 60


def sections(fit: Fit, labels: Labels) -> dict[str, Any]:
    parts = summary(fit).parts
    setting = next(part.words for part in parts if isinstance(part, Paragraph))
    unchecked = () if made_checks(fit) or fit.data is None else ("residuals", "order")
    # With no predictor, the response's own mean and median are all there is to tell.
    alone = fit.data is not None and not predictors(fit)
    terms, why_no_terms = _terms(fit)
    explanation = explained(fit)
    return {
        "formula": formatting.one_line(fit.design.plan.spec.formula),
        "method": fit.estimator.method,
        "family": fit.estimator.family,
        "setting": setting,
        "figures": _figures(fit),
        "explanation": explanation,
        "equation": re.split(r"\s+(?=[-+] )", labels.in_sentences(explanation.equation.plain)),
        "overview": _overview(fit),
        # With effects or instruments, how closely it fits is not the point.
        "opens_with_fit": not fit.design.plan.has_bars,
        "is_event_study": leading_kind(fit) == "event",
        "spread": picture(fit, "distribution", of="response") if alone else None,
        "coefficients": _coefficients(fit),
        "measures": next(p.rows for p in parts if isinstance(p, Tabular) and not p.header),
        "is_chosen": fit.estimator.is_chosen,
        "is_no_better": is_no_better(fit),
        "search": _search(fit),
        "terms": terms,
        "why_no_terms": why_no_terms,
        "checks": [_check(naive(fit), each, labels) for each in made_checks(fit)],
        "unseen": unseen(made_checks(fit)),
        "unchecked": [picture(fit, kind) for kind in unchecked],
        "has_rows": fit.data is not None,
        "rows_used": f"{fit.sums.rows:,}",
        "rows_read": f"{fit.sums.rows_read:,}",
        "notes": fit.all_notes,
        "call": call(fit),
        "glossary": [
            (name, labels.title(name))
            for name in fit.design.plan.types
            if labels.name(name) != name
        ],
    }


def _figures(fit: Fit) -> list[tuple[str, str]]:
    stats = statistics(fit)
    figures = [(f"{stats.n:,}", "row" if stats.n == 1 else "rows")]
    if fit.estimator.is_chosen:
        return figures + _held_out_figures(fit)
    share, meaning = fit.estimator.share_explained(fit)
    if stats.df_model and math.isfinite(share):
        against = "" if fit.design.plan.terms.has_constant else ", measured against zero"
        figures.append((formatting.percent(share), meaning + against))
    for stage in fit.errors.first_stages[:_MOST_STAGES]:
        figures.append((formatting.number(stage.f, 3), f"first-stage F for {stage.endogenous}"))
    return figures


def _held_out_figures(fit: Fit) -> list[tuple[str, str]]:
    if (found := stated_score(fit)) is None:
        return []
    first = signed(formatting.percent(found.r2)), "of the variation in held-out rows (R²)"
    if is_no_better(fit):
        first = "No better", "than the mean, in held-out rows"
    return [first]


def _search(fit: Fit) -> Picture | None:
    """The path, unless there was only one model to try."""
    is_drawn = fit.estimator.is_chosen and len(path_of(fit).get("chosen", ())) > 1
    return picture(fit, "path") if is_drawn else None


def _overview(fit: Fit) -> Picture | None:
    """The fit itself where one plot can hold it all, and otherwise actual against predicted."""
    if is_no_better(fit):
        return None
    if (kind := leading_kind(fit)) != "fit":
        return None if kind == "predicted" and fit.data is None else picture(fit, kind)
    if fit.design.absorption is not None:
        # Beside the effects any fit looks close. These show only the evidence within them.
        is_one = fit.solution.rank == 1 and fit.supports(Ability.SUMS_OF_SQUARES)
        return picture(fit, "added_variable" if is_one and fit.data is not None else "coefficients")
    inputs = [each for each in predictors(fit).values() if not each.is_redundant]
    inputs.sort(key=lambda each: bool(each.levels))
    grouped = len(inputs) == 2 and not inputs[0].levels and 1 < len(inputs[1].levels) <= _MOST_LINES
    if len(inputs) < 2 or grouped or fit.data is None or fit.design.plan.terms.instruments:
        # Redundant terms can leave the fit unknown along a predictor, and then it is refused.
        with suppress(PlainfitError):
            return picture(fit, "fit", by=inputs[1].name if grouped else None)
    return None if fit.data is None else picture(fit, "predicted")


def _coefficients(fit: Fit) -> list[dict[str, Any]]:
    table, bars = coefficient_columns(fit), _bars(fit)
    rows = []
    for term, estimate, error, t, p, low, high in zip(*table.values(), strict=True):
        value, spread, *ends = map(signed, formatting.with_error(estimate, error, low, high))
        rows.append(
            {
                "term": relabelled(term),
                "estimate": None if math.isnan(estimate) else value,
                "interval": formatting.ABSENT if math.isnan(error) else " to ".join(ends),
                "error": spread,
                "t": signed(formatting.fixed(t)),
                "p": formatting.p_value(p),
                "bar": bars.get(term),
            }
        )
    return rows


def _bars(fit: Fit) -> dict[str, dict[str, float]]:
    """Each standardized interval, in per cent of a scale that they all share."""
    table = standardized(fit, 0.95).select("term", "low", "estimate", "high").drop_nulls()
    ends = table.drop("term").to_numpy()
    least, most = ends.min(initial=0.0), ends.max(initial=0.0)
    if not most > least:
        return {}
    places = np.round(100 * (np.insert(ends, 0, 0.0, axis=1) - least) / (most - least), 1)
    return {
        term: dict(zip(("zero", "low", "estimate", "high"), row, strict=True))
        for term, row in zip(table["term"], places.tolist(), strict=True)
    }


def _terms(fit: Fit) -> tuple[list[dict[str, Any]], str]:
    """The PRE table, or why there is none."""
    if fit.estimator.is_chosen:
        return [], "The rows were dealt into folds, and each was predicted from the others."
    if not fit.supports(Ability.SUMS_OF_SQUARES):
        return [], f"PRE compares squared errors, which {fit.estimator.family} does not minimize."
    if not fit.design.plan.terms.terms:
        return [], "There is no term to leave out: this is the model that others are compared with."
    try:
        table = anova(fit, 2)
    except PlainfitError as refusal:
        return [], str(refusal)
    rows = [
        {
            "term": relabelled(term),
            "df": f"{df:,}",
            "squares": amount(squares),
            "pre": formatting.ABSENT
            if pre is None
            else formatting.percent(pre if pre > 1e-6 else 0),
            "share": round(100 * (pre or 0), 1),
            "f": formatting.number(f),
            "p": formatting.p_value(p),
        }
        for term, df, squares, pre, f, p in table.iter_rows()
    ]
    return rows, ""


def _check(fit: Fit, finding: Finding, labels: Labels) -> dict[str, Any]:
    """Each piece of advice is a sentence, and what to paste if there is anything."""
    words = labels.in_sentences(finding.size.removeprefix("Not checked: "))
    return {
        "name": finding.check,
        "title": title(finding),
        "verdict": finding.verdict if finding.made else "not checked",
        "words": words if finding.made else _capitalized(words),
        "evidence": _capitalized(evidence(finding)),
        "advice": [
            (labels.in_sentences(each.words), pasted(each) if each.option else "")
            for each in finding.advice
        ],
        "picture": _check_picture(fit, finding) if finding.made else None,
    }


def _capitalized(words: str) -> str:
    return words if words.startswith("p ") else formatting.capitalized(words)


def _check_picture(fit: Fit, finding: Finding) -> Picture | None:
    if finding.check == "collinearity":
        # The largest classical error, in standard deviations, belongs to the largest VIF.
        errors = standardized(with_covariance(fit, Classical()), 0.95).drop_nulls("std_error")
        if len(errors) < 2:
            return None
        numeric = {column.name for column in fit.design.layout.columns if not column.cell}
        # One level of a category overlaps the other levels, which is no fault.
        worst = max(errors.to_dicts(), key=lambda row: (row["term"] in numeric, row["std_error"]))
        return picture(fit, "added_variable", term=worst["term"])
    curved = [name for name in finding.terms if name in predictors(fit)]
    if finding.check == "linearity" and curved:
        return picture(fit, "residuals", x=curved[0])
    kind = _CHECK_PLOTS.get(finding.check)
    if kind is None or (kind == "influence" and not fit.supports(Ability.LEVERAGE)):
        return None
    return picture(fit, kind)


def call(fit: Fit) -> str:
    """The line of Python that makes the model again. It names a file, but never its folder."""
    estimator = fit.estimator
    spec = estimator.posed(fit) if estimator.is_chosen else fit.design.plan.spec
    options = {
        "where": spec.where,
        "weights": spec.weights,
        "impute": spec.impute or None,
        "time": spec.time,
        "unit": spec.unit,
        **({"cluster": spec.cluster} if estimator.is_chosen else fit.errors.covariance.arguments),
        **estimator.arguments,
    }
    data, lines = _data(fit)
    lines.append(_assigned("model", estimator.function, [_literal(spec.formula), data], options))
    return "\n".join(lines)


def _data(fit: Fit) -> tuple[str, list[str]]:
    """What to pass as the data, and the lines that come before."""
    file, lines = PurePath(re.sub(r"^sheet (['\"]).*?\1 of ", "", fit.source_name)), []
    source = None if fit.data is None else fit.data.source
    if file.suffix[1:].isalnum():
        data = _literal(file.name)
    elif file.suffix or isinstance(source, FileSource):
        data, lines = "path", [f"# path: {_literal(file.name)[1:-1]}"]
    else:
        data = "data"
    given = {
        name: sorted(value) if isinstance(value, frozenset) else value
        for name, value in vars(getattr(source, "options", DEFAULTS)).items()
        if value != getattr(DEFAULTS, name)
    }
    return ("data", [*lines, _assigned("data", "read", [data], given)]) if given else (data, lines)


def _assigned(name: str, function: str, first: list[str], options: dict[str, object]) -> str:
    named = (f"{key}={_literal(value)}" for key, value in options.items() if value is not None)
    arguments = [*first, *named]
    if len(line := ", ".join(arguments)) > _SHORT:
        line = "".join(f"\n    {argument}," for argument in arguments) + "\n"
    return f"{name} = plainfit.{function}({line})"


def _literal(value: object) -> str:
    return repr(value) if isinstance(value, bool) else json.dumps(value, ensure_ascii=False)
