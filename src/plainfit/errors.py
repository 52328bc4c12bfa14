"""The one exception that plainfit raises on purpose, and the wording its messages share."""

from collections.abc import Iterable, Sequence


class PlainfitError(ValueError):
    """A refusal. Its message says where, what was found and how to fix it."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """'Did you mean ...?' for the known names nearest to `name`, or '' if none is near."""
    import difflib

    by_folded = {candidate.casefold(): candidate for candidate in known}
    near = difflib.get_close_matches(name.casefold(), by_folded, n=3)
    if not near:
        return ""
    return f"Did you mean {listed([repr(by_folded[match]) for match in near], 'or')}?"


def listed(items: Sequence[str], conjunction: str = "and", most: int = 8) -> str:
    """'a, b and c', cut short after `most` items."""
    if len(items) > most:
        return f"{', '.join(items[:most])} {conjunction} {len(items) - most:,} more"
    if len(items) < 2:
        return "".join(items)
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}"


def counted(count: int, noun: str) -> str:
    """'1 row', '1,200 rows'."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
