"""Results that print as the command's output does, in a terminal and in a notebook."""

from collections.abc import Callable
from typing import ClassVar, Protocol


class Layout(Protocol):
    def text(self) -> str: ...
    def html(self) -> str: ...


class Displayed:
    """A dataclass that derives from it needs `repr=False`."""

    __slots__ = ()

    lay_out: ClassVar[Callable[["Displayed"], Layout]]
    """The package's `__init__` supplies it, since the layers that make results know no layout."""

    def __repr__(self) -> str:
        return Displayed.lay_out(self).text()

    def __str__(self) -> str:
        return repr(self)

    def _repr_html_(self, **_: object) -> str:
        return Displayed.lay_out(self).html()


class Notes(Displayed, tuple[str, ...]):
    """Sentences, which print as a list."""

    __slots__ = ()
