"""Several models: any side by side, and the tests of nested ones that `plainfit compare` prints."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from math import isnan
from operator import mul
from string import ascii_lowercase
from typing import TYPE_CHECKING, Any

import numpy as np

from plainfit import formatting
from plainfit.console import printable
from plainfit.errors import PlainfitError, counted, listed, require_among, require_switch
from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit
from plainfit.fitting.folds import USUAL_FOLDS
from plainfit.formula import label, spell, without_wrapper
from plainfit.formula.spelling import term_label
from plainfit.inference.coefficients import coefficient_columns, statistics
from plainfit.predict.profile import known_profile, profile, profile_for_predicting
from plainfit.predict.scoring import Score, score
from plainfit.present.collapsed import collapsed
from plainfit.present.document import Bullets, Document, Element, Heading, Paragraph, Tabular
from plainfit.present.text.centres import Centre, centres
from plainfit.present.text.chosen import verdict
from plainfit.present.text.scores import in_folds
from plainfit.summaries.spreads import Misses

if TYPE_CHECKING:
    from plainfit.inference.comparison import NestedTests

_FORMATS: dict[str, Callable[[Document], str]] = {
    "text": Document.text,
    "markdown": Document.markdown,
    "latex": Document.latex,
    "html": Document.html,
}
# A term with more coefficients would bury the rest, and gets one row.
_MOST_LEVELS = 40
_HEADER = ("model", "parameters", "SSE", "df left", "df", "PRE", "F", "p")


class TableText(str):
    """A string that a prompt or a notebook shows as it reads, with no quotes or escapes."""

    html: str | None = None

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str | None:
        return self.html


def model_table(
    fits: Sequence[Fit],
    format: str,
    folds: int | str | None,
    by: str | None,
    intervals: bool = False,
) -> str:
    require_among("format", format, _FORMATS)
    require_switch("intervals", intervals)
    if not fits:
        raise PlainfitError("table() needs at least one model: table(first, second).")
    document = _document(fits, intervals, *_misses(fits, folds, by))
    text = _FORMATS[format](document)
    shown = TableText(printable(text, markup=True) if format in ("markdown", "html") else text)
    if format in ("text", "html"):
        shown.html = document.html()
    return shown


def _document(
    fits: Sequence[Fit], intervals: bool, misses: list[list[str]], on_misses: list[str]
) -> Document:
    header = ["", *(f"({number})" for number in range(1, len(fits) + 1))]
    measures, notes = _fit_rows(fits)
    centred = centres(fits)
    rows = [
        *_setting_rows(fits, centred),
        *_coefficient_rows(fits, centred, intervals),
        [""] * len(header),
    ]
    is_chosen = [fit.estimator.is_chosen for fit in fits]
    rows += [*_absorbed_rows(fits), *_instrument_rows(fits)]
    rows += [*misses, *measures] if any(is_chosen) else [*measures, *misses]
    shared = _shared_errors(fits)
    what = "95% confidence intervals" if intervals else "Standard errors"
    brackets = f"{what} are in brackets" + (f": {shared}." if shared else ".")
    notes = [*([] if all(is_chosen) else [brackets]), *_on_chosen(fits), *notes, *on_misses]
    return Document(Tabular(header, rows), Bullets(notes))


def _on_chosen(fits: Sequence[Fit]) -> Iterator[str]:
    if numbers := [str(at) for at, fit in enumerate(fits, 1) if fit.estimator.is_chosen]:
        shrank = "or shrank " * any(fit.solution.method == "penalized" for fit in fits)
        yield (
            f"The same rows chose {shrank}model{'s' * (len(numbers) > 1)} {listed(numbers)}, so "
            "standard errors would be too small, and none are given. Only the held-out figures "
            "allow for the choice."
        )
    for number, fit in enumerate(fits, 1):
        if words := verdict(fit):
            yield f"Model {number}: {words}"


def _shared_errors(fits: Sequence[Fit]) -> str:
    """A panel's models tend to share one long label, which would widen every column."""
    first, *others = {fit.errors.label for fit in fits}
    return first if not others and any(fit.design.plan.has_bars for fit in fits) else ""


def _setting_rows(fits: Sequence[Fit], centred: Sequence[dict[str, Centre]]) -> Iterator[list[str]]:
    plans = [fit.design.plan for fit in fits]
    yield ["Response", *(label(plan.terms.response) for plan in plans)]
    losses = list(map(_loss, fits))
    settings = {
        "Offset": [" + ".join(map(spell, plan.terms.offsets)) for plan in plans],
        **{name: [each.get(name, "") for each in losses] for loss in losses for name in loss},
        "Where": ["" if plan.where is None else spell(plan.where) for plan in plans],
        "Weights": [plan.spec.weights or "" for plan in plans],
    }
    for name in dict.fromkeys(name for each in centred for name in each):
        settings[f"Centre of {name}"] = [each[name].at if name in each else "" for each in centred]
    yield from ([name, *cells] for name, cells in settings.items() if any(cells))
    is_usual = all(fit.errors.is_classical or fit.estimator.is_chosen for fit in fits)
    if not (_shared_errors(fits) or is_usual):
        yield ["Std. errors", *(fit.errors.label for fit in fits)]
    yield [""] * (len(fits) + 1)


def _absorbed_rows(fits: Sequence[Fit]) -> Iterator[list[str]]:
    absorbed = [fit.design.absorbed_levels for fit in fits]
    for name in dict.fromkeys(name for each in absorbed for name in each):
        yield [f"Effects of {name}", *("yes" if name in each else "no" for each in absorbed)]


def _instrument_rows(fits: Sequence[Fit]) -> Iterator[list[str]]:
    names = [" + ".join(map(term_label, fit.design.plan.terms.instruments)) for fit in fits]
    if any(names):
        yield ["Instruments", *names]
    strengths = [
        {stage.endogenous: formatting.number(stage.f) for stage in fit.errors.first_stages}
        for fit in fits
    ]
    for name in dict.fromkeys(name for each in strengths for name in each):
        yield [f"First-stage F, {name}", *(each.get(name, "") for each in strengths)]


def _loss(fit: Fit) -> dict[str, str]:
    """The arguments that chose it, unless it is squared error."""
    chosen = {} if fit.supports(Ability.SUMS_OF_SQUARES) else fit.estimator.arguments
    if fit.estimator.is_chosen:
        chosen = {"chosen by": fit.estimator.function, **chosen}
    return {
        name.capitalize(): f"{v:g}" if isinstance(v, float) else str(v)
        for name, v in chosen.items()
        if v not in (None, ())
    }


def _coefficient_rows(
    fits: Sequence[Fit], centred: Sequence[dict[str, Centre]], intervals: bool
) -> Iterator[list[str]]:
    cells = [_coefficient_cells(*each, intervals) for each in zip(fits, centred, strict=True)]
    for name in dict.fromkeys(name for each in cells for name in each):
        values, errors = zip(*(each.get(name, ("", "")) for each in cells), strict=True)
        yield [name, *values]
        if any(errors):
            yield ["", *errors]


def _coefficient_cells(
    fit: Fit, centred: dict[str, Centre], intervals: bool
) -> dict[str, tuple[str, str]]:
    design, table = fit.design, coefficient_columns(fit)
    terms = design.plan.terms
    cells, has_errors = {}, not fit.estimator.is_chosen
    names = ("estimate", "std_error", *(("low", "high") if intervals else ()))
    figures = np.array([table[name] for name in names]).T.tolist()
    if terms.intercept:
        cells["Intercept"] = _cell(*figures[0])
    as_one = collapsed(fit)
    for at, term in enumerate(terms.terms):
        columns = design.layout.columns_of_term(at).tolist()
        if at in as_one or len(columns) > _MOST_LEVELS:
            cells[term_label(term)] = (f"{len(columns):,} coefficients", "")
            continue
        for k in columns:
            name = f":{table['term'][k]}:"
            for variable, centre in centred.items():
                name = name.replace(f":{label(centre.written)}:", f":{variable}:")
            cells[name[1:-1]] = _cell(*figures[k])
    return {name: (value, error * has_errors) for name, (value, error) in cells.items()}


def _cell(estimate: float, std_error: float, *ends: float) -> tuple[str, str]:
    if isnan(estimate):
        return "not estimated", ""
    value, error, *interval = formatting.with_error(estimate, std_error, *ends)
    return value, f"({' to '.join(interval) if interval and not isnan(std_error) else error})"


def _fit_rows(fits: Sequence[Fit]) -> tuple[list[list[str]], list[str]]:
    stats = list(map(statistics, fits))
    measured = [_measured(fit) for fit in fits]
    # R² is measured against the mean or zero, net of any offset; the likelihood is not.
    terms = [fit.design.plan.terms for fit in fits]
    against = [
        (m, t.has_constant, frozenset(t.offsets)) for m, t in zip(measured, terms, strict=True)
    ]
    r2_marks, marks = _marks(against), _marks(measured)
    within = _within_marks(fits, against)
    within_shares = [formatting.share(each.within_r2) for each in stats]
    is_tested = not all(isnan(each.f) for each in stats)
    rows = [
        ["Rows", *(f"{each.n:,}" for each in stats)],
        _marked("R²", [formatting.share(each.r2) for each in stats], r2_marks),
        _marked("Adjusted R²", [formatting.share(each.adj_r2) for each in stats], r2_marks),
        *([_marked("Within R²", within_shares, within)] if within else []),
        _marked("SSE", [formatting.number(each.sse, 6) for each in stats], marks),
        *([["F", *(formatting.number(each.f) for each in stats)]] if is_tested else []),
        _marked("Residual SD", [formatting.number(each.sigma) for each in stats], marks),
        _marked("AIC", [formatting.fixed(each.aic, 1) for each in stats], marks),
        _marked("BIC", [formatting.fixed(each.bic, 1) for each in stats], marks),
    ]
    notes = []
    if any(r2_marks) or any(within):
        notes.append(
            "Along a row, figures with different letters cannot be compared: the models have "
            f"different responses, rows, weights{', effects' * any(within)} or baselines."
        )
    if any(each.absorbed for each in terms):
        notes.append(
            "R² counts the absorbed effects. Within R² is the share of what they leave, so it "
            "can be compared only between models with the same effects and rows."
        )
    if any(each.instruments for each in terms):
        notes.append(
            "A fit with instruments does not seek the least error, so its R² and its misses are "
            "no grounds to choose or reject it. It has no likelihood or leave-one-out error."
        )
    return rows, notes


def _within_marks(fits: Sequence[Fit], against: Sequence[Hashable]) -> list[str]:
    """Empty if no model absorbs effects."""
    keys = {
        at: (against[at], frozenset(fit.design.absorbed_levels))
        for at, fit in enumerate(fits)
        if fit.design.absorption is not None
    }
    marks = dict(zip(keys, _marks(list(keys.values())), strict=True))
    return [marks.get(at, "") for at in range(len(fits))] if keys else []


def _measured(fit: Fit) -> Hashable:
    """What two models must share for their likelihoods to be compared."""
    plan = fit.design.plan
    response = without_wrapper(plan.terms.response)
    loss = {} if fit.estimator.is_chosen else _loss(fit)
    return response, plan.spec.weights, *loss.items(), _rows(fit)


def _rows(fit: Fit) -> Hashable:
    """Enough of the response's values to tell one set of rows from another."""
    if known_profile(fit) is None:
        return fit.sums.rows, f"{fit.overall_sums.centred(-1)[-1]:.8g}"
    outcome = profile(fit).outcome
    return outcome.count, outcome.min, outcome.max, f"{outcome.squares:.8g}"


def _marks(keys: Sequence[Hashable]) -> list[str]:
    """A letter for each set of equal keys, unless there is only one."""
    distinct = list(dict.fromkeys(keys))
    if len(distinct) == 1:
        return [""] * len(keys)
    places = (divmod(distinct.index(key), len(ascii_lowercase)) for key in keys)
    return [f" {ascii_lowercase[letter] * (laps + 1)}" for laps, letter in places]


def _marked(name: str, cells: Sequence[str], marks: Sequence[str]) -> list[str]:
    pairs = zip(cells, marks, strict=True)
    return [name, *(cell if cell == formatting.ABSENT else cell + mark for cell, mark in pairs)]


def _misses(
    fits: Sequence[Fit], folds: int | str | None, by: str | None
) -> tuple[list[list[str]], list[str]]:
    profiles = list(map(profile_for_predicting, fits))
    units = [fit.design.response.name for fit in fits]
    marks = _marks([(unit, _rows(fit)) for unit, fit in zip(units, fits, strict=True)])
    scores: list[Misses | Score] = [each.leave_one_out for each in profiles]
    kind, others = "Leave-one-out", "the others"
    if folds is not None or by is not None:
        # One model's clusters serve for all, so that they have the same folds.
        if not isinstance(folds, str):
            by = by or next(filter(None, (fit.estimator.groups(fit) for fit in fits)), None)
        scores = [score(fit, folds=folds, by=by) for fit in fits]
        kind, others = (
            "Held-out",
            f"the other folds ({in_folds(fits[0], folds or USUAL_FOLDS, by)})",
        )
    elif any(fit.estimator.is_chosen for fit in fits):
        kind, others = "Held-out", "the others (for a chosen model, from a new search in folds)"
    measures = {
        "Typical miss": [each.typical_miss for each in profiles],
        f"{kind} RMSE": [each.rmse for each in scores],
        f"{kind} MAE": [each.mae for each in scores],
    }
    # What an exact fit misses by is rounding.
    inexact = [fit.solution.sse > 0 for fit in fits]
    rows = [
        _marked(name, [*map(formatting.number, map(mul, row, inexact))], marks)
        for name, row in measures.items()
    ]
    notes = [
        f"Half of the rows miss by less than the typical miss. {kind} error is that of "
        f"predicting each row from {others}. Both are in the units of "
        f"{listed(list(dict.fromkeys(units)), 'or')}. Lower is better."
    ]
    for number, (fit, found) in enumerate(zip(fits, scores, strict=True), 1):
        if 0 < found.n < fit.sums.rows:
            reason = (
                "" if fit.estimator.is_chosen else ": the others cannot be predicted from the rest"
            )
            notes.append(
                f"Model {number}'s {kind.lower()} error is over {found.n:,} of its "
                f"{fit.sums.rows:,} rows{reason}."
            )
    return rows, notes


def comparison_document(comparison: "NestedTests") -> Document:
    records = comparison.table.to_dicts()
    last_step = _last_step(records[-1], comparison.df_residual)
    parts: list[Element] = [
        Heading(f"{len(records)} nested models on {counted(records[0]['n'], 'row')}"),
        Tabular(
            _HEADER + ("held-out RMSE",) * ("held_out_rmse" in records[0]), list(map(_row, records))
        ),
        Paragraph(f"{last_step} Standard errors: {comparison.errors.label}."),
    ]
    if comparison.notes:
        parts += [Heading("Notes", level=2), Bullets(comparison.notes)]
    return Document(*parts)


def _row(record: dict[str, Any]) -> list[str]:
    model = [
        formatting.one_line(record["formula"]),
        f"{record['parameters']:,}",
        formatting.number(record["sse"], 6),
        f"{record['df_residual']:,}",
    ]
    error = [formatting.number(record["held_out_rmse"])] if "held_out_rmse" in record else []
    if record["df"] is None:
        return [*model, "", "", "", "", *error]
    test = formatting.share(record["pre"]), formatting.number(record["f"])
    return [*model, f"{record['df']:,}", *test, formatting.p_value(record["p_value"]), *error]


def _last_step(record: dict[str, Any], df_residual: float) -> str:
    if not record["df"]:
        return "The last two models make the same fit, so there is nothing to test."
    if record["pre"] is None:
        return "The model before the last fits exactly, so there is no error to remove."
    sentence = (
        f"With {counted(record['df'], 'more parameter')}, the last model removes "
        f"{formatting.percent(record['pre'], 3)} of the squared error that the one before leaves"
    )
    if record["f"] is None:
        return f"{sentence}. Its fit is exact, so nothing is tested."
    test = f"F({record['df']}, {round(df_residual, 1):.12g}) = {formatting.number(record['f'])}"
    return f"{sentence}: {test}, {formatting.p_phrase(record['p_value'])}."
