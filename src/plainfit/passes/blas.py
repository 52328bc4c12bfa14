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
        self.limiter: Any = None


_limit = _Limit()


@cache
def _controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    limit = _limit
    with limit.lock:
        if not limit.users:
            limit.limiter = _controller().limit(limits=1)
        limit.users += 1
    try:
        yield
    finally:
        with limit.lock:
            limit.users -= 1
            if not limit.users:
                limit.limiter.restore_original_limits()


def _forget_other_threads() -> None:
    """A forked child has none of the threads that held the lock or the limit."""
    global _limit
    inherited, _limit = _limit, _Limit()
    if inherited.users:
        inherited.limiter.restore_original_limits()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)
