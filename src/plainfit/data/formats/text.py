"""A text file as UTF-8: its first rows, its separator, and runs of whole rows."""

import csv
import gzip
import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import IO, NamedTuple

from plainfit.data.formats import rows
from plainfit.data.formats.files import File, empty_file
from plainfit.data.options import Options, spelled
from plainfit.errors import PlainfitError

SEPARATORS = ",;\t|"
SNIFFED_CHARACTERS = 16_000
LONGEST_CELL = 16_000_000


class Piece(NamedTuple):
    """Whole rows, after one leading line break."""

    text: bytes
    line: int
    """The number of its first line in the file."""
    size: int
    """How much of the file it took up, in bytes or characters."""
    literal_quote: bool = False


class Head(NamedTuple):
    separator: str
    rows: list[list[str]]
    lines: list[int]
    """The line on which each row begins, and last, the line after them all."""
    row_bytes: float


def undecodable(name: str, encoding: str | None) -> PlainfitError:
    return PlainfitError(
        f"{name} is not {encoding or 'UTF-8'} text. Say how it was saved: "
        f"{spelled('encoding', 'cp1252')} suits most files from Windows."
    )


@contextmanager
def decoded(file: File, encoding: str | None) -> Iterator[IO[str]]:
    with file.open() as stream:
        try:
            yield io.TextIOWrapper(stream, encoding or "utf-8")
        except UnicodeError:
            raise undecodable(file.name, encoding) from None


def head_of(file: File, options: Options, count: int) -> Head:
    with decoded(file, options.encoding) as stream:
        lines = list(islice(stream, count))
    if lines and "\0" in lines[0]:
        raise undecodable(file.name, options.encoding)
    lines[:1] = [line.removeprefix("\ufeff") for line in lines[:1]]
    separator = options.separator or _separator(lines, file.name)
    if separator == " ":
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    cells, starts = [], [1]
    try:
        for row in reader:
            cells.append(row)
            starts.append(reader.line_num + 1)
    except csv.Error:  # a huge cell; the rows so far will do
        pass
    if not any(cell.strip() for row in cells for cell in row):
        raise empty_file(file.name)
    return Head(separator, cells, starts, sum(map(len, lines)) / len(lines))


def _separator(lines: Sequence[str], name: str) -> str:
    filled = [line for line in lines if line.strip()]
    shares = {mark: sum(mark in line for line in filled) for mark in SEPARATORS}
    candidates = [mark for mark, share in shares.items() if 5 * share > max(shares.values())]
    if len(candidates) < 2:  # CleverCSV takes longer to import than a small fit takes to run
        return candidates[0] if candidates else ","
    import clevercsv

    sample = "".join(filled)
    sample = sample[: sample.find("\n", SNIFFED_CHARACTERS) + 1 or None]
    dialect = clevercsv.Detector().detect(sample, delimiters=candidates)
    if dialect is None:
        raise PlainfitError(
            f"Cannot tell what separates the cells of {name}. Say so, as in "
            f"{spelled('separator', candidates[-1])}."
        )
    return str(dialect.delimiter) if dialect.delimiter in candidates else candidates[0]


def lines_from(stream: IO[bytes], stop: int | None, size: int) -> bytes:
    """A line break, then about `size` bytes up to the end of a line, or up to `stop`."""
    start = stream.tell()
    if stop is not None and start + size >= stop:
        return b"\n" + stream.read(stop - start)
    if not start or not size or isinstance(stream, gzip.GzipFile):
        return b"".join((b"\n", stream.read(size), stream.readline()))
    # Measuring first, and taking the line break from the file, saves a copy.
    stream.seek(start + size)
    size += len(stream.readline())
    stream.seek(start - 1)
    text = stream.read(size + 1)
    return text if text.startswith(b"\n") else b"\n" + text[1:]


def pieces_of(
    read: Callable[[int], bytes], line: int, size: int, separator: str, name: str
) -> Iterator[Piece]:
    """`read(n)` gives a line break, then about n bytes up to the end of a line."""
    mark = ord(separator)
    while len(text := read(size)) > 1:
        piece = _whole_rows(text, read, line, mark, name)
        yield piece
        line += rows.count_lines(piece.text)


def _whole_rows(
    text: bytes, read: Callable[[int], bytes], line: int, mark: int, name: str
) -> Piece:
    size, literal = len(text) - 1, False
    while True:
        if not text.endswith(b"\n"):
            text += b"\n"
        spaced = rows.single_spaced(text) if mark == rows.SPACE else text
        opened = rows.open_quote(spaced, mark) if rows.QUOTE in text else -1
        if opened is None:
            try:
                spaced, found = rows.requoted(spaced, mark)
            except rows.StrayQuote as stray:
                raise _stray_quote(spaced, stray.args[0], line, name) from None
            literal = literal or found
            opened = rows.open_quote(spaced, mark)
        if opened is None or opened < 0:
            return Piece(spaced, line, size, literal)
        more = _rest_of_cell(read)
        if not more:
            raise _stray_quote(spaced, opened, line, name)
        text, size = text + more, size + len(more)


def _rest_of_cell(read: Callable[[int], bytes]) -> bytes:
    """Lines up to the one that closes an open quote, or nothing if none does."""
    lines, size = [], 0
    while size < LONGEST_CELL and (line := read(0)[1:]):
        lines.append(line)
        size += len(line)
        if line.count(b'"') % 2:
            return b"".join(lines)
    return b""


def _stray_quote(text: bytes, offset: int, line: int, name: str) -> PlainfitError:
    start = re.split(rb"[\r\n]", text[offset : offset + 40])[0].decode(errors="replace")
    return PlainfitError(
        f"Line {line + rows.count_lines(text, offset)} of {name} has a stray quote: a cell "
        f"begins {start!r} and does not end with a quote. Remove it, or put the whole cell in "
        "quotes and double those inside."
    )
