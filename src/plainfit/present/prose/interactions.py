"""Interactions of inputs whose own parts are absorbed, as in a difference in differences.

In `y ~ treat:post | firm + year` neither input can be moved alone. What the model does give is

    (treated after - treated before) - (others after - others before)

in which any effects of firm and year cancel. Three inputs take a third difference, and so on.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice, product
from math import isnan, prod

from plainfit.errors import listed
from plainfit.fitting.fit import Fit
from plainfit.formatting import capitalized
from plainfit.predict.grid import InputVariable, ReferenceGrid, Settings, Value, reference_grid
from plainfit.present.prose.effects import (
    MOST_INPUTS,
    MOST_LEVELS,
    Estimate,
    Move,
    StepSizes,
    comparisons,
    estimated,
)
from plainfit.present.prose.passages import Joint, Passage, holding, outcome, subject
from plainfit.present.prose.wording import Wording, effects_in_words, named, names, setting, shown


@dataclass(frozen=True)
class _Step:
    """One input's part in a comparison."""

    start: Value
    end: Value
    words: str


def interactions(fit: Fit, told: Collection[int], sizes: StepSizes) -> Iterator[Joint]:
    """`told` are the columns that other passages speak of."""
    grid = reference_grid(fit)
    movers: dict[int, tuple[InputVariable, ...]] = {}
    for each in grid.inputs:
        for at in each.columns:
            movers[at] = (*movers.get(at, ()), each)
    groups = dict.fromkeys(
        group
        for at, group in sorted(movers.items())
        if fit.solution.kept[at] and at not in told and len(group) > 1
        if all(each.varies for each in group) and any(each in grid.absorbed for each in group)
    )
    found = (_interaction(grid, group, set(movers.values()), sizes) for group in groups)
    yield from islice(filter(None, found), MOST_INPUTS)


def _interaction(
    grid: ReferenceGrid,
    group: tuple[InputVariable, ...],
    every: set[tuple[InputVariable, ...]],
    sizes: StepSizes,
) -> Joint | None:
    steps = [_steps(grid, each, sizes.get(each)) for each in group]
    cases = list(islice(product(*steps), MOST_LEVELS))
    changes = estimated(grid, *_differences(group, cases))
    if all(isnan(change.value) for change in changes):
        return None
    words, absorbed = Wording(grid.fit), [each for each in group if each in grid.absorbed]
    larger = {each for other in every if set(group) < set(other) for each in other}
    others = [each for each in grid.inputs if each not in group and not each.is_redundant]
    clauses = [f"net of {effects_in_words(grid.fit)}"]
    clauses += holding([each for each in others if each not in larger and each.varies])
    if fixed := [setting(each, each.typical) for each in others if each in larger]:
        clauses.append(f"where {listed(fixed)}")
    beyond = "beyond what goes with each alone" + (" and with fewer of them" * (len(group) > 2))
    which = [listed([step.words for step in case]) for case in cases]
    closing = f"The model has no estimate for {listed(names(absorbed), 'or')} alone."
    details: list[str] = []
    if len(cases) == 1:
        lead = f"{which[0]} together go with {words.change(changes[0])}, {beyond}."
        if all(len(each.levels) == 2 for each in group):
            lead += f" This is a difference{' in differences' * (len(group) - 1)}."
        if changes[0].is_open:
            lead += " The data leaves the direction open."
        lead += f" {closing}"
    else:
        lead = (
            f"here is how {words.changed} differs with {listed(names(group))} together, {beyond}:"
        )
        details = [f"For {w}: {outcome(c, words)}." for w, c in zip(which, changes, strict=True)]
        if rest := prod(map(len, steps)) - len(cases):
            details.append(f"The table of coefficients has the other {rest:,}.")
        details.append(closing)
    sentence = capitalized(", ".join([*clauses, lead]))
    return Joint(Passage(listed(names(group)), sentence, tuple(details)), absorbed, changes)


def _steps(grid: ReferenceGrid, input_: InputVariable, size: float | None) -> list[_Step]:
    effect, pairs = comparisons(grid, input_, size)
    found = []
    for start, end in pairs:
        if effect.shape == "levels":
            words = f"{named(input_)} = {shown(input_, end)} (against {shown(input_, start)})"
        else:
            words = subject(effect, Move(start, end, Estimate(0.0)))
        found.append(_Step(start, end, words))
    return found


def _differences(
    group: tuple[InputVariable, ...], cases: list[tuple[_Step, ...]]
) -> Iterator[tuple[float, Settings]]:
    """Each corner of the cases, with its sign."""
    for signs in product((1, -1), repeat=len(group)):
        corner: dict[InputVariable, list[Value]] = {
            each: [case[at].end if sign > 0 else case[at].start for case in cases]
            for at, (each, sign) in enumerate(zip(group, signs, strict=True))
        }
        yield prod(signs), corner
