"""What a check returns, and the wording that the checks share."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import nan
from typing import Literal, TypeAlias

from plainfit.errors import listed
from plainfit.fitting.fit import Fit

Verdict: TypeAlias = Literal["ok", "note", "problem"]

# With fewer residual degrees of freedom than this, a passed test would mean nothing.
_FEWEST_DEGREES = 5


@dataclass(frozen=True)
class Advice:
    words: str
    """A sentence. With an option it has no full stop, since the option follows."""
    option: str | None = None
    """The argument of `fit` to change, such as 'formula' or 'where'; or `read`'s 'missing'."""
    value: str | float | tuple[str | float, ...] = ""
    also: tuple[tuple[str, str | None], ...] = ()
    """Other arguments to change with it. None leaves out one that would clash."""


@dataclass(frozen=True)
class Adjusted:
    """The p-value that a verdict rests on, where it is not the statistic's own."""

    p_value: float
    reason: str
    """What it allows for: '3 tests'."""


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
    adjusted: Adjusted | None = None
    looks_like: str = ""
    """What it found, if a few far rows could have caused that: 'a curve'."""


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


def bonferroni(p_value: float, tests: int, noun: str) -> Adjusted | None:
    return Adjusted(min(1.0, tests * p_value), f"{tests:,} {noun}") if tests > 1 else None


def named_rows(numbers: Sequence[int], count: int = 0) -> str:
    """'Row 3', or 'Rows 3, 8 and 40 more' if the count is 42."""
    rest = [f"{count - len(numbers):,} more"] if count > len(numbers) else []
    names = [*map(str, numbers), *rest]
    return f"Row{'s' * (len(names) > 1)} {listed(names)}"


def lowered(words: str) -> str:
    return words[:1].lower() + words[1:]


def percent(share: float) -> str:
    """Rougher than `formatting.percent`: two digits, and never a false 100%."""
    if 0.995 <= share < 1:
        return "over 99%"
    return f"{float(f'{100 * share:.2g}'):g}%"


def multiple(ratio: float) -> str:
    """'1.03', '1.7', '1,200'."""
    return f"{ratio:,.{2 if ratio < 1.095 else 1 if ratio < 9.95 else 0}f}"
