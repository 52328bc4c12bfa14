"""Reads a source through to plain lists, for the tests of reading."""

import math

from plainfit.blocks import Codes
from plainfit.data import as_source
from plainfit.data.base import Request, with_restarts


class Read(dict):
    """Columns as lists, with None for missing, and the table's kinds and notes."""

    def __init__(self, table):
        self.table = table
        self.blocks = [load() for load in table.blocks()]
        self.kinds = {name: held.kind for name, held in table.types.items()}
        self.notes = " ".join(dict.fromkeys(str(n) for block in self.blocks for n in block.notes))
        for name in table.types:
            self[name] = [cell for block in self.blocks for cell in cells(block.columns[name])]


def cells(values):
    if isinstance(values, Codes):
        assert len(set(values.labels)) == len(values.labels)
        return [values.labels[code] if code >= 0 else None for code in values.codes.tolist()]
    return [None if math.isnan(value) else value for value in values.tolist()]


def columns(data, *names, **request):
    """All the columns, if none is named."""
    request.setdefault("everything", not names)
    return with_restarts(as_source(data).open(Request(names, **request)), Read)
