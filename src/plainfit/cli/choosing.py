"""The flags of `plainfit fit` that have the rows choose the model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from plainfit.cli.options import Folds, flag, folds_of
from plainfit.errors import PlainfitError, listed

_TAKES = {
    "select": ("criterion", "folds"),
    "lasso": ("strength", "l1_ratio", "rule", "folds"),
    "ridge": ("strength", "rule", "folds"),
}
# The arguments that only `plainfit.fit` has, with their defaults.
_OF_FIT = {
    "std_errors": "classical",
    "lags": None,
    "quantile": None,
    "loss": "squared",
    "solver": "exact",
}


@dataclass(frozen=True, kw_only=True)
class ChoiceFlags:
    select: Annotated[
        str | None, flag("--select", "METHOD", "Choose the terms: best, forward or backward.")
    ] = None
    criterion: Annotated[
        str | None, flag("--criterion", "NAME", "For --select: bic (the default), aic or cv.")
    ] = None
    lasso: Annotated[bool, typer.Option("--lasso", help="Shrink, and drop weak terms.")] = False
    ridge: Annotated[bool, typer.Option("--ridge", help="Shrink, and keep every term.")] = False
    strength: Annotated[
        float | None, flag("--strength", "NUMBER", "Of the penalty. By default, folds choose it.")
    ] = None
    l1_ratio: Annotated[
        float | None, flag("--l1-ratio", "SHARE", "For --lasso: under 1 is the elastic net.")
    ] = None
    rule: Annotated[
        str | None, flag("--rule", "NAME", "How folds choose the strength: min or 1se.")
    ] = None
    folds: Folds = None

    def call(self, by: Sequence[str], options: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
        """The function of plainfit that they ask for, and its options, from those of `fit`."""
        given = {k: v for k, v in vars(self).items() if v is not None and v is not False}
        function, *others = [name for name in _TAKES if name in given] or ["fit"]
        if others:
            raise PlainfitError(
                f"{_flags([function, *others])} each choose the model in their own way.\n"
                "Give only one."
            )
        given.pop(function, None)
        for name in given:
            if name not in _TAKES.get(function, ()):
                takers = _flags([each for each in _TAKES if name in _TAKES[each]], "or")
                advice = "Add one, or leave it out." if function == "fit" else "Leave it out."
                raise PlainfitError(f"{_flags([name])} is for {takers}.\n{advice}")
        if function == "fit":
            return function, dict(options)
        if clashes := [name for name, default in _OF_FIT.items() if options[name] != default]:
            raise PlainfitError(
                f"--{function} fits the mean by squared error, and gives no standard errors.\n"
                f"Leave out {_flags(clashes)}."
            )
        if len(by) > 1:
            raise PlainfitError(
                f"With --{function}, --by names the groups that folds keep whole.\nGive it once."
            )
        given |= {"folds": folds_of(self.folds), "method": self.select, "by": by[0] if by else None}
        own = {name: value for name, value in given.items() if value is not None}
        return function, {k: v for k, v in options.items() if k not in _OF_FIT} | own


def _flags(names: Sequence[str], last: str = "and") -> str:
    return listed([f"--{name.replace('_', '-')}" for name in names], last)
