"""The opening, for a reader with no statistics: what matters most, and the usual miss."""

from dataclasses import dataclass
from math import isfinite, isnan, sqrt

from plainfit.errors import counted, listed
from plainfit.fitting.fit import Fit
from plainfit.formatting import capitalized, percent
from plainfit.predict.grid import InputVariable, Value, reference_grid
from plainfit.predict.profile import profile_for_predicting
from plainfit.present.labels import relabelled
from plainfit.present.prose.effects import Estimate, estimated
from plainfit.present.prose.wording import Wording, bare_name, grouped, names, shown
from plainfit.present.ranking import by_importance, importance
from plainfit.present.report.reliance import can_rely, cannot_rely
from plainfit.present.text.chosen import is_no_better, stated_score

_MOST_RANKED, _MOST_COMPARED = 6, 30
# A level with fewer rows would often be an extreme by chance.
_FEWEST_ROWS = 10
_LARGER = 1.1
# In standard deviations of what chance gives.
_SURE = 3


@dataclass(frozen=True)
class Ranked:
    name: str
    words: str
    bar: int
    """In per cent of the first one's."""


@dataclass(frozen=True)
class Opening:
    ranked: list[Ranked]
    others: str
    absorbed: str
    miss: str
    """The amount alone."""
    about_miss: str
    can: list[str]
    cannot: list[str]


def opening(fit: Fit) -> Opening:
    grid = reference_grid(fit)
    inputs = [each for each in grid.inputs if each.varies and each.columns]
    inputs = [each for each in inputs if not (each.is_redundant or each in grid.absorbed)]
    inputs = [] if is_no_better(fit) else by_importance(fit, inputs)
    first, rest = inputs[:_MOST_RANKED], inputs[_MOST_RANKED:]
    # The root is in the response's units, as a reader takes a bar's length to be.
    sizes = [sqrt(max(importance(fit, each.columns), 0.0)) for each in first]
    ranked = [
        Ranked(bare_name(each.source), _link(fit, each, size), round(100 * size / (sizes[0] or 1)))
        for each, size in zip(first, sizes, strict=True)
    ]
    others = f"These matter less: {listed(names(rest), most=8)}." if rest else ""
    factors = relabelled(listed(list(fit.design.absorbed_levels)))
    absorbed = factors and f"The model also allows for every difference by {factors}."
    return Opening(ranked, others, absorbed, *_miss(fit), can_rely(fit), cannot_rely(fit))


def _link(fit: Fit, input_: InputVariable, size: float) -> str:
    """One comparison that shows which way it goes, and how far."""
    grid, words = reference_grid(fit), Wording(fit)
    start, end = _ends(fit, input_)
    (change,) = estimated(grid, (1, {input_: end}), (-1, {input_: start}))
    if isnan(change.value):
        return "The data cannot tell its part from that of the others."
    is_steady = bool(input_.levels) or _keeps_its_direction(fit, input_)
    # The two ends of many levels lie far apart by chance alone, so all of them are judged at once.
    spread = sqrt(2 * len(input_.columns)) * fit.residual_variance
    chance = _SURE * spread if len(input_.levels) > 2 else 0.0
    if (fit.solution.sse and size**2 <= chance) or (change.is_open and is_steady):
        return "No clear link: chance could explain what shows here."
    first, last = (_plainly(input_, value) for value in (start, end))
    told = f"{last} rather than {first}: {words.change(Estimate(change.value))}."
    told = capitalized(told) if input_.kind == "boolean" else told
    return told if is_steady else f"{told} It both rises and falls along the way."


def _keeps_its_direction(fit: Fit, input_: InputVariable) -> bool:
    stops: list[Value] = list(input_.stops)
    steps = estimated(reference_grid(fit), (1, {input_: stops[1:]}), (-1, {input_: stops[:-1]}))
    return not steps[0].value * steps[-1].value < 0


def _plainly(input_: InputVariable, value: Value) -> str:
    return ("yes" if value else "no") if input_.kind == "boolean" else shown(input_, value)


def _ends(fit: Fit, input_: InputVariable) -> tuple[Value, Value]:
    """A low and a high value; or the levels with the lowest and the highest prediction."""
    if not input_.levels:
        return input_.stops[0], input_.stops[-1]
    levels = input_.levels_at(input_.commonest(_MOST_COMPARED))
    common = [level for level in levels if input_.levels[level] >= _FEWEST_ROWS]
    levels = common if len(common) > 1 else levels
    found = estimated(reference_grid(fit), (1, {input_: levels}))
    known = [pair for pair in zip(found, levels, strict=True) if isfinite(pair[0].value)]
    known.sort(key=lambda pair: pair[0].value)
    return (known[0][1], known[-1][1]) if len(known) > 1 and levels[2:] else (levels[0], levels[-1])


def _miss(fit: Fit) -> tuple[str, str]:
    words, known, score = Wording(fit), profile_for_predicting(fit), stated_score(fit)
    miss = known.typical_miss if score is None else score.median_error
    if not (isfinite(miss) and fit.df_residual) or (fit.estimator.is_chosen and score is None):
        return "", ""
    rows = counted(fit.sums.rows if score is None else score.n, "row")
    rows += "" if score is None else ", each predicted by a model that had not seen it"
    name = grouped(fit.design.response.outcome)
    if not (miss and fit.solution.sse):
        return words.miss(0.0), f"It predicts {name} exactly in over half of the {rows}."
    about = f"Half of the predictions of {name} were closer than this, in the {rows}."
    outcome = known.outcome
    if outcome.min > 0 and not words.is_date and miss > 0.005 * outcome.mean:
        about += f" It is {percent(miss / outcome.mean)} of the average {name}."
    if score is None and known.left_out_miss > _LARGER * miss:
        about += f" For a new case, expect about {words.miss(known.left_out_miss)}."
    return words.miss(miss), about
