"""Functions that see missing values, and take markers such as NA for them."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainfit.blocks import Codes, Kind, Values
from plainfit.formula.evaluation import Evaluation, is_missing
from plainfit.formula.kinds import Types, check_alike
from plainfit.formula.nodes import Call, Node, row_columns
from plainfit.formula.spelling import label
from plainfit.formula.transforms.base import Replaced, Transform
from plainfit.integers import exact, unrounded, with_gaps
from plainfit.linalg import Floats, Mask


class Missing(Transform):
    name, gives = "missing", "boolean"
    sees_gaps = takes_any_kind = True

    def apply(self, call: Call, evaluation: Evaluation) -> Values:
        return np.asarray(is_missing(evaluation.unmarked(call.arguments[0])), dtype=np.float64)

    def degree(self, call: Call, degrees: Sequence[float]) -> float:
        return 0


class Fill(Transform):
    name, example = "fill", 'fill(x, 0), fill(x, mean(x)) or fill(x, "none")'
    parameters, required = ("x", "value"), 2
    sees_gaps = passes_labels = replaces = True

    def argument(self, parameter: str, node: Node) -> Node:
        node = super().argument(parameter, node)
        if parameter == "value" and row_columns(node):
            raise self.misuse(node.place, "needs one value for all rows")
        return node

    def kind(self, call: Call, kinds: list[Kind], types: Types) -> Kind:
        check_alike(call, call.arguments[1], kinds[0], kinds[1], types)
        return "number" if kinds == ["boolean", "number"] else kinds[0]

    def apply(self, call: Call, evaluation: Evaluation) -> Values:
        subject, filler = call.arguments
        values = evaluation.unmarked(subject)
        if not isinstance(values, Codes):
            gaps, wholes = np.isnan(values), unrounded(values)
            value = evaluation.stored(filler, call)
            if wholes.dtype.kind != "f" and isinstance(value, float) and value.is_integer():
                return _filled_wholes(wholes, gaps, int(exact(value)))
            filled = np.where(gaps, evaluation.numbers(filler, call), values)
            return filled.astype(np.float64, copy=False)
        text = evaluation.codes(filler).labels
        return values.filled(text[0]) if text else values

    def replaced(self, call: Call, evaluation: Evaluation) -> Iterator[Replaced]:
        subject, filler = call.arguments
        gaps = is_missing(evaluation.unmarked(subject))
        yield Replaced(gaps, f"{label(subject)} is missing, so it counts as {label(filler)}.")

    def derivative(self, call: Call, evaluation: Evaluation, at: int) -> Floats | float:
        return np.where(is_missing(evaluation.of(call.arguments[0])), 0.0, 1.0)

    def degree(self, call: Call, degrees: Sequence[float]) -> float:
        return max(degrees)


def _filled_wholes(wholes: NDArray[Any], gaps: Mask, value: int) -> NDArray[Any]:
    if not gaps.any():
        return with_gaps(wholes, gaps)
    dtype = wholes.dtype
    fits = dtype == np.dtype(object) or np.iinfo(dtype).min <= value <= np.iinfo(dtype).max
    filled = wholes.astype(dtype if fits else object)
    filled[gaps] = value
    return with_gaps(filled, [])
