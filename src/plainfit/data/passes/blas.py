"""Hold BLAS to one thread while plainfit's own threads run.

The limit is process-wide, and overlapping limits would restore it wrongly. So the first user sets
it, and the last one out restores it.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any


class _Limit:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users = 0
        self.before: list[tuple[Any, int]] = []

    def restore(self) -> None:
        for library, threads in self.before:
            library.set_num_threads(threads)


_limit = _Limit()


@cache
def _libraries() -> list[Any]:
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    limit = _limit
    with limit.lock:
        if not limit.users:
            # The controller's own `limit` gathers a full report first, which shows in a small fit.
            limit.before = [(library, library.num_threads) for library in _libraries()]
            for library, _ in limit.before:
                library.set_num_threads(1)
        limit.users += 1
    try:
        yield
    finally:
        with limit.lock:
            limit.users -= 1
            if not limit.users:
                limit.restore()


def _forget_other_threads() -> None:
    """A forked child has none of the threads that held the lock or the limit."""
    global _limit
    inherited, _limit = _limit, _Limit()
    if inherited.users:
        inherited.restore()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)
