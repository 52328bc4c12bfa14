"""The one exception that plainfit raises on purpose, and the wording its messages share."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from typing import Any

from plainfit.console import printable

_BARE = re.compile(r"[\w/][\w./-]*|-\d+")
# What a POSIX shell or PowerShell still acts on between double quotes.
_LIVE = re.compile(r'["$`]|\\(\\|$)|![^= ]')


class PlainfitError(ValueError):
    """A refusal. Its message says where, what was found and how to fix it."""

    def __str__(self) -> str:
        return printable(super().__str__())

    def _render_traceback_(self) -> list[str]:
        """What IPython shows. A refusal is about the call, so our own frames would only bury it."""
        from plainfit.notebook import callers

        return [*callers(self.__traceback__), f"\nPlainfitError: {self}"]


def suggestion(name: str, known: Iterable[str]) -> str:
    """'Did you mean ...?' for the known names nearest to `name`, or '' if none is near."""
    import difflib

    by_folded = {candidate.casefold(): candidate for candidate in known}
    near = difflib.get_close_matches(name.casefold(), by_folded, n=3)
    if not near:
        return ""
    return f"Did you mean {in_quotes(map(by_folded.get, near), 'or')}?"


def listed(items: Sequence[str], conjunction: str = "and", most: int = 8) -> str:
    """'a, b and c', cut short after `most` items."""
    if len(items) > most:
        return f"{', '.join(items[:most])} {conjunction} {len(items) - most:,} more"
    if len(items) < 2:
        return "".join(items)
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}"


def in_quotes(items: Iterable[object], conjunction: str = "and", most: int = 8) -> str:
    """`listed`, with each item as Python writes it."""
    return listed(list(map(repr, items)), conjunction, most)


def counted(count: int, noun: str) -> str:
    """'1 row', '1,200 rows'."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shell_word(text: str) -> str:
    """One argument of a command, to be pasted in cmd, PowerShell or a POSIX shell.

    Text with `"`, `$` or a back-tick has no one spelling, and gets that of this system's shell.
    """
    import shlex

    if _BARE.fullmatch(text):
        return text
    if not _LIVE.search(text):
        return f'"{text}"'
    if os.name != "nt":
        return shlex.quote(text)
    # Windows reads backslashes in pairs before a quote, and two quotes as one.
    return '"' + re.sub(r'(\\+)(?="|$)', r"\1\1", text).replace('"', '""') + '"'


def require_switch(option: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise PlainfitError(f"{option} is {value!r:.60}, but must be True or False.")
    return value


def require_text(option: str, value: object, wanted: str = "a column's name") -> None:
    """For an option that may be left out."""
    if not (value is None or isinstance(value, str)):
        raise PlainfitError(f"{option} must be {wanted}, not a {type(value).__name__}.")


def require_among(option: str, value: object, choices: Collection[str | None]) -> None:
    if not ((value is None or isinstance(value, str)) and value in choices):
        raise PlainfitError(f"{option} is {value!r}, but must be {in_quotes(choices, 'or')}.")


def one_or_several(option: str, given: object, most: int, advice: str) -> list[Any]:
    """A vast range, or an endless generator, is refused without being listed."""
    if isinstance(given, str) or not isinstance(given, Iterable):
        return [given]
    values = list(islice(given, most + 1))
    if len(values) > most:
        raise PlainfitError(f"{option} has too many values: the limit is {most:,}.\n{advice}")
    return values
