"""What the model says of each input, in sentences."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import isnan

from plainfit.errors import counted, listed
from plainfit.fitting.fit import Fit
from plainfit.formatting import capitalized, number, percent, rounded
from plainfit.formula import is_call, spell
from plainfit.formula.nodes import unimputed
from plainfit.predict.grid import InputVariable, Value, reference_grid
from plainfit.predict.profile import known_profile
from plainfit.present.labels import in_units, relabelled
from plainfit.present.prose.curves import Course
from plainfit.present.prose.effects import (
    MOST_LEVELS,
    PERIODS,
    Effect,
    Estimate,
    Moderation,
    Move,
    estimated,
)
from plainfit.present.prose.wording import (
    Wording,
    bare_name,
    effects_in_words,
    named,
    names,
    setting,
    shown,
    truth,
)

_MOST_NAMED = 4
_DIRECTIONS = {1: "rises", -1: "falls", 0: "changes little"}
_PACES = {
    "": "",
    "straight": " at an even pace",
    "even": " at a nearly even pace",
    "slowing": ", steeply at first and then more gently",
    "quickening": ", gently at first and then more steeply",
}
_ROUGH = {"uneven": " overall, with ups and downs on the way", "steps": ", with jumps on the way"}
_RELATIONS = {1: "move together", -1: "move in opposite directions", 0: "are related"}
_UNKNOWN = "the data cannot tell"


@dataclass(frozen=True)
class Passage:
    """All that is said of one input. It is plain text."""

    name: str
    sentence: str
    details: tuple[str, ...] = ()
    """Items of a list, which follows the sentence."""


@dataclass(frozen=True)
class Joint:
    """A passage on several inputs together."""

    passage: Passage
    inputs: Sequence[InputVariable]
    """Those that need no passage of their own."""
    changes: Sequence[Estimate]


def passage(fit: Fit, effect: Effect) -> Passage:
    name = bare_name(effect.input.source)
    if reason := _why_nothing(fit, effect):
        return Passage(name, reason)
    words = Wording(fit)
    remarks = [*_remarks(fit, effect, words), *_features(effect, words)]
    is_simple = len(effect.moves) == len(effect.moderators) == 1 and effect.course is None
    conditions, details = _conditions(fit, effect), list[str]()
    if effect.course is not None:
        sentences = [_capital(conditions, _course(effect, effect.course, words))]
        is_all_said = effect.course.pace == "flat" and isnan(effect.step)
        sentences += [*([] if is_all_said else [_along_curve(effect, words)]), *remarks]
    elif len(effect.moves) > 1:
        lead, details = _moves(effect, words, has_counts=known_profile(fit) is not None)
        sentences = [_capital(conditions, lead), *([] if details else remarks)]
        details += remarks if details else []
    else:
        sentences = [_capital(conditions, _one_move(effect, words)), *remarks]
    clear = [each for each in effect.moderations if not (each.is_in_doubt or each.is_slight)]
    if is_simple:
        details += _moderation(effect, effect.moderations[0], words)
    else:
        details += [_moderation_in_brief(effect, each, words) for each in clear]
    (details or sentences).extend(_unclear(effect, effect.moderations if is_simple else clear))
    return Passage(name, " ".join(sentences), tuple(details))


def _unclear(effect: Effect, shown: Sequence[Moderation]) -> Iterator[str]:
    """On the moderators that the data leaves in doubt, and those that get no figures."""
    doubted = [each for each in effect.moderations if each.is_in_doubt]
    if doubted:
        which = listed(names([m for each in doubted for m in each.moderators]), "or")
        figure = _figure(effect, doubted[0].move) if effect.moves[1:] else "it"
        yield f"The data leaves open whether {figure} varies with {which}."
    told = [m for each in (*shown, *doubted) for m in each.moderators]
    if others := names([each for each in effect.moderators if each not in told]):
        lets = "also lets" if told else "lets"
        yield f"The model {lets} it vary with {listed(others, most=_MOST_NAMED)}."


def _why_nothing(fit: Fit, effect: Effect) -> str:
    """Empty where there is something to say."""
    name = named(effect.input)
    if effect.shape == "constant":
        return f"The data says nothing about {name}, since it never varies."
    if effect.shape == "absorbed" and not effect.input.is_redundant:
        return f"The model has no estimate for {name} alone, beside {effects_in_words(fit)}."
    if effect.shape == "absorbed":
        return (
            f"The data cannot tell what goes with {name} alone: beside {effects_in_words(fit)} "
            "and any other terms, nothing is left of it that varies."
        )
    if effect.shape == "redundant":
        return (
            f"The other terms already fix the value of {name}, so it has no coefficient: the data "
            "cannot tell its part from theirs."
        )
    if all(isnan(change.value) for change in effect.changes):
        return (
            f"The data cannot tell what goes with {name} alone: it has no rows that differ in "
            f"{name} while the other terms stay the same."
        )
    return ""


def _capital(conditions: str, rest: str) -> str:
    """Every clause opens with a word of ours, so no name changes its case."""
    return capitalized(f"{conditions}, {rest}" if conditions else rest)


def holding(held: Sequence[InputVariable]) -> list[str]:
    """A clause, if anything is held."""
    many = len(held) > _MOST_NAMED
    which = f"the other {len(held):,} predictors" if many else listed(names(held))
    return [f"holding {which} fixed"] if held else []


def _conditions(fit: Fit, effect: Effect) -> str:
    absorbed = list(map(relabelled, fit.design.absorbed_levels))
    clauses = [f"within the same {listed(absorbed)}"] if absorbed else []
    clauses += holding([each for each in effect.held if named(each) not in absorbed])
    if len(effect.moderators) > _MOST_NAMED:
        count = len(effect.moderators)
        clauses.append(f"with the {count:,} predictors that it interacts with at typical values")
    elif effect.moderators:
        clauses.append(f"where {listed([setting(m, m.typical) for m in effect.moderators])}")
    return ", ".join(clauses)


def subject(effect: Effect, move: Move) -> str:
    """A numeric input's move, as the subject of 'goes with'."""
    input_, name = effect.input, named(effect.input)
    if effect.shape == "line" and input_.kind == "date":
        return f"each {PERIODS.get(effect.step, f'{number(effect.step, 15)} days')} later in {name}"
    if effect.shape == "line":
        return (
            f"each increase of {in_units(input_.name, effect.step, 15, is_change=True)} in {name}"
        )
    if effect.shape == "log" and effect.step == 2:
        return f"each doubling of {name}"
    if effect.shape == "log":
        return f"each {percent(effect.step - 1)} increase in {name}"
    return f"a rise in {name} from {shown(input_, move.start)} to {shown(input_, move.end)}"


def _verb(effect: Effect) -> str:
    return "they tend to have" if effect.shape == "levels" else "it goes with"


def _groups(input_: InputVariable, move: Move) -> tuple[str, str]:
    """The rows at a move's end, and those at its start."""
    if input_.kind == "boolean" and move.end == 1:
        return f"rows where {truth(input_.node)}", "the other rows"
    end, start = (f"rows with {named(input_)} = {shown(input_, v)}" for v in (move.end, move.start))
    return end, start


def _one_move(effect: Effect, words: Wording) -> str:
    move = effect.moves[0]
    if isnan(move.change.value):
        return f"{_UNKNOWN} what goes with {named(effect.input)}."
    if effect.shape == "levels":
        these, those = _groups(effect.input, move)
        sentence = f"{these} tend to have {words.change(move.change, than=those)}."
    else:
        sentence = f"{subject(effect, move)} goes with {words.change(move.change)}"
        sentence += f"{_counting(effect, move)}."
    return sentence + " The data leaves the direction open." * move.change.is_open


def _counting(effect: Effect, move: Move) -> str:
    """The course leaves out the jumps, but a move is between two predictions, which have them."""
    places = dict.fromkeys(shown(effect.input, e.at) for e in effect.jumps if e.lies_in(move))
    if not places or isnan(move.change.value):
        return ""
    return f", counting the jump{'s' * (len(places) > 1)} at {listed(list(places), most=4)}"


def _course(effect: Effect, course: Course, words: Wording) -> str:
    """'as age goes from 18 to 80, wage rises until age is about 45, and then falls.'"""
    input_ = effect.input
    flip = -1 if words.is_ratio and words.response.outer.slope < 0 else 1
    *legs, last = [_DIRECTIONS[flip * direction] for direction, _ in course.legs]
    if course.pace in _ROUGH and not legs:
        told = last + _ROUGH[course.pace]
    elif course.pace in _ROUGH:
        told = "rises and falls" + (_ROUGH["steps"] if course.pace == "steps" else " by turns")
    elif legs:
        until = [f"until {named(input_)} is about", *["until about"] * len(legs)]
        parts = zip(legs, until, (shown(input_, end) for _, end in course.legs), strict=False)
        told = f"{', '.join(map(' '.join, parts))}, and then "
        told += last if course.legs[-1][0] else "levels off"
    elif course.pace == "flat":
        told = "does not change"
    else:
        told = last + _PACES[course.pace]
        told += ", in percentage terms" * bool(course.pace and words.is_ratio)
    jumps = [each for each in effect.jumps if course.stops[0] <= each.at <= course.stops[-1]]
    if jumps and course.pace != "steps":
        which = "jumps" if jumps[1:] else "a jump"
        told = f"{told}, apart from {which}"
    start, end = (shown(input_, course.stops[at]) for at in (0, -1))
    return f"as {named(input_)} goes from {start} to {end}, {words.changed} {told}."


def _along_curve(effect: Effect, words: Wording) -> str:
    input_, (first, *later) = effect.input, effect.moves
    usual = "over the usual range" if isnan(effect.step) else ""
    if not later:
        return _capital(usual, _one_move(effect, words))
    rest = (
        f"; from there to {shown(input_, move.end)}, {outcome(move.change, words)}"
        + _counting(effect, move)
        for move in later
    )
    change = outcome(first.change, words, with_name=True) + _counting(effect, first)
    return _capital(usual, f"{subject(effect, first)} goes with {change}{''.join(rest)}.")


def _moves(effect: Effect, words: Wording, has_counts: bool) -> tuple[str, list[str]]:
    input_, name = effect.input, named(effect.input)
    if effect.shape == "curve":
        lead = f"here is how {words.changed} changes as {name} rises:"
        return lead, [
            f"From {shown(input_, move.start)} to {shown(input_, move.end)}: "
            f"{outcome(move.change, words, with_name=True)}{_counting(effect, move)}."
            for move in effect.moves
        ]

    def level(value: Value) -> str:
        # The counts are of all rows, which would mislead beside a moderator's one value.
        rows = f" ({counted(input_.levels[value], 'row')})"
        return shown(input_, value) + (rows if has_counts and not effect.moderators else "")

    known = [move for move in effect.moves if not isnan(move.change.value)]
    if effect.is_brief and len(known) > 1:
        low, high = (
            f"{words.change(move.change, named=False)} for {level(move.end)}"
            for move in (end(known, key=lambda move: move.change.value) for end in (min, max))
        )
        others = f"the other {len(known):,}" + " that the data can tell" * (known != effect.moves)
        lead = f"{words.changed} differs by {name}. Against the commonest level, "
        return f"{lead}{level(known[0].start)}, {others} run from {low} to {high}.", []
    chosen, remark = _few(input_, [(move.end, move.change) for move in effect.moves])
    lead = f"here is how {words.changed} differs by {name}, against {level(effect.moves[0].start)}"
    lead += f". Of the other {len(effect.moves):,} levels, {remark}:" if remark else ":"
    return lead, [f"{level(value)}: {outcome(change, words)}." for value, change in chosen]


def outcome(change: Estimate, words: Wording, *, with_name: bool = False) -> str:
    return _UNKNOWN if isnan(change.value) else words.change(change, named=with_name)


def _few(
    input_: InputVariable, changes: Sequence[tuple[Value, Estimate]]
) -> tuple[Sequence[tuple[Value, Estimate]], str]:
    """All the levels, or else the extremes and the commonest, with words that say which."""
    if len(changes) <= MOST_LEVELS:
        return changes, ""
    known = [pair for pair in changes if not isnan(pair[1].value)]
    known.sort(key=lambda pair: -pair[1].value)
    if len(known) <= MOST_LEVELS:
        return known, f"the data can tell for {len(known)}"
    common = max(known[2:-2], key=lambda pair: input_.levels[pair[0]])
    remark = "these are the two highest, the commonest in between, and the two lowest"
    if len(known) < len(changes):
        remark = f"the data can tell for {len(known):,}, and {remark}"
    return [*known[:2], common, *known[-2:]], remark


def _features(effect: Effect, words: Wording) -> Iterator[str]:
    input_ = effect.input
    if effect.doubted_turns:
        places = listed([shown(input_, each) for each in effect.doubted_turns], "or")
        yield f"The data leaves open whether it does turn near {places}."
    if effect.bounds is not None:
        low, high = (shown(input_, each) for each in effect.bounds)
        yield f"That holds for {named(input_)} from {low} to {high}."
    for jump in effect.jumps:
        name = named(input_)
        place = f"Where {name} is exactly" if jump.is_exact else f"As {name} passes"
        yield f"{place} {shown(input_, jump.at)}, there is a jump: {words.change(jump.change)}."
    if effect.missing is not None:
        than = f"rows where it is {shown(input_, effect.missing.start)}"
        yield (
            f"Rows where {named(input_)} is missing tend to have "
            f"{words.change(effect.missing.change, than=than)}."
        )


def _moderation(effect: Effect, moderation: Moderation, words: Wording) -> Iterator[str]:
    (moderator,) = moderation.moderators
    chosen, remark = _few(moderator, [(at, change) for (at,), change in moderation.changes])
    if remark:
        yield f"It varies with {named(moderator)}. Of {len(moderator.levels):,} levels, {remark}."
    for value, change in chosen:
        if remark or value != moderator.typical:
            verb = "" if isnan(change.value) else f"{_verb(effect)} "
            yield f"Where {setting(moderator, value)}, {verb}{outcome(change, words)}."


def _moderation_in_brief(effect: Effect, moderation: Moderation, words: Wording) -> str:
    """One move, where it is least and where it is greatest."""
    moderators = moderation.moderators
    which = listed(names(moderators)) + " together" * (len(moderators) > 1)
    known = [pair for pair in moderation.changes if not isnan(pair[1].value)]
    ends = [end(known, key=lambda pair: float(f"{pair[1].value:.9g}")) for end in (min, max)]
    first, last = (
        f"{outcome(change, words)} where {listed(list(map(setting, moderators, values)))}"
        for values, change in sorted(ends, key=known.index)
    )
    return f"It depends on {which}: {_figure(effect, moderation.move)} goes from {first} to {last}."


def _figure(effect: Effect, move: Move) -> str:
    start, end = shown(effect.input, move.start), shown(effect.input, move.end)
    own = f"{end} against {start}" if effect.shape == "levels" else f"{start} to {end}"
    return f"the figure for {own}" if effect.moves[1:] else "the figure"


def _remarks(fit: Fit, effect: Effect, words: Wording) -> Iterator[str]:
    input_, name = effect.input, named(effect.input)
    if effect.tied:
        verb = "moves" if len(effect.tied) == 1 else "move"
        yield f"That includes the part of {listed(names(effect.tied))}, which {verb} with it."
    # Where changes are not in the outcome's own terms, a pair of predictions shows their size.
    is_indirect = words.response.curve and not (words.is_ratio and words.response.line)
    if is_indirect and not isnan((move := effect.moves[0]).change.value):
        before, after = estimated(reference_grid(fit), (1, {input_: [move.start, move.end]}))
        if not isnan(before.value + after.value):
            start, end = (words.level(Estimate(each.value)) for each in (before, after))
            yield (
                f"For a typical row, the prediction of {words.predicted} is {start} where "
                f"{setting(input_, move.start)}, and {end} where it is {shown(input_, move.end)}."
            )
    for node in input_.variables if effect.shape == "line" else ():
        if is_call(node, "scale") and unimputed(node.arguments[0]) == input_.node:
            sd = in_units(
                input_.name, fit.design.learnt[spell(node)][1], 3, rounded, is_change=True
            )
            yield f"The coefficient of {spell(node)} is per standard deviation: {sd}."
    if (turned := effect.reversal) is not None:
        alone = words.change(Estimate(turned.alone), named=False)
        yield (
            f"With nothing held fixed, {_verb(effect)} {alone}: the sign turns mainly because "
            f"{name} and {named(turned.reason)} {_RELATIONS[turned.direction]}."
        )
