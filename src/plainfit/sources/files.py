"""Paths, globs and standard input, as files that can be read again and again."""

import glob
import gzip
import io
import os
import re
import shutil
import stat
import sys
import tempfile
import weakref
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import takewhile
from typing import IO, Any, TypeAlias, cast
from urllib.parse import unquote

from plainfit.errors import PlainfitError, suggestion
from plainfit.sources.labels import label_of

Partition: TypeAlias = dict[str, str | None]

# Input of up to this size is held in memory, so that a fit outlives changes to the file.
SMALL_BYTES = 16_000_000

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_SIGNATURES = {
    b"PAR1": "parquet",
    b"ARROW1": "arrow",
    b"PK\x03\x04": "workbook",
    b"\xd0\xcf\x11\xe0": "workbook",
    b'{"': "json",
}
_SUFFIXES = {
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".arrow", ".feather", ".ipc", ".arrows"), "arrow"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".ods"), "workbook"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "json"),
    **dict.fromkeys((".zip", ".bz2", ".xz", ".zst", ".7z", ".tar", ".tgz"), "archive"),
    ".dta": "stata",
    ".sav": "spss",
    ".zsav": "spss",
}


@dataclass(frozen=True, eq=False)
class File:
    name: str
    location: str | bytes
    """An absolute path, or a small file's content."""
    partition: Partition = field(default_factory=dict)
    """Columns that its folders give, as in year=2024/part-0.parquet."""

    @property
    def small(self) -> bool:
        return isinstance(self.location, bytes)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The bytes, unzipped."""
        held = self.location
        with (
            _worded(self.name),
            io.BytesIO(held) if isinstance(held, bytes) else open(held, "rb") as stream,
        ):
            zipped = stream.read(2) == b"\x1f\x8b"
            stream.seek(0)
            yield cast(IO[bytes], gzip.GzipFile(fileobj=stream)) if zipped else stream

    def format(self) -> str:
        with self.open() as stream:
            start = stream.read(8)
        if not start:
            raise empty_file(self.name)
        suffix = os.path.splitext(self.name.lower().removesuffix(".gz"))[1]
        signed = (kind for signature, kind in _SIGNATURES.items() if start.startswith(signature))
        return _SUFFIXES.get(suffix) or next(signed, "text")


def empty_file(name: str) -> PlainfitError:
    return PlainfitError(f"{name} is empty. Check the export or the command that made it.")


def damaged(name: str, kind: str, cause: BaseException) -> PlainfitError:
    reason = str(cause).strip().partition("\n")[0][:200]
    return PlainfitError(
        f"Cannot read {name} as {kind}: it may be cut short or damaged ({reason}). "
        "Save or copy it again."
    )


@contextmanager
def _worded(name: str) -> Iterator[None]:
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise damaged(name, "gzip", error) from None
    except OSError as error:
        raise PlainfitError(f"Cannot read {name}: {error.strerror or error}.") from None


def files_of(patterns: Sequence[Any]) -> list[File]:
    paths = [path for pattern in patterns for path in _matches(pattern)]
    names = [os.path.basename(path) for path in paths]
    if len(set(names)) < len(names):
        # Not by their folders: notes name files, and notes are saved and mailed.
        names = [f"{name} (file {number})" for number, name in enumerate(names, 1)]
    with _worded(names[0]):
        small = sum(os.path.getsize(path) for path in paths if path != "-") <= SMALL_BYTES
    files = zip(paths, map(label_of, names), _partitions(paths), strict=True)
    return [_file(path, name, small, partition) for path, name, partition in files]


def _partitions(paths: Sequence[str]) -> list[Partition]:
    """From the folders named key=value, below those that all the paths share."""
    folders = [os.path.abspath(path).split(os.sep)[:-1] for path in paths]
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, zip(*folders, strict=False))))
    pairs = ([unquote(name).split("=", 1) for name in f[shared:] if "=" in name] for f in folders)
    return [{key: None if v == _HIVE_NULL else v for key, v in found} for found in pairs]


def _matches(pattern: Any) -> list[str]:
    if not isinstance(pattern, str | os.PathLike):
        raise PlainfitError(f"Expected a path, but found a value of type {type(pattern).__name__}.")
    path = os.path.expanduser(os.fsdecode(pattern))
    if path != "-" and os.path.isdir(path):
        pattern = "*.csv" if glob.glob("*.csv", root_dir=path) else os.path.join("**", "*.parquet")
        raise PlainfitError(
            f"{path} is a folder. Name a file in it, or several with a pattern such as "
            f"{os.path.join(path, pattern)!r}."
        )
    if path == "-" or os.path.exists(path):
        return [path]
    # Brackets are taken as part of a name first, and as a set of characters second.
    for spelling in (path.replace("[", "[[]"), path) if "\0" not in path else ():
        if found := [
            match for match in glob.glob(spelling, recursive=True) if os.path.isfile(match)
        ]:
            return sorted(found)
    raise PlainfitError(_not_found(path))


def _not_found(path: str) -> str:
    if re.match(r"\w+://", path):
        return f"{path} is an address, and only files are read. Download it first."
    folder, name = os.path.split(path)
    readable = os.path.isdir(folder or ".") and os.access(folder or ".", os.R_OK)
    near = suggestion(name, os.listdir(folder or ".")) if readable else ""
    verb = "matches" if re.search(r"[*?]", path) else "named"
    return f"No file {verb} {path[:200]!r}. {near or 'Check the path.'}"


def _file(path: str, name: str, small: bool, partition: Partition) -> File:
    if path == "-":
        return _spooled(sys.stdin.buffer, "standard input")
    with _worded(name), open(path, "rb") as stream:
        if not stat.S_ISREG(os.fstat(stream.fileno()).st_mode):
            return _spooled(stream, name)
        return File(name, stream.read() if small else os.path.abspath(path), partition)


def _spooled(stream: IO[bytes], name: str) -> File:
    """A pipe can be read only once, so keep what comes through it."""
    start = stream.read(SMALL_BYTES + 1)
    if len(start) <= SMALL_BYTES:
        return File(name, start)
    with _worded(name), tempfile.NamedTemporaryFile(prefix="plainfit-", delete=False) as copy:
        file = File(name, copy.name)
        weakref.finalize(file, os.remove, copy.name)
        copy.write(start)
        shutil.copyfileobj(stream, copy)
    return file
