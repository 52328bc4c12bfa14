"""The columns that `auto` must not use, each with its reason. The rules are in docs/auto.md."""

import re
from collections.abc import Iterator, Mapping

import numpy as np

from plainfit.blocks import Codes, Kind, Values
from plainfit.description import oddities
from plainfit.formula.evaluation import is_missing
from plainfit.formula.kinds import Types
from plainfit.linalg import Floats, Indices

IDENTIFIER = "an identifier"
COUNTER = "it only counts the rows"
COPY = "equal to the response in nearly every row"
FREE_TEXT = "text whose values seldom repeat"
CONSTANT = "the same in every row"
RESTATES = "it rises or falls with the response without exception, so it only restates it"
NEAR_COPY = "named after the response, and all but a copy of it"

# With fewer rows, a real predictor could keep the response's order by chance.
_FEWEST_ROWS = 30
_PROBES, _NEAR_COPY = 16, 0.99
# A sum or product must give the response this closely, as a share of its spread, in most rows.
_ROUNDING, _MOST_ROWS = 0.02, 0.98
# A response with fewer values could be parted cleanly by a real predictor.
_FEWEST_VALUES = 10
_EARLIER = {"last", "prev", "previous", "prior", "lag", "lagged", "baseline"}


def left_out(
    columns: Mapping[str, Values], types: Types, outcome: Floats, name: str, places: Indices
) -> dict[str, str]:
    """`outcome` is the response in its own units, `name` its name, and `places` the rows'."""
    order, reasons = outcome.argsort(), {}
    for column, values in columns.items():
        kind = types[column].kind
        reason = _unfit(column, values, kind == "number")
        is_judged = reason is None and len(outcome) >= _FEWEST_ROWS and len(columns) > 1
        if is_judged and not _is_clock(column, values, kind):
            is_counter = kind == "number" and _counts(np.asarray(values), places)
            reason = COUNTER if is_counter else _restatement(column, values, outcome, order, name)
        if reason is not None:
            reasons[column] = reason
    numbers = {
        column: np.asarray(values, dtype=np.float64)
        for column, values in columns.items()
        if column not in reasons and types[column].kind == "number"
    }
    if len(outcome) >= _FEWEST_ROWS and len(numbers) > 1:
        for pair, operation in _parts(numbers, outcome):
            named = [each for each in pair if _words(name) & _words(each)]
            for column in named if len(named) == 1 else pair:
                other = pair[column == pair[0]]
                reasons.setdefault(column, f"its {operation} {other} is the response itself")
    return reasons


def _unfit(name: str, values: Values, is_number: bool) -> str | None:
    gaps = is_missing(values)
    if isinstance(values, Codes):
        counts = np.bincount(values.codes[~gaps])
        if np.count_nonzero(counts) + gaps.any() < 2:
            return CONSTANT
        return FREE_TEXT if 2 * np.count_nonzero(counts == 1) > counts.sum() > 4 else None
    present = values[~gaps]
    if not len(present) or (present.min() == present.max() and not gaps.any()):
        return CONSTANT
    return IDENTIFIER if is_number and oddities.is_identifier(name, present) else None


def _is_clock(name: str, values: Values, kind: Kind) -> bool:
    """The time of a series. A response may well rise in every period, as a population does."""
    if isinstance(values, Codes) or not (kind == "date" or oddities.is_named_as_time(name)):
        return False
    return _is_monotone(values[~is_missing(values)])


def _counts(values: Floats, places: Indices) -> bool:
    return any((values == places + first).all() for first in (0, 1))


def _is_monotone(values: Floats) -> bool:
    return bool((values[1:] > values[:-1]).all() or (values[1:] < values[:-1]).all())


@np.errstate(all="ignore")
def _restatement(
    column: str, values: Values, outcome: Floats, order: Indices, name: str
) -> str | None:
    known = order[~is_missing(values)[order]]
    if len(known) < _FEWEST_ROWS:
        return None
    y = outcome[known]
    x = (values.codes if isinstance(values, Codes) else values)[known].astype(np.float64)
    if not len(changes := np.flatnonzero(x[1:] != x[:-1])):
        return None
    if isinstance(values, Codes):
        keeps_order = len(changes) + 1 == np.count_nonzero(np.bincount(values.codes[known]))
        return RESTATES if keeps_order and _are_cuts(y, changes) else None
    if (_is_monotone(x[np.append(changes, -1)]) and _are_cuts(y, changes)) or _is_rounded(y, x):
        return RESTATES
    # By values and not rows, since two amounts that are mostly zero are mostly equal.
    firsts = np.flatnonzero(np.diff(y, prepend=-np.inf))
    if len(firsts) >= _FEWEST_ROWS and np.mean((x == y)[firsts]) >= _MOST_ROWS:
        return COPY
    own, theirs = _words(column), _words(name)
    is_named_after = theirs <= own and _EARLIER.isdisjoint(own - theirs)
    return NEAR_COPY if is_named_after and abs(np.corrcoef(x, y)[0, 1]) > _NEAR_COPY else None


def _is_rounded(y: Floats, x: Floats) -> bool:
    """Whether each value of y, which is in order, has a stretch of x to itself."""
    starts = np.flatnonzero(np.diff(y, prepend=-np.inf))
    low, high = np.minimum.reduceat(x, starts), np.maximum.reduceat(x, starts)
    are_apart = (low[1:] > high[:-1]).all() or (high[1:] < low[:-1]).all()
    return bool(are_apart and len(starts) >= _FEWEST_VALUES)


def _are_cuts(y: Floats, changes: Indices) -> bool:
    """Bands of a response touch. Groups that really differ, as two species do, lie apart."""
    gaps = np.diff(y)
    if not gaps[changes].all():
        return False
    if len(changes) >= _FEWEST_ROWS or np.count_nonzero(gaps) <= len(changes):
        return True
    return bool(np.median(gaps[changes]) <= 10 * np.median(gaps[gaps > 0]))


def _parts(numbers: Mapping[str, Floats], outcome: Floats) -> Iterator[tuple[list[str], str]]:
    """Pairs whose sum, difference, product or ratio is the response, in whatever units."""
    names, rows = list(numbers), np.linspace(0, len(outcome) - 1, 500).astype(np.intp)
    table = np.array([*(values[rows] for values in numbers.values()), outcome[rows]])
    with np.errstate(all="ignore"):
        for scale, operations in (
            (table, ("sum with", "difference from")),
            (np.log(table), ("product with", "ratio to")),
        ):
            # Differences between rows lose any constant factor.
            steps = scale[:, :250] - scale[:, 250:]
            x, y = steps[:-1, np.isfinite(steps[-1])], steps[-1, np.isfinite(steps[-1])]
            if np.count_nonzero(y) < _FEWEST_ROWS:
                continue
            allowed = _ROUNDING * np.median(np.abs(y[y != 0]))
            for sign, operation in zip((1, -1), operations, strict=True):
                for first, rest in enumerate(y - x):
                    near = np.abs(rest[:_PROBES] - sign * x[:, :_PROBES]) <= allowed
                    for second in np.flatnonzero(near.sum(axis=1) > _PROBES / 2).tolist():
                        apart = np.abs(rest - sign * x[second])
                        fits = np.mean(apart[np.isfinite(apart)] <= allowed) >= _MOST_ROWS
                        alone = rest, y - sign * x[second]
                        if (
                            fits
                            and first != second
                            and all(_mends(e, apart, allowed) for e in alone)
                        ):
                            yield [names[first], names[second]], operation


def _mends(misses: Floats, apart: Floats, allowed: float) -> bool:
    """Whether a pair fits where one part misses. Otherwise that part is just a good predictor."""
    is_missed = np.abs(misses) > allowed
    return bool(
        is_missed.any() and np.mean(apart[is_missed] < np.abs(misses[is_missed]) / 2) > 0.75
    )


def _words(name: str) -> set[str]:
    """Digits count, so that `pop2010` is not named after `pop2020`. So do other alphabets."""
    return {*oddities.words_of(name), *re.findall(r"\d+|[^\W\da-z_]+", name.lower())} or {name}
