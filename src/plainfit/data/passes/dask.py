"""Run a function over a table's parts on Dask. Workers read the parts; only results travel."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from operator import itemgetter
from typing import Any, Generic, TypeAlias, TypeVar, cast
from uuid import uuid4
from weakref import WeakKeyDictionary

from plainfit.blocks import Block
from plainfit.data.base import Table
from plainfit.data.dask import PartitionedTable, import_dask, worded_failures
from plainfit.data.lagged import LaggedTable
from plainfit.data.passes.blas import one_blas_thread
from plainfit.data.passes.loop import Collect, Pass, merged
from plainfit.data.passes.progress import Progress
from plainfit.errors import PlainfitError

T = TypeVar("T")
R = TypeVar("R")
Delayed: TypeAlias = Any

_FAN_IN = 8
_CONNECT_SECONDS, _WORKER_SECONDS = 4, 20

# Finding the parts of a text file means reading it.
_parts: WeakKeyDictionary[Table, list[Delayed]] = WeakKeyDictionary()
# The rows in each part, which any whole pass finds out.
_counts: WeakKeyDictionary[Table, list[int]] = WeakKeyDictionary()


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """A client of the scheduler at this address, once it has a worker."""
    distributed = import_dask("distributed")
    advice = "Check the address that `dask scheduler` printed, such as tcp://HOST:8786."
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise PlainfitError(f"No Dask scheduler answers at {address}.\n{advice}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            raise PlainfitError(
                f"The Dask scheduler at {address} has no workers.\n"
                f"Start some with: dask worker {address}"
            ) from None
        yield client


@dataclass(frozen=True)
class DaskRunner:
    client: Any
    """None for whichever scheduler Dask itself would use."""
    ordered: bool

    def run(self, table: Table, pass_: Pass[T]) -> T:
        leaves = self._leaves(table, pass_, partial(_merged_part, pass_.merge))
        level, merge = [_task(itemgetter(1), leaf) for leaf in leaves], _shared(pass_.merge)
        while len(level) > 1:
            groups = (level[at : at + _FAN_IN] for at in range(0, len(level), _FAN_IN))
            level = [_task(_merged_group, merge, *group) for group in groups]
        with Progress(len(leaves)) as progress:
            (result,), _counts[table] = self._computed(level, leaves, progress)
        return cast(T, result)

    def by_part(
        self, table: Table, function: Callable[[Block], T], collect: Collect[T, R]
    ) -> list[R]:
        leaves = self._leaves(table, function, collect)
        with Progress(len(leaves)) as progress:
            results, _counts[table] = self._computed(leaves, leaves, progress)
        return [result for _, result in results]

    def stream(self, table: Table, function: Callable[[Block], T]) -> Iterator[T]:
        """In growing batches, since a caller may want only the first result."""
        leaves, start, size = self._leaves(table, function, _listed_part), 0, 1
        with Progress(len(leaves)) as progress:
            while batch := leaves[start : start + size]:
                for _, results in self._computed(batch, batch, progress)[0]:
                    yield from results
                start, size = start + size, min(4 * size, 64)

    def _leaves(
        self, table: Table, function: Callable[[Block], T], collect: Collect[T, R]
    ) -> list[Delayed]:
        """For each part, a task that gives its row count and its result."""
        if isinstance(table, LaggedTable):
            supplied = partial(table.held.before, function)
            return replace(self, ordered=True)._leaves(table.plain.table, supplied, collect)
        if table not in _parts:
            if isinstance(table, PartitionedTable):
                _parts[table] = table.delayed_parts()
            else:
                parts = table.parts()
                _parts[table] = [_shared(parts)] * len(parts)
        starts: Sequence[int | None] = [None] * len(_parts[table])
        if self.ordered:
            if table not in _counts:
                replace(self, ordered=False).by_part(table, bool, _listed_part)
            starts = [0, *accumulate(_counts[table])]
        work, numbered = _shared((function, collect)), enumerate(_parts[table])
        return [_task(_on_part, work, part, at, starts[at]) for at, part in numbered]

    def _computed(
        self, wanted: Sequence[Delayed], leaves: Sequence[Delayed], progress: Progress
    ) -> tuple[list[Any], list[int]]:
        """With the rows that each leaf read."""
        client = self.client or _default_client()
        counts = [_task(itemgetter(0), leaf) for leaf in leaves]
        with worded_failures(client):
            if client is None:
                results = _computed_here([*wanted, *counts], leaves, progress)
            else:
                results = _computed_there(client, wanted, counts, progress)
        return results[: len(wanted)], results[len(wanted) :]


def _computed_there(
    client: Any, wanted: Sequence[Delayed], counts: Sequence[Delayed], progress: Progress
) -> list[Any]:
    as_completed = import_dask("distributed").as_completed
    futures = client.compute([*wanted, *counts])
    try:
        for count in as_completed(futures[len(wanted) :], loop=client.loop):
            progress.advance(count.result(), 1)
        return list(client.gather(futures))
    finally:
        for future in futures:
            future.release()


def _default_client() -> Any:
    default_client = import_dask("distributed").default_client
    try:
        return default_client()
    except ValueError:
        return None


def _computed_here(
    wanted: Sequence[Delayed], leaves: Sequence[Delayed], progress: Progress
) -> list[Any]:
    from dask.base import compute
    from dask.callbacks import Callback

    keys = {leaf.key for leaf in leaves}

    def finished(key: object, result: Any, *_: object) -> None:
        if key in keys:
            progress.advance(result[0], 1)

    callback: Any = Callback
    with callback(posttask=finished):
        return list(compute(*wanted))  # type: ignore[no-untyped-call]


class _Opaque(Generic[T]):
    """Keeps Dask from searching a value for tasks, or taking it for one."""

    def __init__(self, value: T) -> None:
        self.value = value


def _shared(value: object) -> Delayed:
    """A value that is sent once, however many tasks use it."""
    return import_dask().delayed(_Opaque(value), name=f"plainfit-{uuid4().hex}", traverse=False)


def _task(function: Callable[..., Any], *arguments: Delayed) -> Delayed:
    return import_dask().delayed(function, pure=False)(*arguments)


def _on_part(
    work: _Opaque[tuple[Callable[[Block], T], Collect[T, R]]],
    held: Table | _Opaque[list[Table]],
    at: int,
    start: int | None,
) -> tuple[int, R]:
    function, collect = work.value
    part, rows = held.value[at] if isinstance(held, _Opaque) else held, 0

    def results() -> Iterator[T]:
        nonlocal rows
        for load in part.blocks():
            block = load() if start is None else replace(load(), start=start + rows)
            rows += block.rows
            yield function(block)

    with one_blas_thread():
        result = collect(at, results())
    return rows, result


def _merged_part(merge: Callable[[T, T], T], _: int, results: Iterator[T]) -> T:
    return merged(results, merge)


def _listed_part(_: int, results: Iterator[T]) -> list[T]:
    return list(results)


def _merged_group(merge: _Opaque[Callable[[T, T], T]], *results: T) -> T:
    return merged(results, merge.value)
