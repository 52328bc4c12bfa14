"""What the model says of each input, in sentences."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import isnan, nan

from plainfit.analysis.explanation.contrasts import Estimate, contrasts
from plainfit.analysis.explanation.effects import MOST_LEVELS, Effect, Moderation, Move
from plainfit.analysis.explanation.inputs import Input, Value
from plainfit.analysis.study import Study
from plainfit.errors import counted, listed
from plainfit.formula import Call, columns_of, spell
from plainfit.render.explanation.wording import Wording, named, names, setting, shown
from plainfit.render.numbers import number, percent, rounded

_MOST_NAMED = 4
_PERIODS = {
    365.25: "year",
    30.0: "30 days",
    7.0: "week",
    1.0: "day",
    1 / 24: "hour",
    1 / 1_440: "minute",
    1 / 86_400: "second",
}
_RELATIONS = {1: "move together", -1: "move in opposite directions", 0: "are related"}
_UNKNOWN = "the data cannot tell"


@dataclass(frozen=True)
class Passage:
    """All that is said of one input. It is plain text."""

    name: str
    columns: tuple[str, ...]
    """The data's columns behind it."""
    sentence: str
    details: tuple[str, ...] = ()
    """Items of a list, which follows the sentence."""


def passage(study: Study, effect: Effect) -> Passage:
    input_, words = effect.input, Wording(study.fit)
    name, columns = named(input_), columns_of(input_.node)
    if effect.shape == "constant":
        sentence = f"The data says nothing about {name}, since it never varies."
        return Passage(input_.name, columns, sentence)
    if effect.shape == "redundant":
        sentence = (
            f"The other terms already fix the value of {name}, so it has no coefficient: the data "
            "cannot tell its part from theirs."
        )
        return Passage(input_.name, columns, sentence)
    if all(isnan(move.change.value) for move in effect.moves) and not effect.moderations:
        sentence = (
            f"The data cannot tell what goes with {name} alone: it has no rows that differ in "
            f"{name} while the other terms stay the same."
        )
        return Passage(input_.name, columns, sentence)
    lead, details = _one_move(effect, words) if len(effect.moves) == 1 else _moves(effect, words)
    sentences = [_capital(_conditions(effect), lead), *_remarks(study, effect, words)]
    details += [*_curve(effect, words), *_moderations(effect, words)]
    if len(effect.moves) > 1:
        sentences, details = sentences[:1], details + sentences[1:]
    return Passage(input_.name, columns, " ".join(sentences), tuple(details))


def _capital(conditions: str, rest: str) -> str:
    """Every clause opens with a word of ours, so no name changes its case."""
    text = f"{conditions}, {rest}" if conditions else rest
    return text[0].upper() + text[1:]


def _conditions(effect: Effect) -> str:
    clauses = []
    if effect.held:
        many = len(effect.held) > _MOST_NAMED
        held = f"the other {len(effect.held):,} predictors" if many else listed(names(effect.held))
        clauses.append(f"holding {held} fixed")
    if len(effect.moderators) > _MOST_NAMED:
        count = len(effect.moderators)
        clauses.append(f"with the {count:,} predictors that it interacts with at typical values")
    elif effect.moderators:
        clauses.append(f"where {listed([setting(m, m.typical) for m in effect.moderators])}")
    return ", ".join(clauses)


def _subject(effect: Effect, move: Move) -> str:
    """The move, as the subject of 'goes with'."""
    input_, name = effect.input, named(effect.input)
    if effect.shape == "line" and input_.kind == "date":
        return f"each {_PERIODS[effect.step]} later in {name}"
    if effect.shape == "line":
        return f"each increase of {number(effect.step)} in {name}"
    if effect.shape == "log" and effect.step == 2:
        return f"each doubling of {name}"
    if effect.shape == "log":
        return f"each {percent(effect.step - 1)} increase in {name}"
    start, end = shown(input_, move.start), shown(input_, move.end)
    if effect.shape == "levels":
        return f"having {name} = {end} rather than {start}"
    return f"a rise in {name} from {start} to {end}"


def _one_move(effect: Effect, words: Wording) -> tuple[str, list[str]]:
    move = effect.moves[0]
    if isnan(move.change.value):
        return f"{_UNKNOWN} what {_subject(effect, move)} goes with.", []
    sentence = f"{_subject(effect, move)} goes with {words.change(move.change)}."
    if move.change.low < 0 < move.change.high:
        sentence += " The data leaves the direction open."
    return sentence, []


def _moves(effect: Effect, words: Wording) -> tuple[str, list[str]]:
    input_, name = effect.input, named(effect.input)
    if effect.shape == "curve":
        lead = f"the link between {name} and {words.changed} is not a straight line:"
        return lead, [
            f"From {shown(input_, move.start)} to {shown(input_, move.end)}: "
            f"{_outcome(move.change, words)}."
            for move in effect.moves
        ]
    baseline = effect.moves[0].start
    changes = [(move.end, move.change) for move in effect.moves]
    chosen, remark = _few(input_, changes)
    lead = (
        f"here is how {words.changed} differs by {name}, against {shown(input_, baseline)} "
        f"({counted(input_.levels[baseline], 'row')})"
    )
    lead += f". Of the other {len(changes):,} levels, {remark}:" if remark else ":"
    return lead, [
        f"{shown(input_, level)} ({counted(input_.levels[level], 'row')}): "
        f"{_outcome(change, words, False)}."
        for level, change in chosen
    ]


def _outcome(change: Estimate, words: Wording, with_name: bool = True) -> str:
    return _UNKNOWN if isnan(change.value) else words.change(change, named=with_name)


def _few(
    input_: Input, changes: Sequence[tuple[Value, Estimate]]
) -> tuple[Sequence[tuple[Value, Estimate]], str]:
    """All the levels, or else the extremes and the commonest, with words that say which."""
    if len(changes) <= MOST_LEVELS:
        return changes, ""
    known = sorted(
        (pair for pair in changes if not isnan(pair[1].value)), key=lambda p: -p[1].value
    )
    if len(known) <= MOST_LEVELS:
        return known, f"the data can tell for {len(known)}"
    common = max(known[2:-2], key=lambda pair: input_.levels[pair[0]])
    remark = "these are the two highest, the commonest in between, and the two lowest"
    if len(known) < len(changes):
        remark = f"the data can tell for {len(known):,}, and {remark}"
    return [*known[:2], common, *known[-2:]], remark


def _curve(effect: Effect, words: Wording) -> Iterator[str]:
    input_ = effect.input
    if effect.turn is not None:
        at, is_peak = effect.turn
        is_peak ^= words.is_ratio and words.response.outer.slope < 0
        yield f"The curve is {'highest' if is_peak else 'lowest'} where {setting(input_, at)}."
    for jump in effect.jumps:
        yield (
            f"As {named(input_)} passes {shown(input_, jump.start)}, there is a jump: "
            f"{words.change(jump.change)}."
        )
    if effect.missing is not None:
        yield (
            f"Having {named(input_)} missing, rather than {shown(input_, effect.missing.start)}, "
            f"goes with {words.change(effect.missing.change)}."
        )


def _moderations(effect: Effect, words: Wording) -> Iterator[str]:
    for moderation in effect.moderations:
        yield from _moderation(effect, moderation, words)
    if unshown := effect.moderators[len(effect.moderations) :]:
        yield f"It also depends on {listed(names(unshown), most=_MOST_NAMED)}."


def _moderation(effect: Effect, moderation: Moderation, words: Wording) -> Iterator[str]:
    moderator, is_whole = moderation.moderator, len(effect.moves) == 1
    chosen, remark = _few(moderator, moderation.changes)
    if remark:
        yield f"It depends on {named(moderator)}. Of its {len(moderator.levels):,} levels, {remark}."
    subject = "it" if is_whole else _subject(effect, moderation.move)
    for value, change in chosen:
        if value == moderator.typical and not remark and effect.shape != "curve":
            continue
        where = f"Where {setting(moderator, value)}"
        if isnan(change.value):
            yield f"{where}, {_UNKNOWN}."
        else:
            yield f"{where}, {subject} goes with {words.change(change, named=False)}."
    gap = moderation.gap
    known = [value for value, change in moderation.changes if not isnan(change.value)]
    if is_whole and gap.low < 0 < gap.high and (len(known) == 2 or not moderator.levels):
        yield f"The data leaves open whether it really differs with {named(moderator)}."


def _remarks(study: Study, effect: Effect, words: Wording) -> Iterator[str]:
    input_, name = effect.input, named(effect.input)
    if effect.dragged:
        verb = "moves" if len(effect.dragged) == 1 else "move"
        yield f"That includes the part of {listed(names(effect.dragged))}, which {verb} with it."
    if words.response.curve == "sqrt" and not isnan((move := effect.moves[0]).change.value):
        before, after = (
            contrasts(study).fitted({input_: at}).value for at in (move.start, move.end)
        )
        if not isnan(before + after):
            start, end = (words.level(Estimate(at, nan, nan)) for at in (before, after))
            yield (
                f"For a typical row, with {name} at {shown(input_, move.start)} and then "
                f"{shown(input_, move.end)}, the prediction of {words.predicted} is {start} and "
                f"then {end}."
            )
    for node in input_.variables if effect.shape == "line" else ():
        if isinstance(node, Call) and node.function == "scale" and node.arguments == (input_.node,):
            sd = study.fit.design.learnt[spell(node)][1]
            yield f"The coefficient of {spell(node)} is per standard deviation: {rounded(sd)}."
    if (turned := effect.reversal) is not None:
        alone = words.change(Estimate(turned.alone, nan, nan), named=False)
        yield (
            f"With nothing held fixed, it goes with {alone}: the sign turns mainly because {name} "
            f"and {named(turned.reason)} {_RELATIONS[turned.direction]}."
        )
