"""Are the residuals shaped like a normal curve? Jarque-Bera, sized by skew and tails."""

from dataclasses import dataclass
from math import exp

from plainfit.checks import remedies
from plainfit.checks.finding import Advice, Finding, obstacle, percent, unchecked, verdict
from plainfit.checks.logs import is_skewed_upward, log_response
from plainfit.checks.sums.diagnostics import ALPHA, REPEATED, Diagnostics
from plainfit.errors import counted
from plainfit.fitting.fit import Fit
from plainfit.linalg import Floats

_NAME, _TEST = "normality", "Jarque-Bera"
_LARGE_SKEW, _LARGE_TAILS = 1.0, 3.0
_FEW_OUTLIERS = 3


@dataclass(frozen=True)
class _Shape:
    rows: float
    skew: float
    tails: float
    """Excess kurtosis."""

    @classmethod
    def of(cls, moments: Floats) -> "_Shape | None":
        if not moments[2] > 0:
            return None
        _, mean, second, third, fourth = (moments / moments[0]).tolist()
        variance = second - mean**2
        if variance <= REPEATED * second:
            return None
        fourth += -4 * mean * third + 6 * mean**2 * second - 3 * mean**4
        third += -3 * mean * second + 2 * mean**3
        return cls(float(moments[0]), third / variance**1.5, fourth / variance**2 - 3)

    @property
    def statistic(self) -> float:
        return self.rows / 6 * (self.skew**2 + self.tails**2 / 4)

    @property
    def p_value(self) -> float:
        return exp(-self.statistic / 2)

    def is_large(self, share: float = 1.0) -> bool:
        return abs(self.skew) >= share * _LARGE_SKEW or self.tails >= share * _LARGE_TAILS


def normality(fit: Fit, sums: Diagnostics) -> Finding:
    reason, shape = obstacle(fit), _Shape.of(sums.moments)
    if shape is None:
        return unchecked(_NAME, reason or "the residuals are all equal")
    values = (_TEST, shape.statistic, shape.p_value)
    if reason:
        return unchecked(_NAME, reason, *values)
    figures = f"(skew {shape.skew:z.2f}, excess kurtosis {shape.tails:z.2f})"
    result = verdict(shape.p_value < ALPHA, shape.is_large())
    if result == "ok":
        return Finding(_NAME, result, f"No clear sign of skew or heavy tails {figures}.", *values)
    if _is_only_outliers(sums):
        outliers = counted(sums.extremes.outliers, "outlier")
        size = f"Apart from {outliers} (see influence), the residuals look close to normal."
        return Finding(_NAME, "note", size, *values)
    below, above = (percent(count / shape.rows) for count in sums.beyond.tolist())
    size = (
        f"The residuals {_described(shape)} {figures}. A textbook 95% range has {below} of rows "
        f"below it and {above} above, where 2.5% belong on each side."
    )
    if result == "note":
        return Finding(_NAME, result, size, *values)
    return Finding(_NAME, result, size, *values, _advice(fit, sums), looks_like="a long tail")


def _is_only_outliers(sums: Diagnostics) -> bool:
    if not 0 < sums.extremes.outliers <= _FEW_OUTLIERS:
        return False
    rest = _Shape.of(sums.inlier_moments)
    return rest is None or rest.p_value >= ALPHA or not rest.is_large(0.5)


def _described(shape: _Shape) -> str:
    if shape.tails < 0 and shape.skew**2 < shape.tails**2 / 4:
        return "have light tails"
    if shape.tails > 3 * shape.skew**2:
        return "have heavy tails"
    return f"are skewed {'upward' if shape.skew > 0 else 'downward'}"


def _advice(fit: Fit, sums: Diagnostics) -> tuple[Advice, ...]:
    ranges = Advice("Keep to the calibrated ranges that predictions have by default.")
    median = remedies.median_fit(fit, "Fit the median, which long tails do not pull", (ranges,))
    if not is_skewed_upward(sums):
        return median
    return log_response(fit, sums, "Take logs, to lessen the skew", normality, median)
