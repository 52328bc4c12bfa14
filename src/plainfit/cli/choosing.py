"""The flags of `plainfit fit` that have the rows choose the model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from plainfit.cli.flags import flag
from plainfit.cli.options import (
    Folds,
    folds_of,
    given,
    spelled,
)
from plainfit.errors import PlainfitError

_TAKES = {
    "select": ("criterion", "folds"),
    "lasso": ("strength", "l1_ratio", "rule", "folds"),
    "ridge": ("strength", "rule", "folds"),
}
_ONLY_OF_FIT = ("std_errors", "lags", "quantile", "loss", "solver")


@dataclass(frozen=True, kw_only=True)
class ChoiceFlags:
    select: Annotated[
        str | None, flag("--select", "METHOD", "Choose the terms: best, forward or backward.")
    ] = None
    criterion: Annotated[
        str | None, flag("--criterion", "NAME", "For --select: bic (the default), aic or cv.")
    ] = None
    lasso: Annotated[bool, flag("--lasso", None, "Shrink, and drop weak terms.")] = False
    ridge: Annotated[bool, flag("--ridge", None, "Shrink, and keep every term.")] = False
    strength: Annotated[
        float | None,
        flag("--strength", "NUMBER", "Of the penalty. By default, folds choose it.", type=float),
    ] = None
    l1_ratio: Annotated[
        float | None,
        flag("--l1-ratio", "SHARE", "For --lasso: under 1 is the elastic net.", type=float),
    ] = None
    rule: Annotated[
        str | None, flag("--rule", "NAME", "How folds choose the strength: min or 1se.")
    ] = None
    folds: Folds = None

    def call(self, by: Sequence[str], options: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
        """The function of plainfit that they ask for, and its options, from those of `fit`."""
        asked = given(self)
        function, *others = [name for name in _TAKES if name in asked] or ["fit"]
        if others:
            raise PlainfitError(
                f"{spelled([function, *others])} each choose the model in their own way.\n"
                "Give only one."
            )
        asked.pop(function, None)
        for name in asked:
            if name not in _TAKES.get(function, ()):
                takers = spelled([each for each in _TAKES if name in _TAKES[each]], "or")
                advice = "Add one, or leave it out." if function == "fit" else "Leave it out."
                raise PlainfitError(f"{spelled([name])} is for {takers}.\n{advice}")
        if function == "fit":
            return function, dict(options)
        if clashes := [name for name in _ONLY_OF_FIT if name in options]:
            raise PlainfitError(
                f"--{function} fits the mean by squared error, and gives no standard errors.\n"
                f"Leave out {spelled(clashes)}."
            )
        if len(by) > 1:
            raise PlainfitError(
                f"With --{function}, --by names the groups that folds keep whole.\nGive it once."
            )
        asked |= {"folds": folds_of(self.folds), "method": self.select, "by": by[0] if by else None}
        own = {name: value for name, value in asked.items() if value is not None}
        return function, {**options, **own}
