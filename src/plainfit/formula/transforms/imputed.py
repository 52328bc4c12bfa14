"""What `impute=True` puts around a formula's predictors. None of these can be typed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from plainfit.blocks import Block, Codes, Kind, Values
from plainfit.dates import iso_labels
from plainfit.formatting import number
from plainfit.formula.evaluation import Evaluation, Scope, State, is_missing
from plainfit.formula.kinds import Types, label_source, zone_in
from plainfit.formula.nodes import Call, Column, columns_of
from plainfit.formula.spelling import label
from plainfit.formula.transforms.base import Replaced, Transform, are_numbers
from plainfit.formula.transforms.gaps import Fill
from plainfit.formula.transforms.order import OrderStatistic
from plainfit.formula.transforms.pooling import Counts, Lump, Pool, outcome
from plainfit.linalg import Floats
from plainfit.linalg.order import Quantiles

# A level is rare if it has fewer rows than both of these.
RARE_ROWS, RARE_SHARE = 10, 0.01


class Median(OrderStatistic):
    """A column of numbers, with its median in the gaps."""

    is_constant, sees_gaps, replaces = False, True, True

    def kind(self, call: Call, kinds: list[Kind], types: Types) -> Kind:
        return kinds[0]

    def apply(self, call: Call, evaluation: Evaluation) -> Values:
        values = evaluation.of(call.arguments[0])
        assert not isinstance(values, Codes)
        if values.dtype.kind != "f" or not (gaps := np.isnan(values)).any():
            return values
        return np.where(gaps, evaluation.state(call)[0], values)

    def derivative(self, call: Call, evaluation: Evaluation, at: int) -> Floats | float:
        return Fill().derivative(call, evaluation, at)

    def from_quantiles(self, call: Call, found: Quantiles, types: Types) -> State:
        is_boolean = types[columns_of(call)[0]].kind == "boolean"
        return tuple((found.neighbours[0] if is_boolean else found.values).tolist())

    def replaced(self, call: Call, evaluation: Evaluation) -> Iterator[Replaced]:
        if not (gaps := is_missing(evaluation.of(call.arguments[0]))).any():
            return
        (value,), types = evaluation.state(call), evaluation.scope.types
        # Years are written without a comma.
        text = number(value, 7).replace(",", "" if abs(value) < 1e4 else ",")
        shown, kind = f"its median, {text}", types[columns_of(call)[0]].kind
        if kind == "date":
            shown = f"its median, {iso_labels(np.array([value]), zone_in(call, types))[0]}"
        elif kind == "boolean":
            shown = "true" if value else "false"
        yield Replaced(gaps, f"{label(call)} is missing, so it counts as {shown}.")

    def degree(self, call: Call, degrees: Sequence[float]) -> float:
        return degrees[0]


class Blank(Transform):
    """Text that is only compared or searched. In a gap it is blank, and so matches nothing."""

    name = "blank"
    gives, passes_labels, takes_any_kind, sees_gaps, replaces = "category", True, True, True, True

    def apply(self, call: Call, evaluation: Evaluation) -> Values:
        found = evaluation.unmarked(call.arguments[0])
        assert isinstance(found, Codes)
        return found.filled("")

    def replaced(self, call: Call, evaluation: Evaluation) -> Iterator[Replaced]:
        gaps = is_missing(evaluation.unmarked(call.arguments[0]))
        yield Replaced(gaps, f"{label(call)} is missing, so it matches no text.")


class Pooled(Lump):
    """A category whose gaps join its rare levels. It takes the place of any `lump`."""

    sees_gaps = True

    def labels(self, call: Call, evaluation: Evaluation) -> Codes:
        found = evaluation.unmarked(call.arguments[0])
        return found if isinstance(found, Codes) else super().labels(call, evaluation)

    def least_rows(self, call: Call, total: int) -> float:
        if call.arguments[1:]:
            return super().least_rows(call, total)
        return min(RARE_ROWS, RARE_SHARE * total)

    def finish(self, call: Call, summary: Counts) -> State:
        pool = Pool.of(super().finish(call, summary))
        return (pool if pool.others else pool.without_level()).state

    def replaced(self, call: Call, evaluation: Evaluation) -> Iterator[Replaced]:
        yield from super().replaced(call, evaluation)
        gaps, pool = self.labels(call, evaluation).codes < 0, Pool.of(evaluation.state(call))
        yield Replaced(gaps, f"{label(label_source(call))} is missing, {outcome(pool)}")


class Gap(NamedTuple):
    rows: float
    like: str
    """The first column that lacks the very same rows, which may be this one."""


class _Census(NamedTuple):
    rows: Counter[str]
    patterns: dict[str, int]
    """Equal for columns that lack the same rows. They mean nothing outside one pass."""


class Gaps(Transform):
    """Learns which of its columns have gaps. It is no part of any term."""

    name = "gaps"

    @staticmethod
    def of(state: State) -> dict[str, Gap]:
        return {state[at]: Gap(*state[at + 1 : at + 3]) for at in range(0, len(state), 3)}

    def learns(self, call: Call) -> bool:
        return True

    def summarize(self, call: Call, block: Block, scope: Scope) -> _Census:
        found, evaluation = _Census(Counter(), {}), Evaluation(block, scope)
        for name in columns_of(call):
            gaps = is_missing(evaluation.unmarked(Column(name)))
            found.rows[name] = int(np.count_nonzero(gaps))
            found.patterns[name] = hash(np.packbits(gaps).tobytes())
        return found

    def merge(self, a: _Census, b: _Census) -> _Census:
        patterns = {name: hash((own, b.patterns[name])) for name, own in a.patterns.items()}
        return _Census(a.rows + b.rows, patterns)

    def finish(self, call: Call, summary: _Census) -> State:
        first: dict[int, str] = {}
        state: list[float | str] = []
        for name, pattern in summary.patterns.items():
            if summary.rows[name]:
                state += name, float(summary.rows[name]), first.setdefault(pattern, name)
        return tuple(state)

    def accepts(self, call: Call, state: State) -> bool:
        are_named = {*state[::3], *state[2::3]} <= set(columns_of(call))
        return not len(state) % 3 and are_named and are_numbers(state[1::3])


IMPUTED = {each.name: each for each in (Median("median", 0.5), Blank(), Pooled(), Gaps())}
