"""The checks, as people read them and as a table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from plainfit import formatting
from plainfit.checks import Advice, Finding, findings
from plainfit.checks.finding import lowered
from plainfit.errors import counted, shell_word
from plainfit.fitting.fit import Fit
from plainfit.present.document import Code, Document, Element, Heading, Paragraph, Tabular
from plainfit.tables import Table

_SCHEMA = {
    "check": pl.String,
    "verdict": pl.String,
    "statistic": pl.Float64,
    "p_value": pl.Float64,
    "size": pl.String,
    "advice": pl.String,
    "test": pl.String,
    "adjusted_for": pl.String,
    "unadjusted_p_value": pl.Float64,
    "advice_in_words": pl.String,
}
_UNSEEN = (
    "No check can see a missing predictor, errors in the predictors, or how the rows were chosen."
)
_UNSEEN_WITH_INSTRUMENTS = (
    "No check can show that an instrument is valid: that it moves the response only through the "
    "endogenous terms. Instruments that agree may all be wrong."
)


@dataclass(frozen=True, repr=False)
class Checks:
    """What `Model.check` returns. Print it, or take its `table()`."""

    findings: tuple[Finding, ...]

    def table(self) -> pl.DataFrame:
        """A row for each check.

        The columns are `check, verdict, statistic, p_value, size, advice, test, adjusted_for,
        unadjusted_p_value, advice_in_words`.
        """
        return Table(self.records(), schema=_SCHEMA)

    def records(self) -> list[dict[str, Any]]:
        """The rows of `table()`, ready for JSON."""
        return [
            {
                "check": finding.check,
                "verdict": finding.verdict,
                "statistic": _finite(finding.statistic),
                "p_value": _finite((finding.adjusted or finding).p_value),
                "size": finding.size,
                "advice": _advice_cell(finding.advice),
                "test": finding.test or None,
                "adjusted_for": finding.adjusted and finding.adjusted.reason,
                "unadjusted_p_value": _finite(finding.p_value),
                "advice_in_words": "\n".join(each.words for each in finding.advice) or None,
            }
            for finding in self.findings
        ]

    def document(self, *, command_line: bool = False) -> Document:
        """With `command_line`, advice is spelled for `plainfit fit`, not for Python."""
        rows = [(title(each), each.verdict, _described(each)) for each in self.findings]
        parts: list[Element] = [Heading(f"Checks: {self._tally()}"), Tabular((), rows, "lll")]
        if advice := self._distinct_advice():
            parts.append(Heading("What to try, one change at a time", level=2))
            problems = {each.check for each in self.findings if each.verdict == "problem"}
            can_mend = any(f.check == "linearity" and each.option for f, each in advice)
            if can_mend and problems - {"collinearity"} > {"linearity"}:
                parts.append(Paragraph("Start with linearity: a wrong shape can cause the rest."))
        for finding, each in advice:
            parts.append(Paragraph(f"{title(finding)}: {lowered(each.words)}"))
            if each.option:
                parts.append(Code(pasted(each, command_line=command_line)))
        return Document(*parts, Paragraph(unseen(self.findings)))

    def __repr__(self) -> str:
        return self.document().text()

    def _repr_html_(self) -> str:
        return self.document().html()

    def _tally(self) -> str:
        problems = sum(each.verdict == "problem" for each in self.findings)
        notes = sum(each.verdict == "note" and each.made for each in self.findings)
        unmade = sum(not each.made for each in self.findings)
        words = [counted(problems, "problem") if problems else "no problem found"]
        words += [counted(notes, "note")] if notes else []
        return ", ".join([*words, f"{unmade} not made"] if unmade else words)

    def _distinct_advice(self) -> list[tuple[Finding, Advice]]:
        distinct: dict[object, tuple[Finding, Advice]] = {}
        for finding in self.findings:
            for each in finding.advice:
                key = (each.option, each.value) if each.option else each.words
                distinct.setdefault(key, (finding, each))
        return list(distinct.values())


def checks(fit: Fit, cluster: str | None = None) -> Checks:
    return Checks(findings(fit, cluster))


def unseen(found: Sequence[Finding]) -> str:
    """The closing sentence."""
    return _UNSEEN_WITH_INSTRUMENTS if any(f.check == "endogeneity" for f in found) else _UNSEEN


def title(finding: Finding) -> str:
    return finding.check.replace("_", " ").capitalize()


def evidence(finding: Finding) -> str:
    """The test behind its size; empty if there is none."""
    if not finding.made or math.isnan(finding.statistic):
        return ""
    # A balanced design can leave a statistic that is zero but for rounding.
    words = f"{finding.test} {formatting.number(round(finding.statistic, 12), 3)}"
    if not math.isnan(finding.p_value):
        words += f", {formatting.p_phrase(finding.p_value)}"
    if adjusted := finding.adjusted:
        words += f"; adjusted for {adjusted.reason}, {formatting.p_phrase(adjusted.p_value)}"
    return words


def _described(finding: Finding) -> str:
    return f"{finding.size} [{test}]" if (test := evidence(finding)) else finding.size


def pasted(advice: Advice, *, command_line: bool = False) -> str:
    """A formula, arguments of `fit`, or a call of `read`."""
    if isinstance(value := advice.value, tuple) and advice.option == "missing":
        if command_line:
            return " ".join(f"--missing={shell_word(str(code))}" for code in value)
        return f"plainfit.read(data, missing={list(value) if value[1:] else value[0]!r})"
    arguments = [(advice.option or "", value), *advice.also]
    spelled = (_argument(*each, command_line) for each in arguments)
    return (" " if command_line else ", ").join(filter(None, spelled))


def _argument(option: str, value: object, command_line: bool) -> str:
    if isinstance(value, tuple):
        each = [_argument(option, item, command_line) for item in value]
        names = ", ".join(item.removeprefix(f"{option}=") for item in each)
        return " ".join(each) if command_line else f"{option}=[{names}]"
    if command_line and value is None:
        return ""
    if command_line:
        flag = "" if option == "formula" else f"--{option.replace('_', '-')} "
        text = str(value)
        if option in ("formula", "where") and not {"'", "`", "\\"} & set(text):
            # So that the whole fits in double quotes, which every shell takes.
            text = text.replace('"', "'")
        return flag + shell_word(text)
    if option == "formula":
        return str(value)
    text = repr(value)
    if isinstance(value, str) and '"' not in value and "'" not in value:
        text = f'"{text[1:-1]}"'
    return f"{option}={text}"


def _advice_cell(advice: tuple[Advice, ...]) -> str | None:
    """A line for each thing to paste; a sentence only where there is none."""
    lines = [pasted(each) for each in advice if each.option]
    return "\n".join(lines) or " ".join(each.words for each in advice) or None


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
