"""Sources whose rows Dask's workers read: a Dask DataFrame, or files with a client."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from plainfit.blocks import Block, ColumnType
from plainfit.errors import PlainfitError
from plainfit.sources.base import MissingColumn, Request, Source, Table, settled
from plainfit.sources.frames import frame_grid
from plainfit.sources.source import FileSource, GridSource

_NAME = "the Dask frame"


def import_dask() -> Any:
    try:
        import dask
        import distributed  # noqa: F401
    except ModuleNotFoundError:
        raise PlainfitError(
            "Dask is not installed.\nAdd it with: pip install 'dask[dataframe,distributed]'"
        ) from None
    return dask


def is_dask_frame(data: Any) -> bool:
    return hasattr(type(data), "__dask_graph__") and hasattr(data, "columns")


def with_client(source: Source, client: Any) -> Source:
    if not (hasattr(client, "compute") and hasattr(client, "gather")):
        raise PlainfitError(
            f"client must be a Dask client, not a {type(client).__name__}.\n"
            'Make one with dask.distributed.Client("tcp://...").'
        )
    if isinstance(source, DaskFrameSource):
        return DaskFrameSource(source.frame, client)
    if not isinstance(source, FileSource):
        raise PlainfitError(
            f"A client's workers read files or a Dask DataFrame, and {source.name} is in this "
            "process's memory.\nLeave out client: that is faster than sending the rows."
        )
    return _OnCluster(source, client)


class _OnCluster(Source):
    on_dask = True

    def __init__(self, source: Source, client: Any) -> None:
        self.name, self.client, self._source = source.name, client, source

    def open(self, request: Request) -> Table:
        return self._source.open(request)


class DaskFrameSource(Source):
    """The first partition with rows settles the columns' kinds, which the others are held to."""

    name, on_dask = _NAME, True

    def __init__(self, frame: Any, client: Any = None) -> None:
        self.frame, self.client = frame.copy(), client

    def open(self, request: Request) -> Table:
        dask, frame = import_dask(), self.frame
        header = tuple(map(str, frame.columns))
        if not request.everything:
            wanted = {name.strip().casefold() for name in request.names}
            chosen = [name for name in frame.columns if str(name).strip().casefold() in wanted]
            # With no column at all, a partition would not know its length.
            frame = frame[chosen or list(frame.columns[:1])]
        partitions = frame.to_delayed()
        compute = partial(dask.compute, scheduler=self.client)
        for at, partition in enumerate(partitions):
            (look,) = compute(dask.delayed(partial(_look, request=request))(partition, at=at))
            if isinstance(look, MissingColumn):
                raise MissingColumn(look.name, header)
            types, sample = look
            if sample.rows:
                break
        for name in frame.columns:
            # Each partition of such a column declares only the levels that it holds.
            if frame[name].dtype == "category" and not frame[name].cat.known and name in types:
                types[name] = replace(types[name], levels=None)
        return PartitionedTable(partitions, types, header, sample, request, compute)


class PartitionedTable(Table):
    rows = None

    def __init__(
        self,
        partitions: list[Any],
        types: dict[str, ColumnType],
        header: tuple[str, ...],
        sample: Block,
        request: Request,
        compute: Callable[[Any], tuple[Any]],
    ) -> None:
        self.types, self.header = types, header
        self._partitions, self._sample, self._compute = partitions, sample, compute
        self._request = replace(request, types=types)

    def sample(self) -> Block:
        return self._sample

    def delayed_parts(self) -> list[Any]:
        """A task for each partition, which gives it as a Table."""
        task = import_dask().delayed(partial(_opened, request=self._request), pure=False)
        return [task(partition, at=at) for at, partition in enumerate(self._partitions)]

    def blocks(self) -> Iterator[Callable[[], Block]]:
        for at, partition in enumerate(self._partitions):
            yield from _opened(self._compute(partition)[0], self._request, at).blocks()


def _opened(partition: Any, request: Request, at: int) -> Table:
    grid = frame_grid(partition)
    grid.name = f"partition {at} of {_NAME}"
    return _Settled(GridSource(grid, find_totals=False).open(request))


class _Settled(Table):
    """A partition, read through so that its own later rows cannot revise the whole table."""

    def __init__(self, table: Table) -> None:
        self._blocks = settled(table, self._read)

    def _read(self, table: Table) -> list[Block]:
        self.types, self.rows, self._sample = table.types, table.rows, table.sample()
        return [load() for load in table.blocks()]

    def sample(self) -> Block:
        return self._sample

    def blocks(self) -> Iterator[Callable[[], Block]]:
        return (partial(self._blocks.__getitem__, at) for at in range(len(self._blocks)))


def _look(
    partition: Any, request: Request, at: int
) -> tuple[dict[str, ColumnType], Block] | MissingColumn:
    try:
        table = _opened(partition, request, at)
    except MissingColumn as absent:
        return absent
    return dict(table.types), table.sample()
