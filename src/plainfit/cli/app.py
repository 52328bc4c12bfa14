"""The Typer application."""

import re
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import plainfit
from plainfit.cli.commands import compare, demo, describe, fit, serve, steps
from plainfit.cli.output import show
from plainfit.cli.predict import predict


class _Command(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        """Each argument as its metavar spells it: `FILE FORMULA`, not `{FILE FORMULA}...`."""
        pieces = super().collect_usage_pieces(ctx)
        return [re.sub(r"^\{(.*)\}(\.\.\.)?$", r"\1", piece) for piece in pieces]


def build_app() -> typer.Typer:
    # Rich's help would take a formula's square brackets for markup, and is slow to import.
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_plainfit)
    for command in (compare, demo, describe, fit, predict, serve, steps):
        app.command(command.__name__, cls=_Command)(command)
    return app


def _show_version(asked: bool) -> None:
    if asked:
        show(f"plainfit {plainfit.__version__}")
        raise typer.Exit


def _plainfit(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Linear regression from a file and a formula: fast, exact, checked and explained.

    \b
    plainfit demo
    plainfit fit houses.csv "price ~ bedrooms + area + neighborhood"
    """
