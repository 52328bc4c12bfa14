"""What a check returns, and the wording that the checks share."""

from dataclasses import dataclass
from math import nan
from typing import Literal, TypeAlias

from plainfit.fitting.record import Fit

Verdict: TypeAlias = Literal["ok", "note", "problem"]

# With fewer residual degrees of freedom than this, a passed test would mean nothing.
_FEWEST_DEGREES = 5


@dataclass(frozen=True)
class Advice:
    words: str
    """A sentence. With an option it has no full stop, since the option follows."""
    option: str | None = None
    """The argument of `fit` to change: 'formula', 'where', 'std_errors', ..."""
    value: str | float = ""
    std_errors: str | None = None
    """The kind of standard errors to change to as well, where the model's own would clash."""


@dataclass(frozen=True)
class Finding:
    check: str
    verdict: Verdict
    size: str
    """What was found and how much it matters, in sentences."""
    test: str = ""
    """What `statistic` is."""
    statistic: float = nan
    p_value: float = nan
    advice: tuple[Advice, ...] = ()
    terms: tuple[str, ...] = ()
    """The predictors that it points to."""
    rows: tuple[int, ...] = ()
    """The input rows that it points to, from 1."""
    made: bool = True


def unchecked(
    check: str, reason: str, test: str = "", statistic: float = nan, p_value: float = nan
) -> Finding:
    return Finding(check, "note", f"Not checked: {reason}.", test, statistic, p_value, made=False)


def obstacle(fit: Fit) -> str | None:
    """Why the residuals cannot be judged, if they cannot."""
    if fit.df_residual and not fit.solution.sse:
        return "the fit is exact, so there are no residuals"
    if fit.df_residual < _FEWEST_DEGREES:
        return f"it takes {_FEWEST_DEGREES} more rows than coefficients"
    return None


def verdict(evident: bool, large: bool) -> Verdict:
    if not evident:
        return "ok"
    return "problem" if large else "note"


def percent(share: float) -> str:
    """Two digits, and never a false 100%."""
    if 0.995 <= share < 1:
        return "over 99%"
    return f"{float(f'{100 * share:.2g}'):g}%"


def multiple(ratio: float) -> str:
    """'1.03', '1.7', '1,200'."""
    return f"{ratio:,.{2 if ratio < 1.095 else 1 if ratio < 9.95 else 0}f}"
