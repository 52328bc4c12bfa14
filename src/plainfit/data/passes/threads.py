"""Run a function over a table's blocks on this machine's threads."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain, islice
from typing import TypeVar

import numpy as np

from plainfit.blocks import Block
from plainfit.data.base import Table, loader_of
from plainfit.data.passes.blas import blas_for, one_blas_thread
from plainfit.data.passes.loop import Collect, Pass, merged, pieces
from plainfit.data.passes.progress import Progress
from plainfit.errors import PlainfitError

T = TypeVar("T")
R = TypeVar("R")

# Below this, starting threads costs more than it saves.
SMALL_CELLS = 600_000
_MOST_THREADS = 16


def thread_count() -> int:
    if setting := os.environ.get("PLAINFIT_THREADS"):
        if not (setting.isdecimal() and int(setting)):
            raise PlainfitError(
                f"PLAINFIT_THREADS is {setting!r}. Set it to 1 or more, or unset it."
            )
        return int(setting)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_THREADS)


@dataclass(frozen=True)
class ThreadRunner:
    """The whole table is its one part."""

    ordered: bool

    def run(self, table: Table, pass_: Pass[T]) -> T:
        with closing(_mapped(table, pass_, self.ordered)) as results:
            return merged(results, pass_.merge)

    def by_part(
        self, table: Table, function: Callable[[Block], T], collect: Collect[T, R]
    ) -> list[R]:
        with closing(_mapped(table, function, self.ordered)) as results:
            return [collect(0, results)]

    def stream(self, table: Table, function: Callable[[Block], T]) -> Iterator[T]:
        return _mapped(table, function, self.ordered)


def _mapped(
    table: Table, function: Callable[[Block], T], ordered: bool
) -> Generator[T, None, None]:
    """The function's result for each block, in order, with only a few blocks read ahead."""
    loaders = in_order(table.blocks()) if ordered else table.blocks()
    first = list(islice(loaders, 2))
    if len(first) == 1:
        block = first[0]()
        cells = block.rows * len(block.columns)
        if cells <= SMALL_CELLS:
            with blas_for(cells):
                result = function(block)
            yield result
            return
        first = [loader_of(part) for part in pieces(block, -(-block.rows // thread_count()))]
    with Progress(table.rows) as progress:
        for rows, result in _in_parallel(chain(first, loaders), function):
            progress.advance(rows)
            yield result


def in_order(loaders: Iterator[Callable[[], Block]]) -> Iterator[Callable[[], Block]]:
    def placed(load: Callable[[], Block], start: Future[int], end: Future[int]) -> Block:
        try:
            block = replace(load(), start=start.result())
        except BaseException as failure:
            end.set_exception(failure)
            raise
        end.set_result(start.result() + block.rows)
        return block

    end: Future[int] = Future()
    end.set_result(0)
    for load in loaders:
        start, end = end, Future()
        yield partial(placed, load, start, end)


def _in_parallel(
    loaders: Iterator[Callable[[], Block]], function: Callable[[Block], T]
) -> Iterator[tuple[int, T]]:
    threads = thread_count()
    _keep_freed_memory()
    running: deque[Future[tuple[int, T]]] = deque()
    # A pool for each pass: a kept one would hang in a forked child.
    with ThreadPoolExecutor(threads, "plainfit") as pool:
        try:
            for load in loaders:
                running.append(pool.submit(_applied, function, load))
                if len(running) > 2 * threads:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            # From the last, since a block may be waiting for the one before it.
            for future in reversed(running):
                if not future.cancel():
                    break


@cache
def _keep_freed_memory() -> None:
    """Once glibc has freed one large array, it reuses smaller ones instead of mapping new pages.

    Otherwise each block's temporaries are faulted in afresh, which costs a fifth of a pass.
    """
    np.empty(32_000_000, dtype=np.uint8)


def _applied(function: Callable[[Block], T], load: Callable[[], Block]) -> tuple[int, T]:
    block = load()
    # Held here, not for the pass: a traceback can keep an abandoned pass alive for long.
    with one_blas_thread():
        return block.rows, function(block)
