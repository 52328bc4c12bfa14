"""The flags of a report, for every command that writes one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from plainfit.cli.flags import flag, repeated
from plainfit.cli.options import (
    ReadFlags,
)
from plainfit.cli.predict import new_rows
from plainfit.errors import PlainfitError

if TYPE_CHECKING:
    from plainfit.model import Model


@dataclass(frozen=True, kw_only=True)
class ReportFlags:
    report: Annotated[str | None, flag("--report", "OUT.html", "Write an interactive report.")] = (
        None
    )
    title: Annotated[str | None, flag("--title", "TEXT", "The report's title.")] = None
    label: Annotated[
        Sequence[str], repeated("--label", "COLUMN=NAME", 'As in "area=Living area (sq ft)".')
    ] = ()
    case: Annotated[
        Sequence[str], repeated("--case", "NAME=VALUE", "A case to lead the report, or its file.")
    ] = ()

    def check(self) -> None:
        if self.report is None:
            if self.title is not None or self.label or self.case:
                raise PlainfitError(
                    "--title, --label and --case are for a report. Add --report OUT.html."
                )
            return
        from plainfit.present.report import check_report_path

        check_report_path(self.report)
        self._labels()

    def write(self, model: "Model", reading: ReadFlags) -> None:
        if self.report is not None:
            case = new_rows(self.case, model._fit, reading)[0] if self.case else None
            model.report(self.report, title=self.title, labels=self._labels(), case=case)

    def _labels(self) -> dict[str, tuple[str, str]]:
        """Brackets at the end of a name hold its unit."""
        labels = {}
        for text in self.label:
            if not (found := re.fullmatch(r"(.+?)=(.*?) *(?:\(([^()]*)\))?", text, re.DOTALL)):
                raise PlainfitError(
                    f"Expected COLUMN=NAME after --label, but found {text!r}.\n"
                    'Write it like --label "area=Living area (sq ft)".'
                )
            labels[found[1]] = found[2], found[3] or ""
        return labels
