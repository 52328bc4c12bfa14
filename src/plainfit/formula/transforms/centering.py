"""The mean and the standard deviation, and columns measured from and in them."""

from collections.abc import Callable
from dataclasses import dataclass
from math import sqrt

import numpy as np

from plainfit.blocks import Kind, Values
from plainfit.formula.evaluation import Evaluation
from plainfit.formula.kinds import Types, check_alike, check_numbers, with_quoted_dates
from plainfit.formula.messages import error_at
from plainfit.formula.nodes import Call, Node, constant_of
from plainfit.formula.spelling import spell
from plainfit.formula.transforms.polynomial import RecurrenceLearner, Summary
from plainfit.linalg import Floats


def _mean(call: Call, summary: Summary) -> float:
    return float(summary.total / summary.recurrence.count)


def _sd(call: Call, summary: Summary) -> float:
    count, links = summary.recurrence.count, summary.recurrence.links
    if not links:
        raise error_at(
            call.place,
            f"{call.function}() needs values that vary, "
            f"but {spell(call.arguments[0])} is {_mean(call, summary):.15g} in every row used.",
            "Remove the term, or use more rows.",
        )
    return links[0] * sqrt(count / (count - 1))


@dataclass
class MomentLearner(RecurrenceLearner):
    name: str
    statistics: tuple[Callable[[Call, Summary], float], ...]

    def steps(self, call: Call) -> int:
        return 2 if _sd in self.statistics else 1

    def finish(self, call: Call, summary: Summary) -> tuple[float, ...]:
        return tuple(statistic(call, summary) for statistic in self.statistics)

    def stand_in(self, call: Call) -> tuple[float, ...]:
        return (1.0,) * len(self.statistics)


class Statistic(MomentLearner):
    is_constant = True

    def kind(self, call: Call, kinds: list[Kind], types: Types) -> Kind:
        check_numbers(call, kinds, types)
        return "date" if kinds[0] == "date" and _mean in self.statistics else "number"

    def apply(self, call: Call, evaluation: Evaluation) -> Values:
        return np.array(evaluation.state(call)[0])


class Center(MomentLearner):
    example = "center(x) or center(x, 3)"
    parameters, is_linear = ("x", "at"), True

    def argument(self, parameter: str, node: Node) -> Node:
        node = super().argument(parameter, node)
        if parameter == "at" and not isinstance(constant_of(node), float | str):
            raise self.misuse(node.place, "needs a number or a date to center at")
        return node

    def kind(self, call: Call, kinds: list[Kind], types: Types) -> Kind:
        kinds = with_quoted_dates(call, kinds, types)
        if kinds == ["date", "number"]:
            check_alike(call, call.arguments[1], "date", "number", types)
        return super().kind(call, kinds, types)

    def apply(self, call: Call, evaluation: Evaluation) -> Values:
        values, *at = (evaluation.numbers(each, call) for each in call.arguments)
        return values - (at or evaluation.state(call))[0]

    def derivative(self, call: Call, evaluation: Evaluation, at: int) -> Floats | float:
        return 1.0

    def learns(self, call: Call) -> bool:
        return len(call.arguments) == 1


class Scale(MomentLearner):
    is_linear = True

    def apply(self, call: Call, evaluation: Evaluation) -> Values:
        mean, sd = evaluation.state(call)
        return (evaluation.numbers(call.arguments[0]) - float(mean)) / float(sd)

    def derivative(self, call: Call, evaluation: Evaluation, at: int) -> Floats | float:
        return 1 / float(evaluation.state(call)[1])


FUNCTIONS = (
    Statistic("mean", (_mean,)),
    Statistic("sd", (_sd,)),
    Center("center", (_mean,)),
    Scale("scale", (_mean, _sd)),
)
