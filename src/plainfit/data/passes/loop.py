"""A pass is a picklable function of one block, and a merge of two neighbouring results."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeAlias, TypeVar

from plainfit.blocks import Block, taken

T = TypeVar("T")
R = TypeVar("R")

# Takes a part's number and its blocks' results, where the part is read. It must read them all.
Collect: TypeAlias = Callable[[int, Iterator[T]], R]


@dataclass(frozen=True)
class Pass(Generic[T]):
    function: Callable[[Block], T]
    merge: Callable[[T, T], T]
    """Takes the earlier rows' result first."""
    most_rows: int
    """Longer blocks are cut, which bounds the function's memory."""

    def __call__(self, block: Block) -> T:
        if block.rows <= self.most_rows:
            return self.function(block)
        return merged(map(self.function, pieces(block, self.most_rows)), self.merge)


def merged(results: Iterable[T], merge: Callable[[T, T], T]) -> T:
    """Merge in order, as a balanced tree, so that rounding grows only with its depth."""
    waiting: list[T] = []
    for count, result in enumerate(results, 1):
        while count % 2 == 0:
            result, count = merge(waiting.pop(), result), count // 2
        waiting.append(result)
    result = waiting.pop()
    while waiting:
        result = merge(waiting.pop(), result)
    return result


def pieces(block: Block, most_rows: int) -> Iterator[Block]:
    count = max(1, -(-block.rows // most_rows))
    for at in range(count):
        yield rows_of(block, block.rows * at // count, block.rows * (at + 1) // count)


def rows_of(block: Block, start: int, stop: int) -> Block:
    columns = {name: taken(values, slice(start, stop)) for name, values in block.columns.items()}
    totals, empty = (
        tuple(row - start for row in rows[bisect_left(rows, start) : bisect_left(rows, stop)])
        for rows in (block.totals, block.empty)
    )
    before = None if block.start is None else block.start + start
    return Block(stop - start, columns, block.notes, totals, empty, before)
