"""The progress bar and Ctrl-C, on a pseudo-terminal."""

import os
import re
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest

import plainfit
from plainfit.cli import main
from plainfit.data import base
from plainfit.data.passes import progress

pytestmark = pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")

ROWS, BLOCK = 20_000, 500
HIDE_CURSOR, SHOW_CURSOR, ERASE_LINE = "\x1b[?25l", "\x1b[?25h", "\x1b[2K"


@pytest.fixture(autouse=True)
def long_work(monkeypatch, tmp_path):
    """Every pass has many blocks, and counts as long."""
    monkeypatch.setattr(progress, "PATIENCE_SECONDS", 0.0)
    monkeypatch.setattr(base, "block_rows", lambda _: BLOCK)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "100")
    monkeypatch.chdir(tmp_path)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.fixture(scope="module")
def table():
    return pl.DataFrame(np.random.default_rng(0).normal(size=(ROWS, 2)), schema=["x", "y"])


@contextmanager
def terminal():
    """Makes standard error a terminal. Afterwards the list holds what was shown on it."""
    screen, device = os.openpty()

    def read():
        shown = b""
        with suppress(OSError):  # how Linux says that the other end has closed
            while more := os.read(screen, 65_536):
                shown += more
        return shown.decode()

    shown = []
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(read)
        with open(device, "w", encoding="utf-8") as errors, pytest.MonkeyPatch.context() as patch:
            patch.setattr(sys, "stderr", errors)
            yield shown
        shown.append(reading.result())
    os.close(screen)


def is_cleared(shown):
    return shown.count(HIDE_CURSOR) == shown.count(SHOW_CURSOR) and shown.endswith(ERASE_LINE)


def ctrl_c(*_):
    signal.raise_signal(signal.SIGINT)


@pytest.mark.parametrize("on_dask", [False, True])
def test_a_terminal_shows_the_rate_and_is_left_clear(table, on_dask, capsys):
    data = dd.from_pandas(table.to_pandas(), npartitions=4) if on_dask else table
    with terminal() as shown:
        plainfit.fit("y ~ x", data)
    assert re.search(r"[\d,]+ rows, [\d,]+ rows/s", shown[0])
    assert is_cleared(shown[0])
    assert capsys.readouterr().out == ""


def test_a_notebook_shows_the_rate_and_a_pipe_nothing(table, capsys, monkeypatch):
    plainfit.fit("y ~ x", table)
    assert capsys.readouterr() == ("", "")
    monkeypatch.setitem(sys.modules, "ipykernel", None)
    plainfit.fit("y ~ x", table)
    assert "rows/s" in capsys.readouterr().err


def test_short_work_shows_nothing(table, monkeypatch):
    monkeypatch.setattr(progress, "PATIENCE_SECONDS", 3_600.0)
    with terminal() as shown:
        plainfit.fit("y ~ x", table)
    assert shown == [""]


def test_ctrl_c_stops_the_reading_and_clears_the_bar(table, monkeypatch):
    from plainfit.linalg import kernel

    blocks, moments, advance = [], kernel.cross_products, progress.Progress.advance
    monkeypatch.setenv("PLAINFIT_THREADS", "2")
    monkeypatch.setattr(kernel, "cross_products", lambda piece: blocks.append(1) or moments(piece))
    monkeypatch.setattr(progress.Progress, "advance", lambda *given: ctrl_c(advance(*given)))
    with terminal() as shown, pytest.raises(KeyboardInterrupt):
        plainfit.fit("y ~ x", table)
    assert 0 < len(blocks) < ROWS / BLOCK / 4
    assert is_cleared(shown[0])


@pytest.mark.parametrize(
    "arguments",
    [
        ["fit", "a.csv", "y ~ x", "--save", "out.json"],
        ["fit", "a.csv", "y ~ x", "--report", "out.html"],
        ["predict", "model.json", "a.csv", "--out", "out.csv"],
        ["predict", "model.json", "a.csv", "--out", "out.parquet"],
    ],
    ids=lambda arguments: arguments[-1],
)
def test_ctrl_c_while_writing_keeps_the_old_file(table, arguments, tmp_path, monkeypatch):
    table[:50].write_csv("a.csv")
    plainfit.fit("y ~ x", "a.csv").save("model.json")
    # A model or a report replaces no other kind of file, but does replace an empty one.
    old = "old" if arguments[0] == "predict" else ""
    (tmp_path / arguments[-1]).write_text(old)
    monkeypatch.setattr(os, "fsync", ctrl_c)
    with pytest.raises(SystemExit, match="130"):
        main(arguments)
    assert set(os.listdir()) == {"a.csv", "model.json", arguments[-1]}
    assert (tmp_path / arguments[-1]).read_text() == old


def test_ctrl_c_in_write_rows_leaves_no_folder(table, monkeypatch):
    model, write = plainfit.fit("y ~ x", table), pl.DataFrame.write_parquet
    monkeypatch.setattr(pl.DataFrame, "write_parquet", lambda *given: ctrl_c(write(*given)))
    with pytest.raises(KeyboardInterrupt):
        model.write_rows("rows")
    assert os.listdir() == []
