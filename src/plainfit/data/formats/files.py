"""A file or a pipe, as bytes that can be read again and again, and are known to be the same."""

import codecs
import gzip
import hashlib
import io
import os
import shutil
import stat
import sys
import tempfile
import threading
import weakref
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import IO, Any, cast

import xxhash

from plainfit.data.formats.paths import SUFFIXES, Partition, partitions, suffix_of
from plainfit.data.text.labels import label_of
from plainfit.errors import PlainfitError

# Input of up to this size is held in memory, so that a fit outlives changes to the file.
SMALL_BYTES = 16_000_000
# Up to this size a checksum costs little, and tells a changed file from one that was touched.
CHECKSUM_BYTES = 250_000_000

_GZIP = b"\x1f\x8b"
_SIGNATURES = {
    b"PAR1": "parquet",
    b"ARROW1": "arrow",
    b"PK\x03\x04": "workbook",
    b"\xd0\xcf\x11\xe0": "workbook",
    b'{"': "json",
}
# UTF-32's little-endian mark begins with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


class _SpoolReader(io.RawIOBase):
    """A spool cannot be opened twice, so each reader keeps its own position, and rewinds it."""

    _lock = threading.Lock()

    def __init__(self, spool: IO[bytes]) -> None:
        self._spool, self._position = spool, 0

    def readable(self) -> bool:
        return True

    seekable = readable

    @contextmanager
    def _in_place(self) -> Iterator[Any]:
        with self._lock:
            self._spool.seek(self._position)
            yield self._spool
            self._position = self._spool.tell()
            self._spool.seek(0)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        with self._in_place() as spool:
            return int(spool.seek(offset, whence))

    def readinto(self, buffer: Any) -> int:
        with self._in_place() as spool:
            return int(spool.readinto(buffer))


@dataclass(eq=False)
class File:
    name: str
    location: str | bytes | io.FileIO
    """An absolute path, a small file's content, or a spool: a copy of what a pipe gave."""
    partition: Partition = field(default_factory=dict)
    """Columns that its folders give, as in year=2024/part-0.parquet."""
    path: str | None = None
    """None for a pipe."""
    stamp: tuple[int, ...] = ()
    checksum: bytes | None = None

    @property
    def small(self) -> bool:
        return isinstance(self.location, bytes)

    def _raw(self) -> IO[bytes]:
        held = self.location
        if isinstance(held, str):
            return open(held, "rb")
        if isinstance(held, bytes):
            return io.BytesIO(held)
        return io.BufferedReader(_SpoolReader(held))

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The bytes, unzipped."""
        with _worded(self.name), self._raw() as stream:
            zipped = stream.read(2) == _GZIP
            stream.seek(0)
            yield cast(IO[bytes], gzip.GzipFile(fileobj=stream)) if zipped else stream

    def unzipped(self) -> "File":
        """For formats that are read out of order, which gzip does not allow."""
        with self.open() as stream:
            zipped = isinstance(stream, gzip.GzipFile)
            return replace(self, location=stream.read()) if zipped else self

    def _start(self) -> bytes:
        with self.open() as stream:
            return stream.read(8)

    def format(self) -> str:
        if not (start := self._start()):
            raise empty_file(self.name)
        signed = (kind for signature, kind in _SIGNATURES.items() if start.startswith(signature))
        return SUFFIXES.get(suffix_of(self.path or self.name)) or next(signed, "text")

    def marked_encoding(self) -> str | None:
        """The encoding that a byte-order mark declares, other than UTF-8."""
        start = self._start()
        return next((name for mark, name in _MARKS.items() if start.startswith(mark)), None)

    def has_changed(self) -> bool:
        """Whether its path holds other bytes now, or none."""
        if self.path is None:
            return False
        try:
            stamp = _stamp(os.stat(self.path))
            if stamp[0] != self.stamp[0]:
                return True
            if not self.small and self.checksum is None:
                return stamp[:2] != self.stamp[:2]
            # A small file can be written twice in one tick of the clock.
            if self.small or stamp != self.stamp:
                with open(self.path, "rb") as stream:
                    if self.small:
                        return stream.read() != self.location
                    if _checksum(stream) != self.checksum:
                        return True
                self.stamp = stamp
        except OSError:
            return True
        return False


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _checksum(stream: io.BufferedReader) -> bytes:
    return hashlib.file_digest(stream, xxhash.xxh3_64).digest()


def empty_file(name: str) -> PlainfitError:
    return PlainfitError(f"{name} is empty. Check the export or the command that made it.")


def first_line_of(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0][:200]


def damaged(name: str, kind: str, cause: BaseException) -> PlainfitError:
    return PlainfitError(
        f"Cannot read {name} as {kind}: it may be cut short or damaged ({first_line_of(cause)}). "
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


def files_of(paths: Sequence[str], earlier: Sequence[File] = ()) -> list[File]:
    """Pipes among the `earlier` files of these paths are kept, since they cannot be read again."""
    names = [os.path.basename(path) for path in paths]
    if len(set(names)) < len(names):
        # Not by their folders: notes name files, and notes are saved and mailed.
        names = [f"{name} (file {number})" for number, name in enumerate(names, 1)]
    pipes = {at: file for at, file in enumerate(earlier) if file.path is None}
    size = 0
    for path, name in zip(paths, names, strict=True):
        with _worded(name):
            size += 0 if path == "-" else os.path.getsize(path)
    found = enumerate(zip(paths, map(label_of, names), partitions(paths), strict=True))
    return [pipes.get(at) or _file(path, name, size, part) for at, (path, name, part) in found]


def renewed(files: Sequence[File]) -> Sequence[File]:
    """The files as they are now. A lone small one that has been deleted is still held."""
    first = files[0]
    if len(files) == 1 and first.small and not (first.path and os.path.exists(first.path)):
        return files
    if not any(file.has_changed() for file in files):
        return files
    return files_of([file.path or "-" for file in files], files)


def _file(path: str, name: str, total_bytes: int, partition: Partition) -> File:
    if path == "-":
        return _spooled(sys.stdin.buffer, "standard input")
    with _worded(name), open(path, "rb") as stream:
        status = os.fstat(stream.fileno())
        if not stat.S_ISREG(status.st_mode):
            return _spooled(stream, name)
        path = os.path.abspath(path)
        if total_bytes <= SMALL_BYTES:
            return File(name, stream.read(), partition, path, _stamp(status))
        checksum = _checksum(stream) if total_bytes <= CHECKSUM_BYTES else None
        return File(name, path, partition, path, _stamp(status), checksum)


def _spooled(stream: IO[bytes], name: str) -> File:
    """A pipe can be read only once, so keep what comes through it."""
    start = stream.read(SMALL_BYTES + 1)
    if len(start) <= SMALL_BYTES:
        return File(name, start)
    with _worded(name):
        # It has no name, so the system removes it however the process ends.
        spool = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        file = File(name, spool)
        weakref.finalize(file, spool.close)
        with open(spool.fileno(), "wb", closefd=False) as copy:
            copy.write(start)
            shutil.copyfileobj(stream, copy)
        spool.seek(0)
    return file
