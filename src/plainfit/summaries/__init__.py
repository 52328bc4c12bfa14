"""Summaries of a block that merge with those of the next."""

from dataclasses import fields, replace
from typing import Any, TypeVar

T = TypeVar("T", bound=Any)


def merged_fields(earlier: T, later: T, **given: Any) -> T:
    """Of two dataclasses. Each field that is not given is merged if it can be, or else added."""
    for name in {field.name for field in fields(earlier)} - given.keys():
        a, b = getattr(earlier, name), getattr(later, name)
        given[name] = a.merge(b) if hasattr(a, "merge") else a + b
    return replace(earlier, **given)
