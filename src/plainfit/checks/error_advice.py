"""Standard errors for a series or a panel. Those that the rows could refuse are tried first."""

from dataclasses import replace

from plainfit.checks.finding import Advice
from plainfit.checks.likeness import likeness, time_columns
from plainfit.checks.panel import clusters_of, fits_each_mean, is_nested, numbered, time_of
from plainfit.checks.proposals import Need, Proposal
from plainfit.checks.sums.diagnostics import ALPHA
from plainfit.covariance import chosen_covariance, with_covariance
from plainfit.covariance.bartlett import Bartlett
from plainfit.covariance.cluster import ENOUGH_CLUSTERS
from plainfit.covariance.driscoll_kraay import ENOUGH_PERIODS
from plainfit.covariance.multiway import MOST_WAYS
from plainfit.errors import PlainfitError
from plainfit.fitting.fit import Fit
from plainfit.fitting.standard_errors import ErrorOptions, StandardErrors
from plainfit.formula import column_named, columns_of
from plainfit.formula.spelling import spell_model, spell_term

# Effects are worth absorbing where they are this share of the errors' variance.
_WORTH_ABSORBING = 0.2


def clustering(fit: Fit, column: str, words: str) -> tuple[Advice, ...]:
    """Beside any clusters that the model has and that this column's do not hold."""
    kept = [each for each in clusters_of(fit) if not is_nested(fit, each, column)]
    names, own = (*kept[: MOST_WAYS - 1], column), fit.errors.covariance
    if any(columns_of(node) == (column,) for node in fit.design.plan.factors):
        words += ", though its own levels then lose their errors"
    advice = Advice(words, "cluster", names if kept else column)
    kind = own.arguments.get("std_errors")
    if kind in (None, "HC0", "HC1") or _tried(fit, ErrorOptions(str(kind), names)):
        return (advice,)
    advice = replace(advice, also=(("std_errors", "classical"),))
    return (_without(advice, "lags") if isinstance(own, Bartlett) else advice,)


def for_series(fit: Fit) -> tuple[Advice, ...]:
    """If some column puts the rows in one line."""
    for time in _times(fit):
        if _tried(fit, ErrorOptions("HAC", time=time)):
            words = f"The rows are a series in {time}, so use Newey-West errors"
            return (_lagging(fit, words, "HAC", time),)
    return ()


def in_row_order(fit: Fit) -> Advice:
    return _lagging(fit, "If the rows are in time order, use Newey-West errors", "HAC", None)


def for_periods(fit: Fit) -> tuple[Advice, ...]:
    """If there are enough of them."""
    for time in _times(fit):
        if (
            errors := _tried(fit, ErrorOptions("DK", time=time))
        ) and errors.df + 1 >= ENOUGH_PERIODS:
            words = f"Allow for rows that are close in {time}, with Driscoll-Kraay errors"
            return (_lagging(fit, words, "DK", time),)
    return ()


def for_panel(fit: Fit, unit: str, words: str) -> tuple[Advice, ...]:
    """Clusters; and where they would do, effects, or errors that need periods and not units."""
    advice, plan = clustering(fit, unit, words), fit.design.plan
    is_free = unit not in columns_of(*plan.terms.variables) and not fits_each_mean(fit, unit)
    can_absorb = is_free and plan.terms.terms and not fit.estimator.arguments
    found = likeness(fit, unit) if can_absorb else None
    if found and found.p_value < ALPHA and found.shared >= _WORTH_ABSORBING:
        terms = replace(plan.terms, absorbed=(*plan.terms.absorbed, (column_named(unit),)))
        words = f"Or absorb {unit}, if the predictors of interest vary within it"
        formula = spell_model(terms, map(spell_term, terms.terms))
        advice += (Proposal(words, "formula", formula, need=Need.NOTHING, reads=(unit,)),)
    units = found.groups if found else len(numbered(fit, unit))
    return advice + for_periods(fit) if units < ENOUGH_CLUSTERS else advice


def _times(fit: Fit) -> list[str]:
    return [time] if (time := time_of(fit)) else time_columns(fit)


def _tried(fit: Fit, options: ErrorOptions) -> StandardErrors | None:
    try:
        return with_covariance(fit, chosen_covariance(options)).errors
    except PlainfitError:
        return None


def _lagging(fit: Fit, words: str, kind: str, time: str | None) -> Advice:
    also = (("time", time),) if time != fit.design.plan.spec.time else ()
    advice = Advice(words, "std_errors", kind, also)
    return _without(advice, "cluster") if clusters_of(fit) else advice


def _without(advice: Advice, option: str) -> Advice:
    words = f"{advice.words}, and leave out {option}"
    return replace(advice, words=words, also=(*advice.also, (option, None)))
