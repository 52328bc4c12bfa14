"""What a command does with the model that it fitted: write its files, and show it."""

import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from plainfit.cli.options import ReadFlags, refuse_overwriting
from plainfit.cli.output import show, show_json
from plainfit.cli.report import ReportFlags
from plainfit.present.escaping import for_terminal

if TYPE_CHECKING:
    from plainfit.data.base import Source
    from plainfit.model import Model


@dataclass(frozen=True)
class Results:
    """Call `check` before the fit, and `deliver` while any Dask client is still open."""

    quick: bool = False
    as_json: bool = False
    page: ReportFlags = field(default_factory=ReportFlags)
    save: str | None = None
    reading: ReadFlags = field(default_factory=ReadFlags)

    def check(self, files: Sequence[str], source: "Source") -> None:
        inputs = [*files, *getattr(source, "paths", ()), *self.page.case]
        refuse_overwriting(inputs, [self.save, self.page.report])
        if self.save is not None:
            from plainfit.storage import check_model_path

            check_model_path(self.save)
        self.page.check()

    def deliver(self, model: "Model") -> None:
        # The files come first, so that a pager closed early cannot stop them being written.
        if self.save is not None:
            model.save(self.save)
        self.page.write(model, self.reading)
        if self.as_json:
            show_json(_record(model, self.quick))
        elif self.quick:
            show(model)
        else:
            _show_fit(model)
        for path in filter(None, (self.save, self.page.report)):
            print(f"Wrote {for_terminal(path)}", file=sys.stderr)


def client_of(scheduler: str | None) -> AbstractContextManager[Any]:
    if scheduler is None:
        return nullcontext()
    from plainfit.data.passes.dask import connected

    return connected(scheduler)


def _show_fit(model: "Model") -> None:
    """The summary, the checks and the explanation, each as soon as it is ready."""
    from plainfit.present.prose import explanation

    show(model)
    if _is_checkable(model):
        show(f"\n{model.check().document(command_line=True)}")
    show(f"\n{explanation(model._fit, after_summary=True)}")


def _is_checkable(model: "Model") -> bool:
    from plainfit.checks import is_checkable

    return is_checkable(model._fit)


def _record(model: "Model", quick: bool) -> dict[str, object]:
    record: dict[str, object] = {
        "coefficients": model.coefficients().to_dicts(),
        "stats": asdict(model.stats),
        "notes": model.notes,
    }
    if model._fit.estimator.is_chosen:
        record = _of_search(model) | record
    if absorbed := model._fit.design.absorbed_levels:
        record["absorbed"] = [{"factor": name, "levels": n} for name, n in absorbed.items()]
    if model._fit.errors.first_stages:
        record["first_stage"] = model.first_stage().to_dicts()
    if not quick:
        record["checks"] = model.check().records() if _is_checkable(model) else []
    return record


def _of_search(model: "Model") -> dict[str, object]:
    from plainfit.present.text.chosen import is_no_better, no_tests, stated_score

    score = stated_score(model._fit)
    return {
        "formula": model.formula,
        "score": score and asdict(score),
        "beats_mean": score and not is_no_better(model._fit),
        "caution": no_tests(model._fit),
        "path": model.path().to_dicts(),
    }
