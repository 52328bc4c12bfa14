"""A sample of rows that is drawn by their position, so that it needs no state.

The table is cut into equal stretches, and a hash of each stretch's number picks one row of it. So
neither the size of the blocks, nor ties, nor a period in the data can change or mislead the sample.
"""

from dataclasses import dataclass

import numpy as np

from plainfit.blocks import Block
from plainfit.linalg import Floats, Indices

# SplitMix64's constants (Steele, Lea and Flood, 2014).
_STEP, _MIXERS = 0x9E3779B97F4A7C15, ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))


@dataclass(frozen=True)
class Sampler:
    rows: int
    size: int
    """So many of the `rows` are drawn: exactly, if no row between them is left out."""

    @property
    def is_whole(self) -> bool:
        return self.rows <= self.size

    def drawn(self, block: Block, index: Indices | None) -> Indices:
        """Among the rows at `index` in a block that knows its start, or among all of its rows."""
        assert block.start is not None
        if self.is_whole:
            return np.arange(block.rows if index is None else len(index))
        start, end = block.start, block.start + block.rows
        stretches = np.arange(start * self.size // self.rows, end * self.size // self.rows + 2)
        edges = stretches * self.rows // self.size
        picks = edges[:-1] + (_hashed(stretches[:-1]) * np.diff(edges)).astype(np.intp)
        picks = picks[(start <= picks) & (picks < end)] - start
        if index is None:
            return picks
        at = index.searchsorted(picks)
        found: Indices = at[index.searchsorted(picks, "right") > at]
        return found


def _hashed(numbers: Indices) -> Floats:
    """Between 0 and 1."""
    bits = (numbers + 1).astype(np.uint64) * np.uint64(_STEP)
    for shift, mixer in _MIXERS:
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(mixer)
    return (bits >> np.uint64(11)) * 2.0**-53
