"""The count of rows that a fit used and left out, by reason."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import zip_longest

from plainfit.errors import PlainfitError, counted, listed
from plainfit.formula import Column, Lagged, Node, calls_in, error_at, lag_named, spell
from plainfit.formula.lags import periods_needed
from plainfit.notes import Note
from plainfit.summaries import merged_fields


@dataclass(frozen=True)
class Fault:
    """Rows whose value is neither usable nor missing."""

    count: int
    first: int


@dataclass(slots=True)
class Tally:
    rows: int
    used: int
    filtered: int = 0
    incomplete: int = 0
    weightless: int = 0
    missing: Mapping[str, int] = field(default_factory=dict)
    """By column. A row may count under several."""
    faults: Mapping[tuple[Node, str], Fault] = field(default_factory=dict)
    notes: tuple[Note, ...] = ()
    empty: int = 0
    """A file's empty rows, which have a number but are not among `rows`."""
    left_out_levels: tuple[frozenset[str], ...] = ()
    markers: frozenset[tuple[str, str]] = frozenset()
    """Labels such as NA that were taken as they stand, each after its column's name."""
    least_weight: float = 1.0
    log_weights: float = 0.0

    def merge(self, later: "Tally") -> "Tally":
        faults = dict(self.faults)
        for cause, fault in later.faults.items():
            earlier = faults.get(cause, Fault(0, self.rows + self.empty + fault.first))
            faults[cause] = Fault(earlier.count + fault.count, earlier.first)
        none = frozenset[str]()
        levels = zip_longest(self.left_out_levels, later.left_out_levels, fillvalue=none)
        return merged_fields(
            self,
            later,
            missing=Counter(self.missing) + Counter(later.missing),
            faults=faults,
            notes=tuple(dict.fromkeys(self.notes + later.notes)),
            left_out_levels=tuple(mine | theirs for mine, theirs in levels),
            markers=self.markers | later.markers,
            least_weight=min(self.least_weight, later.least_weight),
        )

    def reasons(self, where: str | None) -> list[str]:
        """A sentence for each reason that rows were left out."""
        sentences = []
        if self.filtered:
            sentences.append(f"Left out {counted(self.filtered, 'row')} not meeting: {where}.")
        if self.incomplete:
            sentences.append(f"Left out {counted(self.incomplete, 'row')} with {self._gaps()}.")
        if self.weightless:
            sentences.append(f"Left out {counted(self.weightless, 'row')} with a weight of zero.")
        return sentences

    def _gaps(self) -> str:
        worst_first = sorted(self.missing, key=lambda name: -self.missing[name])
        lags = [lag for name in worst_first if (lag := lag_named(name))]
        own = [name for name in worst_first if not lag_named(name)]
        if worst_first[1:]:
            own = [f"{name} ({self.missing[name]:,})" for name in own]
        causes = [f"a missing value in {listed(own)}"] if own else []
        if lags:
            # The longest of a run of lags accounts for them all.
            lags = lags[:1] if self.missing[lags[0].name] == self.incomplete else lags
            names, need = (
                listed([lag.name for lag in lags], most=3),
                "need" if lags[1:] else "needs",
            )
            causes.append(f"no value of {names}, which {need} {periods_needed(lags)}")
        return ", or ".join(causes)

    def refuse_if_unusable(self, source_name: str, where: str | None) -> None:
        for (node, problem), fault in self.faults.items():
            rows = f"{counted(fault.count, 'row')} of {source_name}"
            raise _fault_error(node, problem, f"{rows}; the first is row {fault.first + 1:,}")
        if not self.rows:
            raise PlainfitError(f"There are no rows in {source_name}, so there is nothing to fit.")
        if not self.used:
            advice = "Loosen where." if self.filtered == self.rows else ""
            if self.incomplete:
                advice = "Drop the emptiest column from the formula, or use fill(column, value)."
            if any(map(lag_named, self.missing)):
                advice = " ".join(
                    ["Check time, unit and the lags' lengths.", *map(str, self.notes)]
                )
            raise PlainfitError(
                f"No rows of {source_name} are left to fit. {' '.join(self.reasons(where))}\n"
                f"{advice or 'Give some rows a weight above zero.'}"
            )


def _fault_error(node: Node, problem: str, rows: str) -> PlainfitError:
    name = spell(node)
    if problem == "negative":
        message = f"The weights, {name}, are negative in {rows}."
        return error_at(node.place, message, f"Correct them, or use where: {name} >= 0")
    if isinstance(node, Column):
        advice = f"Correct them, or leave them out with where: abs({name}) < 1e300"
        fault = "undefined or infinite" if isinstance(node, Lagged) else "infinite"
        return error_at(node.place, f"{name} is {fault} in {rows}.", advice)
    advice = "Correct those rows, or leave them out with where."
    if conditions := dict.fromkeys(filter(None, (c.transform.domain(c) for c in calls_in(node)))):
        advice = f"Leave those rows out with where: {' and '.join(conditions)}"
    return error_at(node.place, f"{name} is undefined or infinite in {rows}.", advice)
