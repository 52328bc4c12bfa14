"""Write a file so that its readers see the old one or the whole new one, never a part."""

import os
import re
import shutil
import tempfile
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from plainfit.errors import PlainfitError

_OPENING_BYTES = 65_536
_FOR_A_FILE = (
    "Name a file in a folder that exists, has room and can be written to, and that no other "
    "program holds open."
)


def as_path(path: str | os.PathLike[str]) -> Path:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise PlainfitError(f"Expected the path of a file, but found {path!r:.60}.")
    return Path(os.path.expanduser(path))


def check_writable(path: str | os.PathLike[str]) -> None:
    """Refuse now what `atomic_write` would refuse only once the work is done."""
    target = as_path(path)
    with _worded(path):
        if target.is_dir():
            raise OSError("it is a folder")
        if target.is_file() or not target.exists():
            tempfile.TemporaryFile(dir=os.path.dirname(os.path.realpath(target))).close()


def check_replaceable(path: str | os.PathLike[str], kind: str, opening: bytes) -> None:
    """A result replaces only an empty file, or its own kind: one that matches `opening`."""
    check_writable(path)
    target = as_path(path)
    with _worded(path):
        if not target.is_file():
            return
        with target.open("rb") as file:
            start = file.read(_OPENING_BYTES).removeprefix(BOM_UTF8)
    if start and not re.match(opening, start):
        raise PlainfitError(
            f"{os.fspath(path)} already exists and is not a plainfit {kind}, so it is not "
            f"replaced.\nGive the {kind} another name."
        )


@contextmanager
def atomic_folder(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A folder that becomes `path` only if the block ends without an error."""
    target = Path(os.path.realpath(as_path(path)))
    if target.exists() and not (target.is_dir() and not any(target.iterdir())):
        raise PlainfitError(f"{os.fspath(path)} already exists.\nName a new or empty folder.")
    # Not a TemporaryDirectory, which workers that run as another user could not enter.
    draft = target.with_name(f".plainfit-{os.urandom(8).hex()}")
    advice = "Name a folder whose parent exists, has room, and can be written to by every worker."
    try:
        with _worded(path, advice):
            draft.mkdir()
            yield draft
            # Windows renames nothing onto a folder, however empty.
            with suppress(FileNotFoundError):
                target.rmdir()
            draft.rename(target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only if the block ends without an error."""
    target = as_path(path)
    with _worded(path):
        if target.exists() and not target.is_file():
            # A pipe or a device is written to, never replaced.
            with target.open("wb") as file:
                yield file
            return
        target = Path(os.path.realpath(target))
        # In a folder of its own the draft gets a new file's usual permissions, and stays private.
        with tempfile.TemporaryDirectory(prefix=".plainfit-", dir=target.parent) as folder:
            draft = Path(folder, "draft")
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)


@contextmanager
def _worded(path: str | os.PathLike[str], advice: str = _FOR_A_FILE) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = error.strerror or error
        raise PlainfitError(f"Cannot write {os.fspath(path)}: {reason}.\n{advice}") from None
