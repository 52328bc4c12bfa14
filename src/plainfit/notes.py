"""A sentence on what was dropped or assumed, kept as a record until it is shown or saved."""

from collections.abc import Hashable
from dataclasses import dataclass


@dataclass(frozen=True, init=False)
class Note:
    """`Note("{} never varies.", name)`. Braces in a value, or in a note with none, are text."""

    template: str
    values: tuple[Hashable, ...]
    shareable: str | None
    """The template for a model file, if some values name columns that the model does not use."""

    def __init__(self, template: str, *values: Hashable, shareable: str | None = None) -> None:
        vars(self).update(template=template, values=values, shareable=shareable)

    def __str__(self) -> str:
        return self.template.format(*self.values) if self.values else self.template

    def as_saved(self) -> str:
        return str(Note(self.shareable or self.template, *self.values))
