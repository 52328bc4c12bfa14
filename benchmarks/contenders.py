"""The three ways to time something: a call in this process, a call in R, and a whole process."""

import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from benchmarks import THREADS
from benchmarks.data import cache_folder
from benchmarks.race import Contender, Failed, Measurement, Unavailable

HERE = Path(__file__).parent


def call(name, work, answer, *, calls=1, slow=False):
    """Time `work()`, the mean of `calls` calls. `answer(result)` gives a mapping, untimed."""
    return prepared_call(name, lambda: work, answer, calls=calls, slow=slow)


def prepared_call(name, prepare, answer, *, calls=1, slow=False):
    """The same, where `prepare()` makes the imports and inputs, untimed, and returns `work`."""

    @contextmanager
    def ready():
        work = prepare()
        if not slow:
            work()  # A first call pays for imports.

        def measure():
            added = _watch_memory(os.getpid())
            start = time.perf_counter()
            for _ in range(calls):
                result = work()
            seconds = (time.perf_counter() - start) / calls
            return Measurement(seconds, added(), answer(result))

        yield measure

    return Contender(name, ready, slow)


def r_call(name, packages, frame, work, answer, *, setup="", calls=1, slow=False):
    """Time R code in a session that holds the Polars `frame` as the data frame `d`.

    `work` is an expression, and `answer` turns its value, `result`, into a named vector.
    """

    @contextmanager
    def ready():
        command = [*rscript(*packages), str(HERE / "session.R")]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, **pipes) as session:
            _ask(session, r_preamble(packages))
            _send(session, frame)
            _ask(session, setup)
            _ask(session, f"work <- function() {{ {work} }}")

            def measure():
                _ask(session, "result <- NULL; gc()")
                added = _watch_memory(session.pid)
                seconds = _ask(session, f"timed(work, {calls})", wanted=True)
                megabytes = added()
                return Measurement(seconds, megabytes, _ask(session, f"as.list({answer})", True))

            yield measure

    return Contender(name, ready, slow)


def process(name, command, path, answer, *, warm_up, needs=(), slow=False):
    """Time the whole process `command(path)`. `answer` is given the JSON that it prints.

    An untimed run on the small file `warm_up` compiles the bytecode. `needs` names Python packages.
    """

    @contextmanager
    def ready():
        for package in needs:
            if not importlib.util.find_spec(package):
                raise Unavailable(f"{package} is not installed")
        _launch(command(warm_up))

        def measure():
            run = _launch(command(path))
            return Measurement(run["seconds"], run["megabytes"], answer(json.loads(run["output"])))

        yield measure

    return Contender(name, ready, slow)


def rscript(*packages):
    """The start of a command that runs R, if R and these packages are installed."""
    if not shutil.which("Rscript"):
        raise Unavailable("Rscript is not on PATH")
    for package in ("jsonlite", *packages):
        if package not in _r_packages():
            raise Unavailable(f"R's {package} is not installed")
    return ["Rscript"]


def r_preamble(packages):
    lines = [f"suppressMessages(library({package}))" for package in packages]
    return "; ".join(lines + [f"setFixest_nthreads({THREADS})"] * ("fixest" in packages))


@cache
def _r_packages():
    command = ["Rscript", "-e", "cat(.packages(all.available = TRUE))"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()


def _ask(session, code, wanted=False):
    print(json.dumps({"code": code, "wanted": wanted}), file=session.stdin, flush=True)
    for line in session.stdout:
        if line.startswith("reply "):
            return json.loads(line.removeprefix("reply "))
    raise Failed(f"R stopped at: {code}")


def _send(session, frame):
    """Numbers travel as raw doubles, so that R has the same bits; text becomes a factor."""
    _ask(session, "d <- list()")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "column")
        for column in frame:
            values = f"readBin({json.dumps(str(path))}, 'double', {len(column)})"
            if not column.dtype.is_numeric():
                column = column.cast(str)
                labels = ", ".join(map(json.dumps, column.unique().sort()))
                values = f"factor(as.integer({values}), labels = c({labels}))"
                column = column.rank("dense")
            column.cast(float).to_numpy().tofile(path)
            _ask(session, f"d[[{json.dumps(column.name)}]] <- {values}")
    _ask(session, "d <- list2DF(d)")


def _launch(command):
    environment = os.environ | {"PYTHONPYCACHEPREFIX": str(cache_folder() / "bytecode")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    launcher = [sys.executable, "-I", "-S", HERE / "launch.py", *command]
    done = subprocess.run(launcher, env=environment, capture_output=True, text=True)
    if done.returncode:
        print(done.stderr, file=sys.stderr)
        raise Failed(f"exit code {done.returncode}")
    return json.loads(done.stdout)


def _watch_memory(pid):
    """Returns a function that gives the most megabytes added since now. Linux alone can tell."""
    status = Path(f"/proc/{pid}/status")
    if not status.exists():
        return lambda: None

    def peak():
        return int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) * 1024 / 1e6

    status.with_name("clear_refs").write_text("5")  # Lowers the recorded peak to what is in use.
    before = peak()
    return lambda: max(peak() - before, 0)
