"""Advice that changes the predictions is tried before it is given, and says what came of it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cache

from plainfit.checks.finding import Advice, Finding, multiple, percent
from plainfit.checks.sums.diagnostics import Diagnostics, diagnostics
from plainfit.checks.trial import Change, Entry, Trial
from plainfit.estimators.chosen import naive
from plainfit.fitting.fit import Fit
from plainfit.formatting import rounded

# Shares of the held-out RMSE: what counts as no change, and what a less simple rival must save.
_SAME, _WORTH_MORE = 0.005, 0.01
_MOST_LOST = 0.05
# A prediction is wild if it is this many of the response's ranges outside it, and twice as far as
# the model's own. A formula that halves the error has shown that the response does run away so.
_WILD, _HALVED = 0.5, 0.5


class Need(Enum):
    """What a proposal must show."""

    GAIN = auto()
    """It only adds freedom, so it must clearly lower the error."""
    NO_COST = auto()
    """It mends a fault, and may leave the error as it is."""
    NOTHING = auto()
    """It is for the sake of inference. The error is only reported."""


@dataclass(frozen=True, kw_only=True)
class Proposal(Advice):
    """Advice that has yet to be tried."""

    need: Need
    subject: str = ""
    """What begins the sentence if it is turned down: 'Taking logs'."""
    rivals: Callable[[Trial], Iterable[str]] | None = field(default=None, compare=False)
    """Formulas to try in the place of its value, from the simplest up."""
    mends: Callable[[Fit, Diagnostics], Finding] | None = None
    """The check that must improve, if the error does not and that is not certain."""
    otherwise: tuple[Advice, ...] = ()
    reads: tuple[str, ...] = ()
    """Columns that the model does not have."""


def tried(fit: Fit, found: Sequence[Finding]) -> tuple[Finding, ...]:
    """With no proposal left in them. Rows are read only if there was one."""

    @cache
    def trial(reads: tuple[str, ...]) -> Trial:
        return Trial(naive(fit), fit.estimator.groups(fit), reads)

    reads = [n for f in found for a in f.advice if isinstance(a, Proposal) for n in a.reads]

    turned_down: dict[Advice, str] = {}
    advised: set[str] = set()

    def settled(advice: Iterable[Advice]) -> Iterator[Advice]:
        for each in advice:
            if not isinstance(each, Proposal):
                yield each
                continue
            if fit.estimator.is_chosen and each.option == "quantile":
                yield from settled(each.otherwise)
                continue
            yield (outcome := _outcome(fit, trial(tuple(reads)), each))
            if outcome.option:
                advised.add(each.subject)
            else:
                turned_down[outcome] = each.subject
                yield from settled(each.otherwise)

    outcomes = [tuple(settled(each.advice)) for each in found]
    # What one check advises, another must not advise against.
    return tuple(
        replace(each, advice=tuple(a for a in own if turned_down.get(a) not in advised))
        for each, own in zip(found, outcomes, strict=True)
    )


def _outcome(fit: Fit, trial: Trial, proposal: Proposal) -> Advice:
    need = proposal.need
    if fit.estimator.is_chosen and need is Need.NO_COST:
        need = Need.GAIN  # The search had its reasons, and only a better prediction outweighs them.
    best: tuple[str | float, Entry, Change] | None = None
    refusals: list[tuple[float, str]] = []
    for value, entry in _entries(fit, trial, proposal):
        if entry is None or (given := trial.given(entry)) is None:
            continue
        if (change := trial.change(given, entry)) is None:
            continue
        if objection := _objection(fit, need, proposal, given, entry, change):
            refusals.append((change.ratio, objection))
        elif best is None or _is_gain(trial.change(best[1], entry), _WORTH_MORE):
            best = value, entry, change
    if best is not None:
        that = f"In a sample of {trial.block.rows:,} rows, that" if trial.is_sample else "That"
        # A chosen model's terms are taken as given, so the figures would flatter it.
        effect = _effect(fit, best[2], in_figures=not fit.estimator.is_chosen)
        words = f"{proposal.words}. {that} {effect}"
        if fit.estimator.is_chosen and fit.design.plan.spec.impute:
            words += ". Fit it with impute, as this model was"
        return Advice(words, proposal.option, best[0])
    if need is Need.NOTHING:
        return Advice(proposal.words, proposal.option, proposal.value)
    if not refusals:
        return Advice(f"{proposal.subject} could not be tried on these rows.")
    which = "at best it" if refusals[1:] else "it"
    return Advice(f"{proposal.subject} was tried, and is not advised: {which} {min(refusals)[1]}.")


def _entries(
    fit: Fit, trial: Trial, proposal: Proposal
) -> Iterator[tuple[str | float, Entry | None]]:
    if isinstance(value := proposal.value, float):
        yield value, trial.entry(fit.design.plan.spec.formula, quantile=value)
    else:
        for formula in proposal.rivals(trial) if proposal.rivals else [str(value)]:
            yield formula, trial.entry(formula)


def _objection(
    fit: Fit, need: Need, proposal: Proposal, given: Entry, entry: Entry, change: Change
) -> str | None:
    if change.lost > _MOST_LOST:
        return f"has no prediction for {percent(change.lost)} of held-out rows"
    if need is Need.NOTHING:
        return None
    effect = _effect(fit, change)
    if not change.ratio <= 1 + _SAME:
        return effect
    if entry.overshoot > max(_WILD, 2 * given.overshoot) and change.ratio > _HALVED:
        return f"{effect}, but could predict wildly for a row just beyond the data"
    if _is_gain(change):
        return None
    if need is Need.GAIN or change.steady_ratio > 1 + _SAME:
        is_lower = change.ratio < 1 - _SAME
        return effect + ", which could be chance or the work of a few rows" * is_lower
    if proposal.mends is not None:
        before, after = (proposal.mends(e.fit, diagnostics(e.fit)) for e in (given, entry))
        if after.verdict == "problem" and not after.statistic < before.statistic / 2:
            return f"{effect}, and does not mend the fault"
    return None


def _is_gain(change: Change | None, least: float = _SAME) -> bool:
    return change is not None and change.is_clear and change.ratio < 1 - least


def _effect(fit: Fit, change: Change, *, in_figures: bool = False) -> str:
    error = f"the {'weighted ' * (fit.design.plan.weights is not None)}held-out RMSE"
    if fit.design.response.curve is not None:
        error += f" of {fit.design.response.name}"
    if change.spares_row:
        error += ", one wild row aside,"
    if abs(change.ratio - 1) <= _SAME:
        return f"leaves {error} as it is"
    verb = "lowers" if change.ratio < 1 else "raises"
    if not in_figures:
        if change.ratio > 1.99:
            return f"multiplies {error} by {multiple(change.ratio)}"
        return f"{verb} {error} by {percent(abs(change.ratio - 1))}"
    digits = 3 + (rounded(change.before) == rounded(change.after))
    before, after = rounded(change.before, digits), rounded(change.after, digits)
    return f"{verb} {error} from {before} to {after}"
