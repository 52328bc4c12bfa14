"""Count the cells that do not fit their column, and word the refusal or the note."""

from dataclasses import dataclass, field

from plainfit.data.grid import Chunk, Origin, reading_with
from plainfit.data.text.convert import Misfit, complaint, is_ambiguous, quoted
from plainfit.data.text.rules import Rule, form_of
from plainfit.errors import counted, listed

_EXAMPLES = 4
_KINDS = {
    "number": ("a number", "numbers"),
    "date": ("a date", "dates"),
    "boolean": ("true or false", "true or false"),
}


@dataclass
class Strays:
    """Those of one column, over the whole table."""

    name: str
    rule: Rule
    remembered: bool
    count: int = 0
    place: str = ""
    examples: dict[str, None] = field(default_factory=dict)
    ambiguity: str = ""
    """The complaint about the first cell that is sound, and that only an option can settle."""

    def add(self, misfit: Misfit, chunk: Chunk) -> None:
        self.count += len(misfit.rows)
        self.place = self.place or chunk.place(int(misfit.rows[0]))
        firsts = misfit.cells.arg_unique()
        for row, cell in zip(misfit.rows[firsts], misfit.cells[firsts], strict=True):
            if len(self.examples) < _EXAMPLES:
                self.examples[cell] = None
            if self.ambiguity:
                break
            if form_of(cell) != "word" and is_ambiguous(cell, self.rule):
                self.ambiguity = complaint(self.name, cell, chunk.place(row), self.rule)

    def finding(self) -> str:
        one, many = _KINDS[self.rule.type.kind]
        first, *others = map(quoted, self.examples)
        if self.count == 1:
            but = f"most of its cells are {many}"
            if self.remembered:
                but = f"the model needs {one} there"
            return f"Column {self.name!r} has {first} in {self.place}, but {but}."
        needs = f" The model needs {one} there." if self.remembered else ""
        rest = f"others such as {listed(others)}" if others else "more of the same"
        return (
            f"Column {self.name!r} has {self.count:,} cells that are not {many}: {first} in "
            f"{self.place}, and {rest}.{needs}"
        )

    def note(self) -> str:
        """It is saved with a model, so it quotes no cell."""
        many = _KINDS[self.rule.type.kind][1]
        counts = "counts" if self.count == 1 else "count"
        cells = counted(self.count, "cell")
        return f"In {self.name}, {cells} that cannot be read as {many} {counts} as missing."


def refusal(found: list[Strays], origin: Origin) -> str:
    for strays in found:
        if strays.ambiguity:
            return strays.ambiguity
    first, them = found[0], "it" if sum(strays.count for strays in found) == 1 else "them"
    advice = [f"Correct {them}"]
    if origin != "arrays":
        advice.append(f"{reading_with('stray', 'missing', origin)} to count {them} as missing")
        if not first.remembered:
            term = first.name if first.name.isidentifier() else f"`{first.name}`"
            advice.append(f"write C({term}) if the column holds labels")
    return "\n".join([*(strays.finding() for strays in found), "; or ".join(advice) + "."])
