"""A pass that tells each block where it starts. Each table's column holds its rows' places."""

import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain
from operator import add

import dask
import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest

from plainfit.blocks import Block
from plainfit.data import as_source, base
from plainfit.data.formats import delimited, files
from plainfit.data.passes.dataset import Dataset
from plainfit.data.passes.loop import Pass
from plainfit.data.passes.threads import ThreadRunner

ROWS = 3_000
FRAME = pl.DataFrame({"place": np.arange(ROWS), "word": ["a", "b,\nc", "longer"] * (ROWS // 3)})
PARTS = [FRAME[:700], FRAME[700:701], FRAME[701:701], FRAME[701:]]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(base, "block_rows", lambda columns: 256)
    monkeypatch.setattr(files, "SMALL_BYTES", 0)
    monkeypatch.setattr(delimited, "PIECE_BYTES", 2_000)
    monkeypatch.setenv("PLAINFIT_THREADS", "3")


def written(folder, suffix, parts):
    paths = [folder / f"{at}.{suffix}" for at in range(len(parts))]
    for part, path in zip(parts, paths, strict=True):
        getattr(part, f"write_{suffix}")(path)
    return paths


def dask_frame():
    return dd.from_delayed([dask.delayed(part.to_pandas)() for part in PARTS])


SOURCES = {
    "polars": lambda _: FRAME,
    "pandas": lambda _: FRAME.to_pandas(),
    "lazy": lambda _: FRAME.lazy(),
    "csv": lambda folder: written(folder, "csv", [FRAME]),
    "several csv": lambda folder: written(folder, "csv", PARTS),
    "several parquet": lambda folder: written(folder, "parquet", PARTS),
    "dask": lambda _: dask_frame(),
}


def opened(data):
    return Dataset.open(as_source(data), base.Request(("place",)))


def places(block):
    """Each row's place as the pass has it, and as it is."""
    return list(enumerate(block.columns["place"].tolist(), block.start))


def assert_placed(pairs):
    assert pairs == [(place, place) for place in range(ROWS)]


@pytest.mark.parametrize("source", SOURCES)
def test_starts_are_right(source, tmp_path):
    data = replace(opened(SOURCES[source](tmp_path)), ordered=True)
    blocks = list(data.stream(places))
    assert len(blocks) > 3
    assert_placed(list(chain(*blocks)))
    assert_placed(data.run(Pass(places, add, 100)))
    assert_placed(list(chain(*data.by_part(places, lambda _, results: list(chain(*results))))))


# While one thread computes, Dask hides the global callbacks from the others, as the second does.
@pytest.mark.parametrize("get", [dask.get, partial(dask.get, callbacks=[])], ids=["usual", "busy"])
def test_starts_on_dask_come_from_an_earlier_pass(get):
    data = opened(dask_frame())
    with dask.config.set(scheduler=get):
        assert data.run(Pass(lambda block: block.rows, add, ROWS)) == ROWS
        assert_placed(replace(data, ordered=True).run(Pass(places, add, ROWS)))


def test_starts_on_dask_are_right_while_other_threads_use_dask():
    def placed(data):
        return replace(data, ordered=True).run(Pass(places, add, ROWS))

    with ThreadPoolExecutor(4) as pool:
        for pairs in list(pool.map(placed, [opened(dask_frame()) for _ in range(16)])):
            assert_placed(pairs)


class Loaders:
    """A table of blocks of 10 rows, of which the earlier ones load more slowly."""

    rows = None

    def __init__(self, failing=None, ending=None):
        self.failing, self.ending = failing, ending

    def blocks(self):
        for at in range(30):
            if at == self.ending:
                raise ValueError(at)
            yield partial(self.load, at)

    def load(self, at):
        time.sleep(0.002 * (2 - at % 3))
        if at == self.failing:
            raise ValueError(at)
        return Block(10, {})


def in_time(work):
    """Its result or its error."""
    outcome = []

    def attempt():
        try:
            outcome.append(work())
        except ValueError as error:
            outcome.append(repr(error))

    thread = threading.Thread(target=attempt, daemon=True)
    thread.start()
    thread.join(20)
    assert outcome, "the pass hangs"
    return outcome[0]


def starts(table, refused=None):
    def start(block):
        if block.start == refused:
            raise ValueError(refused // 10)
        return block.start

    return ThreadRunner(ordered=True).stream(table, start)


def test_blocks_that_load_out_of_order_get_their_own_starts():
    assert in_time(lambda: list(starts(Loaders()))) == list(range(0, 300, 10))


@pytest.mark.parametrize("at", [0, 1, 13, 29])
def test_an_error_ends_the_pass(at):
    for results in (
        starts(Loaders(failing=at)),
        starts(Loaders(ending=at)),
        starts(Loaders(), 10 * at),
    ):
        assert in_time(partial(list, results)) == f"ValueError({at})"


def test_an_abandoned_stream_ends_and_leaves_no_thread():
    before, results = set(threading.enumerate()), starts(Loaders())
    assert in_time(lambda: (next(results), next(results), results.close())) == (0, 10, None)
    assert set(threading.enumerate()) <= before


# A thread may be paused between taking a block and marking it as begun. Here that is drawn out.
PAUSED = """
import os, threading, time, types
from concurrent.futures import Future, ThreadPoolExecutor
from plainfit.blocks import Block
from plainfit.data.passes.threads import ThreadRunner

begin, submitted, make = Future.set_running_or_notify_cancel, [], ThreadPoolExecutor.submit

def submit(*arguments):
    submitted.append(make(*arguments))
    return submitted[-1]

def paused(future):
    time.sleep(0.1)
    if future is submitted[1]:
        time.sleep(0.7)
    return begin(future)

def start(block):
    time.sleep(0.2)

Future.set_running_or_notify_cancel, ThreadPoolExecutor.submit = paused, submit
table = types.SimpleNamespace(rows=None, blocks=lambda: iter([lambda: Block(10, {})] * 30))
results = ThreadRunner(ordered=True).stream(table, start)
thread = threading.Thread(target=lambda: (next(results), results.close()))
thread.start()
thread.join(3)
os._exit(thread.is_alive())
"""


def test_an_abandoned_stream_ends_although_a_thread_is_paused():
    """In a process of its own, since a pool that hangs would keep this one from ending."""
    ended = subprocess.run([sys.executable, "-c", PAUSED], capture_output=True, timeout=60)
    assert (ended.returncode, ended.stderr) == (0, b""), "the pass hangs"
