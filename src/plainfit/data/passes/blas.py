"""Hold BLAS to one thread while plainfit's own threads run.

The limit is process-wide, and overlapping limits would restore it wrongly. So the first user sets
it, and the last one out restores it.
"""

import os
import threading
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from math import inf
from typing import Any

# Within either of these, BLAS keeps to one thread by itself.
_TINY_CELLS, _FEW_COLUMNS = 20_000, 16


class _Limit:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users = 0
        self.before: list[tuple[Any, int]] = []


_limit = _Limit()


@cache
def _libraries() -> list[Any]:
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _set(settings: list[tuple[Any, int]]) -> None:
    from threadpoolctl import OpenBLASController

    for library, threads in settings:
        library.set_num_threads(threads)
    # Otherwise threadpoolctl ignores every other thread, such as the one that will restore it.
    OpenBLASController.clear_controlling_thread()


class one_blas_thread:
    def __enter__(self) -> None:
        self._limit = limit = _limit
        with limit.lock:
            if not limit.users:
                # The controller's own `limit` gathers a full report, which shows in a small fit.
                limit.before = [(library, library.num_threads) for library in _libraries()]
                _set([(library, 1) for library, _ in limit.before])
            limit.users += 1

    def __exit__(self, *_: object) -> None:
        with self._limit.lock:
            self._limit.users -= 1
            if not self._limit.users:
                _set(self._limit.before)


def blas_for(cells: int, columns: float = inf) -> AbstractContextManager[None]:
    """For work on one block in this thread. Give its `columns` if that is only their products."""
    return nullcontext() if cells <= _TINY_CELLS or columns <= _FEW_COLUMNS else one_blas_thread()


def _forget_other_threads() -> None:
    """A forked child has none of the threads that held the lock or the limit."""
    global _limit
    inherited, _limit = _limit, _Limit()
    if inherited.users:
        _set(inherited.before)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)
