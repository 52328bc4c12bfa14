"""A text file as UTF-8: its first rows, its separator, runs of whole rows, and their cells.

Polars parses the cells, but once columns are selected it lets a row with too many pass, and a
stray quote makes it swallow rows. So the text is cut and counted here, with one bit for each byte:

    text         a , " b , c " , d ⏎
    in quotes    0 0 1 1 1 1 0 0 0 0     a running parity of the quotes
    separators   0 1 0 0 0 0 0 1 0 0     two outside quotes, so three cells

Every run of text here begins and ends with a line break.
"""

import csv
import gzip
import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plainfit.data.formats.files import File, empty_file
from plainfit.data.options import Options, spelled
from plainfit.errors import PlainfitError
from plainfit.linalg import Indices, Mask

SEPARATORS = ",;\t|"
SNIFFED_CHARACTERS = 16_000
PIECE_BYTES = 6_000_000
LONGEST_CELL = 16_000_000
NEWLINE, RETURN, QUOTE, SPACE, TAB = b'\n\r" \t'
_STRETCH = 1 << 19


class TextRun(NamedTuple):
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
    with suppress(csv.Error):  # a huge cell; the rows so far will do
        for row in reader:
            cells.append(row)
            starts.append(reader.line_num + 1)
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

    # CleverCSV stops at a NUL, which says nothing about the separator.
    sample = "".join(filled).replace("\0", "")
    sample = sample[: sample.find("\n", SNIFFED_CHARACTERS) + 1 or None]
    dialect = clevercsv.Detector().detect(sample, delimiters=candidates)
    if dialect is None:
        raise PlainfitError(
            f"Cannot tell what separates the cells of {name}. Say so, as in "
            f"{spelled('separator', candidates[-1])}."
        )
    return str(dialect.delimiter) if dialect.delimiter in candidates else candidates[0]


@contextmanager
def line_reader(
    file: File, encoding: str | None, start: int | None, stop: int | None = None, skipped: int = 0
) -> Iterator[Callable[[int], bytes]]:
    """Gives `read`: `read(n)` is a line break, then about n bytes up to the end of a line.

    UTF-8 is read as it is, from the offset `start`. Other text is decoded, less `skipped` lines.
    """
    if encoding or start is None:
        with decoded(file, encoding) as text:
            for _ in islice(text, skipped):
                pass
            yield lambda n: ("\n" + text.read(n).lstrip("\ufeff") + text.readline()).encode()
        return
    with file.open() as stream:
        stream.seek(start)
        yield partial(_lines_from, stream, stop)


def _lines_from(stream: IO[bytes], stop: int | None, size: int) -> bytes:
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
) -> Iterator[TextRun]:
    """`read` is from `line_reader`."""
    mark = ord(separator)
    while len(text := read(size)) > 1:
        piece = _whole_rows(text, read, line, mark, name)
        yield piece
        line += count_lines(piece.text)


def _whole_rows(
    text: bytes, read: Callable[[int], bytes], line: int, mark: int, name: str
) -> TextRun:
    size, literal = len(text) - 1, False
    while True:
        if not text.endswith(b"\n"):
            text += b"\n"
        spaced = _single_spaced(text) if mark == SPACE else text
        opened = _open_quote(spaced, mark) if QUOTE in text else -1
        if opened is None:
            try:
                spaced, found = _requoted(spaced, mark)
            except _StrayQuote as stray:
                raise _stray_quote(spaced, stray.args[0], line, name) from None
            literal = literal or found
            opened = _open_quote(spaced, mark)
        if opened is None or opened < 0:
            return TextRun(spaced, line, size, literal)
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
        f"Line {line + count_lines(text, offset)} of {name} has a stray quote: a cell "
        f"begins {start!r} and does not end with a quote. Remove it, or put the whole cell in "
        "quotes and double those inside."
    )


class _StrayQuote(Exception):
    """A cell opens with a quote, at this offset, and does not end with one."""


class Rows(NamedTuple):
    starts: Indices
    stops: Indices
    """Each row's end, without its line break."""
    cells: Indices


def _bytes(text: bytes) -> NDArray[np.uint8]:
    return np.frombuffer(text, np.uint8)


def _marks(data: NDArray[np.uint8], byte: int) -> Iterator[tuple[int, Mask]]:
    """Where a byte occurs, in stretches that fit the cache, each with its offset."""
    for start in range(0, len(data), _STRETCH):
        yield start, data[start : start + _STRETCH] == byte


def _count(text: bytes, byte: int, stop: int | None = None) -> int:
    """As bytes.count, but several times as fast, and letting other threads run."""
    return sum(int(np.count_nonzero(marks)) for _, marks in _marks(_bytes(text)[:stop], byte))


def count_lines(text: bytes, stop: int | None = None) -> int:
    return _count(text, NEWLINE, stop) - 1


def line_breaks(text: bytes) -> Indices:
    found = [marks.nonzero()[0] + start for start, marks in _marks(_bytes(text), NEWLINE)]
    return np.concatenate(found)


def _bits(data: NDArray[np.uint8], byte: int) -> NDArray[np.uint64]:
    words = np.zeros(len(data) // 64 + 1, "<u8")
    for start, marks in _marks(data, byte):
        packed = np.packbits(marks, bitorder="little")
        words.view(np.uint8)[start // 8 :][: len(packed)] = packed
    return words


def _in_quotes(quotes: NDArray[np.uint64]) -> NDArray[np.uint64]:
    parity = quotes.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        parity ^= parity << np.uint64(shift)
    parity[1:] ^= -np.bitwise_xor.accumulate(parity[:-1] >> np.uint64(63))
    return parity


def _count_before(bits: NDArray[np.uint64], offsets: Indices) -> NDArray[Any]:
    word, bit = offsets >> 6, (offsets & 63).astype(np.uint64)
    through = np.cumsum(np.bitwise_count(bits), dtype=np.intp)
    counts: NDArray[Any] = through[word] - np.bitwise_count(bits[word] >> bit)
    return counts


def count_separators(text: bytes, separator: int) -> int:
    if QUOTE not in text:
        return _count(text, separator)
    data = _bytes(text)
    return int(np.bitwise_count(_bits(data, separator) & ~_in_quotes(_bits(data, QUOTE))).sum())


def rows_of(text: bytes, separator: int) -> Rows:
    data = _bytes(text)
    breaks = line_breaks(text)
    separators = _bits(data, separator)
    if QUOTE in text:
        quoted = _in_quotes(_bits(data, QUOTE))
        separators &= ~quoted
        breaks = breaks[(quoted[breaks >> 6] >> (breaks & 63).astype(np.uint64)) & 1 == 0]
    stops = breaks[1:] - (data[breaks[1:] - 1] == RETURN)
    return Rows(breaks[:-1] + 1, stops, np.diff(_count_before(separators, breaks)) + 1)


def blank_rows(text: bytes, rows: Rows, separator: int) -> Mask:
    data = _bytes(text)
    blank: Mask = rows.stops - rows.starts == rows.cells - 1
    padding = bytes([separator]) + b' \t"\r\n'
    is_padding = np.zeros(256, np.bool_)
    is_padding[list(padding)] = True
    maybe = np.flatnonzero(is_padding.take(data[rows.starts]) & ~blank)
    starts, stops = rows.starts[maybe], rows.stops[maybe]
    for probe in (starts + 1, stops - 1, stops - 2):
        inside = (probe >= starts) & (probe < stops)
        maybe = np.where(inside & ~is_padding.take(data.take(probe, mode="clip")), -1, maybe)
    for row in maybe[maybe >= 0].tolist():
        blank[row] = not text[rows.starts[row] : rows.stops[row]].strip(padding)
    return blank


def _open_quote(text: bytes, separator: int) -> int | None:
    """The offset of a quote left open, -1 if all are closed, or None if some are irregular."""
    data = _bytes(text)
    quotes = _bits(data, QUOTE)
    edges = quotes | _bits(data, separator) | _bits(data, NEWLINE)
    if RETURN in text:
        edges |= _bits(data, RETURN)
    # A quote that opens must come just after an edge, and one that closes just before one.
    after, before = edges << 1 | np.roll(edges, 1) >> 63, edges >> 1 | np.roll(edges, -1) << 63
    inside = _in_quotes(quotes)
    if (quotes & ~(inside & after | ~inside & before)).any():
        return None
    return text.rfind(QUOTE) if inside[-1] >> 63 else -1


def _requoted(text: bytes, separator: int) -> tuple[bytes, bool]:
    """Text whose quotes are regular, and whether one inside a cell (55" tv) was kept as text."""
    mark = re.escape(bytes([separator]))
    cell = re.compile(
        rb"""(?x) (?<=[\n%(mark)b]) [ ]* (?:
            ( "[^"]*+ (?:""[^"]*+)*+ (?:"|\Z) ) [ ]* (?=[\r\n%(mark)b]|\Z)  # a quoted cell
          | ( " )                                                        # one that only opens
          | ( [^"\n%(mark)b]++ " [^\r\n%(mark)b]* )                      # a quote inside a cell
        )"""
        % {b"mark": mark}
    )
    literal = False

    def mend(match: re.Match[bytes]) -> bytes:
        nonlocal literal
        if match[2]:
            raise _StrayQuote(match.start(2))
        literal = literal or bool(match[3])
        return match[1] or b'"' + match[3].replace(b'"', b'""') + b'"'

    return cell.sub(mend, text), literal


def _single_spaced(text: bytes) -> bytes:
    """Aligned text with one space between cells, and none at either end of a line."""
    data = _bytes(text)
    gap = (data == SPACE) | (data == TAB)
    if QUOTE in text:
        quoted = np.unpackbits(
            _in_quotes(_bits(data, QUOTE)).view(np.uint8), count=len(data), bitorder="little"
        )
        gap &= quoted == 0
    data = np.where(gap, np.uint8(SPACE), data)
    kept = ~(gap & np.roll(gap | (data == NEWLINE), 1))
    data, gap = data[kept], gap[kept]
    following = np.roll(data, -1)
    return bytes(data[~(gap & ((following == NEWLINE) | (following == RETURN)))].data)
