"""Click commands from plain functions. A parameter's annotation holds its flag.

Typer reads annotations too, but takes a fifth of a short run to import.
"""

import inspect
import sys
from collections.abc import Callable
from dataclasses import is_dataclass
from typing import Any

import click

from plainfit.cli.output import INTERRUPTED
from plainfit.cli.startup import defer_unused_numpy

Declaration = Callable[[inspect.Parameter], click.Parameter]


def flag(name: str, metavar: str | None, help: str, **settings: Any) -> Declaration:
    """With no `metavar` it is a switch. The `settings` are Click's."""
    return lambda parameter: click.Option(
        [name, parameter.name],
        metavar=metavar,
        help=help,
        default=parameter.default,
        show_default=True,
        is_flag=metavar is None,
        **settings,
    )


def repeated(name: str, metavar: str, help: str) -> Declaration:
    return flag(name, metavar, f"{help} May be repeated.", multiple=True)


def positional(metavar: str, *, many: bool = True) -> Declaration:
    return lambda parameter: click.Argument(
        [parameter.name],
        metavar=metavar,
        nargs=-1 if many else 1,
        required=parameter.default is parameter.empty,
    )


def as_command(function: Callable[..., None]) -> click.Command:
    """A parameter that is a dataclass stands for the flags of its fields."""
    own = inspect.signature(function).parameters.values()
    kinds: dict[str, Any] = {p.name: p.annotation for p in own if is_dataclass(p.annotation)}
    fields = {name: inspect.signature(kind).parameters for name, kind in kinds.items()}
    parameters = [each for p in own for each in fields.get(p.name, {p.name: p}).values()]

    def run(**values: Any) -> None:
        for name, kind in kinds.items():
            values[name] = kind(**{field: values.pop(field) for field in fields[name]})
        try:
            defer_unused_numpy()
            function(**values)
        except KeyboardInterrupt:  # Click would print "Aborted!", and exit with 1.
            sys.exit(INTERRUPTED)

    declared = [each.annotation.__metadata__[0](each) for each in parameters]
    return click.Command(function.__name__, callback=run, params=declared, help=function.__doc__)
