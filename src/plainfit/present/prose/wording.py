"""Changes and levels of the response, and values of inputs, as phrases."""

from collections.abc import Sequence
from math import floor, isfinite, isnan, log10

import numpy as np

from plainfit.dates import iso_labels, wall_clock
from plainfit.errors import listed
from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit
from plainfit.formatting import number, percent, rounded, shortened, with_noun
from plainfit.formula import Call, Literal, Node, is_call, label, spell, without_wrapper
from plainfit.formula.kinds import check, zone_in
from plainfit.formula.nodes import as_written
from plainfit.predict.grid import InputVariable, Value
from plainfit.present.labels import LAST_DAY, are_years, day_of, in_units, relabelled
from plainfit.present.prose.effects import LEVEL, Estimate
from plainfit.summaries.spreads import Spread

RANGE = f"{percent(LEVEL)} range"
_LONGEST_LEVEL = 60


class Wording:
    """A logged response changes by percentages, a yes or no by points, and a date by days."""

    def __init__(self, fit: Fit) -> None:
        plan = fit.design.plan
        self.response = response = fit.design.response
        self.written = bare_name(plan.terms.response)
        self.scale = f" in {self.written}" if response.curve else ""
        self.is_ratio = response.is_logged
        kind = check(plan.terms.response, plan.types)
        self._is_share = kind == "boolean" and fit.supports(Ability.MEAN)
        self.is_date, self._zone = kind == "date", zone_in(plan.terms.response, plan.types)
        changed, falls = grouped(plan.terms.response), False
        if self.is_ratio:
            changed, falls = self._logged(), response.outer.slope < 0
        quantile = fit.estimator.fitted_quantile
        self.changed = _statistic(quantile, falls, changed)
        self.predicted = _statistic(quantile, response.falls, grouped(response.outcome))
        if self._is_share:
            self.changed = self.predicted = f"the chance that {truth(plan.terms.response)}"
        self._least_digits = 3 if fit.solution.sse else 5

    def change(self, estimate: Estimate, *, named: bool = True, than: str = "") -> str:
        """'29,100 less in price (95% range: 26,500 to 31,800 less)'."""
        value, *ends = map(self._as_told, (estimate.value, estimate.low, estimate.high))
        near, far = sorted(ends, key=abs)
        digits = max(self._least_digits, _digits(value, near, far))
        text = f"{self._amount(value, digits)} {_side(value)}" if value else "no difference"
        text += f" in {self.changed}" if named else ""
        text += f" than {than}" if than else ""
        if than and not value:
            text = f"the same {self.changed.removeprefix('the ')} as {than}"
        if isnan(near) or near == far:
            return text
        if near * far > 0:
            least, most = (self._amount(end, digits, False) for end in (near, far))
            span = f"{least} to {most} {_side(far)}"
        else:
            low, high = (self._amount(end(ends), digits, False) for end in (min, max))
            span = f"{low} less to {high} more"
        return f"{text} ({RANGE}: {span})"

    def level(self, estimate: Estimate, *, as_fitted: bool = False) -> str:
        """A fitted value, in the response's own units and with its range."""
        values = np.array([estimate.value, estimate.low, estimate.high])
        with np.errstate(all="ignore"):
            value, *ends = (values if as_fitted else self.response.undo(values)).tolist()
        low, high = sorted(ends)
        digits = max(self._least_digits, _digits(value, low, high))
        texts = [self._figure(each, digits, as_fitted) for each in (value, low, high)]
        if self._is_share and not as_fitted:
            texts = [percent(each, digits) for each in (value, low, high)]
        if self.is_date and not as_fitted and not any(abs(values) > LAST_DAY):
            texts = [day_of(each, self._zone) for each in (value, low, high)]
        return f"{texts[0]} ({RANGE}: {texts[1]} to {texts[2]})" if low < high else texts[0]

    def size(self, value: float, *, as_fitted: bool = True) -> str:
        """A distance along the response."""
        if self.is_date:
            return with_noun(rounded(value), "day")
        return self._figure(value, 3, as_fitted, is_change=True)

    def miss(self, value: float) -> str:
        """The same in the response's own units, where the fit is of a curve of it."""
        return self.size(value, as_fitted=False)

    def _figure(self, value: float, digits: int, as_fitted: bool, is_change: bool = False) -> str:
        if as_fitted and self.response.curve:
            return rounded(value, digits)
        return in_units(self.response.name, value, digits, rounded, is_change)

    def _as_told(self, change: float) -> float:
        if not self.is_ratio:
            return change
        with np.errstate(all="ignore"):
            return float(self.response.relative(change))

    def _amount(self, value: float, digits: int, with_unit: bool = True) -> str:
        if not isfinite(value):
            return "vastly"
        if self.is_ratio:
            return percent(float(f"{abs(value):.{digits}g}") if value > 0 else -value, digits)
        if not (self._is_share or self.is_date):
            return self._figure(abs(value), digits, as_fitted=True, is_change=True)
        scale, unit = (100, "percentage point") if self._is_share else (1, "day")
        text = rounded(abs(value) * scale, digits)
        return with_noun(text, unit) if with_unit else text

    def _logged(self) -> str:
        """What the percentages are of: what is logged, but for any constant factor."""
        response, inner = self.response, self.response.line
        assert response.curve is not None and response.argument is not None
        name, adds_one = grouped(response.outcome), response.curve.kind == "log1p"
        if inner is None:
            argument = response.argument
            return grouped(Call("+", (argument, Literal(1.0))) if adds_one else argument)
        added = (inner.b + adds_one) / abs(inner.slope)
        if inner.slope < 0:
            return f"({number(added, 6)} - {name})" if added else f"(-{name})"
        return f"({name} {'+' if added > 0 else '-'} {number(abs(added), 6)})" if added else name


def grouped(node: Node) -> str:
    """Its name, in brackets if an operator would run into the sentence."""
    node, name = without_wrapper(as_written(node)), bare_name(node)
    has_operator = isinstance(node, Call) and not spell(node).startswith(f"{node.function}(")
    return f"({name})" if has_operator else name


def truth(condition: Node) -> str:
    """'pool is true', or 'year > 2000'."""
    name = bare_name(condition)
    return f"{name} is true" if grouped(condition) == name else name


def shown(input_: InputVariable, value: Value) -> str:
    if isinstance(value, str):
        return shortened(value, _LONGEST_LEVEL)
    if isnan(value):
        return "missing"
    if input_.kind == "boolean":
        return "true" if value else "false"
    if input_.kind == "date" and abs(value) < LAST_DAY:
        unit = 1 if input_.spread.sd > 5 or input_.spread.whole else 86_400
        clock = wall_clock(np.array([value]), input_.zone)
        return iso_labels(np.rint(clock * unit) / unit)[0]
    digits = digits_among(value, input_.spread)
    text = in_units(input_.name, value, digits)
    is_bare = text == number(value, digits)
    return text.replace(",", "") if is_bare and are_years(input_.spread) else text


def digits_among(value: float, spread: Spread) -> int:
    """As many as it takes to place it among these values."""
    if not (value and spread.sd > 0):
        return 15
    return min(15, max(1, floor(log10(abs(value))) - floor(log10(spread.sd)) + 3))


def among(value: float, spread: Spread) -> str:
    return number(value, digits_among(value, spread))


def setting(input_: InputVariable, value: Value) -> str:
    """'area is 1,500'; for a condition, '(year > 2000) is true'."""
    return f"{named(input_)} is {shown(input_, value)}"


def named(input_: InputVariable) -> str:
    return grouped(input_.source)


def names(inputs: Sequence[InputVariable]) -> list[str]:
    return [named(each) for each in inputs]


def effects_in_words(fit: Fit) -> str:
    """'the effects of firm and year'."""
    return f"the effects of {relabelled(listed(list(fit.design.absorbed_levels)))}"


def _statistic(quantile: float | None, falls: bool, name: str) -> str:
    if quantile is None:
        return name
    share = 1 - quantile if falls else quantile
    return f"the median of {name}" if share == 0.5 else f"the {share:g} quantile of {name}"


def _side(value: float) -> str:
    return "more" if value > 0 else "less"


def _digits(value: float, low: float, high: float) -> int:
    """Enough that the ends of a range never read the same."""
    if not (value and isfinite(value) and 0 < abs(high - low) < float("inf")):
        return 0
    return min(15, floor(log10(abs(value))) - floor(log10(abs(high - low))) + 2)


def bare_name(node: Node) -> str:
    """With no `I()`, `C()` or `i()` around it."""
    node = without_wrapper(as_written(node))
    if is_call(node, "C", "i"):
        return bare_name(node.arguments[0])
    return relabelled(label(node))
