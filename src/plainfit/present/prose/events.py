"""An event study in words: the path before and after its reference period."""

from collections.abc import Iterator
from math import isnan

from plainfit.errors import PlainfitError, counted, listed
from plainfit.fitting.fit import Fit
from plainfit.formatting import capitalized, number, p_phrase
from plainfit.formula.kinds import check
from plainfit.inference.coefficients import coefficient_columns
from plainfit.inference.events import EventPath, EventPeriod
from plainfit.inference.hypotheses import joint_test
from plainfit.predict.grid import reference_grid
from plainfit.predict.profile import profile_for_predicting
from plainfit.present.prose.effects import LEVEL, MOST_LEVELS, Estimate
from plainfit.present.prose.passages import Joint, Passage, holding
from plainfit.present.prose.wording import Wording, effects_in_words, grouped, truth


def event(fit: Fit, path: EventPath, told: set[int]) -> Joint:
    """`told` are the columns of all the model's event studies."""
    words, grid, time = Wording(fit), reference_grid(fit), grouped(path.time)
    table = coefficient_columns(fit, LEVEL)
    every = {
        each: Estimate(*(float(table[name][each.column]) for name in ("estimate", "low", "high")))
        for each in path.periods
        if each.column is not None
    }
    known = {each: change for each, change in every.items() if not isnan(change.value)}
    own = [each for each in grid.inputs if not set(each.columns).isdisjoint(path.columns)]
    others = [e for e in grid.inputs if e not in own and e.varies and not e.is_redundant]
    clauses = [f"net of {effects_in_words(fit)}"] if fit.design.absorption else []
    lead = (
        f"here is how {_what_moves(fit, path, words)} differs by {time}, against where {time} is "
        f"{listed(path.references, 'or')}:"
    )
    pivot = path.pivot
    before = {e: change for e, change in known.items() if pivot and e.place < pivot.place}
    details = list(_before(fit, path, before, words))
    rest = [each for each in known if each not in before]
    for each in rest[:MOST_LEVELS]:
        where = f"{'After, where' if pivot else 'Where'} {time} is {each.label}"
        details.append(f"{where}: {words.change(known[each], named=False)}.")
    if more := len(rest[MOST_LEVELS:]):
        details.append(f"The table of coefficients, and plot('event'), have {more:,} more.")
    if lost := [each.label for each in every if each not in known]:
        details.append(
            f"There is no estimate where {time} is {listed(lost, 'or', most=5)}. The fit holds "
            "the path at zero there, as at a reference, and the other figures may rest on that."
        )
    details += _without_main_effect(fit, path)
    sentence = capitalized(", ".join([*clauses, *holding(others), lead]))
    name = listed([*map(grouped, path.by), time])
    covered = [each for each in own if each in grid.absorbed or told.issuperset(each.columns)]
    return Joint(Passage(name, sentence, tuple(details)), covered, list(known.values()))


def _what_moves(fit: Fit, path: EventPath, words: Wording) -> str:
    if not path.by:
        return words.changed
    design, (node,) = fit.design, path.by
    name, gap = grouped(node), f"the gap in {words.changed} between rows where"
    for factor, level in path.cell:
        levels = design.levels[factor]
        return f"{gap} {name} is {levels[level]} and rows where it is {levels[0]}"
    if check(node, design.plan.types) == "boolean":
        return f"{gap} {truth(node)} and the other rows"
    atoms = zip(design.plan.atoms, profile_for_predicting(fit).atoms, strict=True)
    if any(atom.node == node and spread.binary for atom, spread in atoms):
        return f"{gap} {name} is 1 and the other rows"
    return f"the change in {words.changed} for each increase of 1 in {name}"


def _without_main_effect(fit: Fit, path: EventPath) -> Iterator[str]:
    """Effects of units absorb a treatment that is fixed for each. Those of time alone cannot."""
    terms, name = fit.design.plan.terms, listed(list(map(grouped, path.by)))
    has_units = any(term != (path.time,) for term in terms.absorbed)
    if path.by and path.by not in terms.terms and not has_units:
        yield (
            f"With no term for {name} alone, the fit takes it to make no difference at the "
            f"reference. To measure from the difference that it does make there, add {name}."
        )


def _before(
    fit: Fit, path: EventPath, before: dict[EventPeriod, Estimate], words: Wording
) -> Iterator[str]:
    if not before:
        return
    first, *later = before
    where = f"Before, where {grouped(path.time)} is {first.label}"
    if not later:
        yield f"{where}: {words.change(before[first], named=False)}."
        return
    values = [each.value for each in before.values()]
    low, high = (words.change(Estimate(end(values)), named=False) for end in (min, max))
    yield (
        f"{where} to {later[-1].label}: the figures lie between {low} and {high}. "
        + _test(fit, [each.column for each in before if each.column is not None])
    )


def _test(fit: Fit, columns: list[int]) -> str:
    subject = f"joint test that these {counted(len(columns), 'figure')} are zero"
    try:
        test = joint_test(fit, [f"{fit.design.layout.names[at]} = 0" for at in columns])
    except PlainfitError:
        test = None
    if test is None or isnan(test.f):
        return f"The model's standard errors allow no {subject}."
    verdict = "the data shows no clear movement, though it may be too weak to show one"
    if test.p_value < 1 - LEVEL:
        verdict = "the path was already moving, which puts the later figures in doubt as effects"
    return f"A {subject} gives F = {number(test.f, 3)}, {p_phrase(test.p_value)}: {verdict}."
