"""Jobs, and the race that runs one: every contender in turn, round after round."""

import gc
import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field

# A peer that has used this much time is not run again.
PEER_SECONDS = 2.5
# A library's idle threads spin for a moment after its call, and would slow the next contender.
SETTLE_SECONDS = 0.05


class Unavailable(Exception):
    """A peer that is not installed."""


class Failed(Exception):
    """Another process ended in an error."""


@dataclass(frozen=True)
class Measurement:
    seconds: float
    megabytes: float | None
    """Peak memory: all of a process's, or what a call adds to it."""
    answer: Mapping[str, float]


@dataclass(frozen=True)
class Contender:
    name: str
    ready: Callable[[], AbstractContextManager[Callable[[], Measurement]]]
    """Does the untimed preparation, and gives the function that makes one measurement."""
    slow: bool = False
    """Left out by --fastest."""


@dataclass(frozen=True)
class Target:
    """Each of plainfit's contenders is to be `ratio` times as fast as the fastest of `peers`."""

    ratio: float
    label: str
    peers: Sequence[str]


@dataclass(frozen=True)
class Entries:
    ours: Sequence[Contender]
    peers: Sequence[Contender]


@dataclass(frozen=True)
class Job:
    name: str
    description: str
    entries: Callable[[float], Entries]
    """Makes the data and the contenders, given the scale."""
    targets: Sequence[Target] = ()
    most_megabytes: float | None = None
    tolerance: float = 1e-6
    """On the relative difference from the first contender, over the keys that both answers have."""


@dataclass
class Outcome:
    job: Job
    ours: Sequence[str]
    runs: dict[str, list[Measurement]] = field(default_factory=dict)
    absent: dict[str, str] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)

    def seconds(self, name):
        return min(run.seconds for run in self.runs[name])

    def megabytes(self, name):
        # The most of any run, since later ones reuse memory that the allocator has kept.
        return max((r.megabytes for r in self.runs[name] if r.megabytes is not None), default=None)

    def difference(self, name):
        """Infinite where the answers have no key in common, or one is NaN and the other is not."""
        expected = next(iter(self.runs.values()))[0].answer
        gaps = [
            _relative_gap(value, expected[key])
            for run in self.runs[name]
            for key, value in run.answer.items()
            if key in expected
        ]
        return max(gaps, default=math.inf)

    def fastest(self, target):
        return min((p for p in target.peers if p in self.runs), key=self.seconds, default=None)

    def faults(self):
        differing = [name for name in self.runs if self.difference(name) > self.job.tolerance]
        return [
            *(f"{name} FAILED: {reason}" for name, reason in self.failed.items()),
            *(f"{name} DISAGREES with {next(iter(self.runs))}" for name in differing),
        ]


def run(job, scale, rounds, only_fastest):
    entries = job.entries(scale)
    named = {name for target in job.targets for name in target.peers}
    if unknown := named - {peer.name for peer in entries.peers}:
        raise LookupError(f"the targets of {job.name} name peers that it lacks: {unknown}")
    peers = [peer for peer in entries.peers if not (only_fastest and peer.slow)]
    outcome = Outcome(job, [contender.name for contender in entries.ours])
    with ExitStack() as stack:
        measures = _prepare([*entries.ours, *peers], stack, outcome)
        for _ in range(rounds):
            for name, measure in measures.items():
                _take_turn(name, measure, outcome)
    return outcome


def _prepare(contenders, stack, outcome):
    measures = {}
    for contender in contenders:
        try:
            measures[contender.name] = stack.enter_context(contender.ready())
        except (Unavailable, ModuleNotFoundError) as reason:
            outcome.absent[contender.name] = str(reason)
        except Failed as reason:
            outcome.failed[contender.name] = str(reason)
    return measures


def _take_turn(name, measure, outcome):
    spent = sum(run.seconds for run in outcome.runs.get(name, []))
    if name in outcome.failed or (name not in outcome.ours and spent > PEER_SECONDS):
        return
    gc.collect()
    time.sleep(SETTLE_SECONDS)
    try:
        measurement = measure()
    except Failed as reason:
        outcome.failed[name] = str(reason)
    else:
        outcome.runs.setdefault(name, []).append(measurement)


def _relative_gap(a, b):
    a, b = (math.nan if value is None else value for value in (a, b))
    if a == b or (math.isnan(a) and math.isnan(b)):
        return 0.0
    return abs(a - b) / max(abs(a), abs(b)) if math.isfinite(a - b) else math.inf
