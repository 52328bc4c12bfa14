"""The application, and its shorter commands. `--help` imports them, so nothing heavy is on top."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

import click

import plainfit
from plainfit.cli.auto import auto
from plainfit.cli.choosing import ChoiceFlags
from plainfit.cli.effects import effects
from plainfit.cli.example import example
from plainfit.cli.flags import as_command, flag, positional, repeated
from plainfit.cli.groups import refuse_files, show_groups
from plainfit.cli.options import (
    AsJson,
    By,
    FitFlags,
    Folds,
    Quick,
    ReadFlags,
    Save,
    Scheduler,
    Weights,
    Where,
    file_and_formula,
    files_and_formulas,
    folds_of,
    given,
)
from plainfit.cli.output import show, show_json
from plainfit.cli.predict import new_rows, predict
from plainfit.cli.report import ReportFlags
from plainfit.cli.results import Results, client_of
from plainfit.cli.score import score
from plainfit.errors import PlainfitError, shell_word
from plainfit.examples import CREDITS, example_path
from plainfit.present.escaping import for_terminal

_DEMO_FORMULA = "price ~ bedrooms + area + pool + year_built"
_DEMO_LABELS = (
    "price=Price ($)",
    "bedrooms=Bedrooms",
    "area=Living area (sq ft)",
    "pool=Pool",
    "year_built=Year built",
)
_DEMO_CASE = ("price=180000", "bedrooms=3", "area=1400", "pool=no", "year_built=1975")


def fit(
    arguments: Annotated[Sequence[str], positional("FILE FORMULA")],
    *,
    by: Annotated[
        Sequence[str],
        repeated(
            "--by",
            "COLUMN",
            "A model for each group; with --select, --lasso or --ridge, groups for the folds.",
        ),
    ] = (),
    fitting: FitFlags,
    choice: ChoiceFlags,
    quick: Quick = False,
    as_json: AsJson = False,
    page: ReportFlags,
    save: Save = None,
    scheduler: Scheduler = None,
    reading: ReadFlags,
) -> None:
    """Fit a formula to a file, check its assumptions and explain it.

    FILE is a path, a glob, or - for standard input. FORMULA is in R's notation, in quotes.

    \b
    plainfit fit houses.csv "price ~ bedrooms + area + neighborhood"
    plainfit fit houses.csv "log(price) ~ log(area)" --where "price > 0"
    plainfit fit houses.csv "price ~ ." --select best
    """
    files, formula = file_and_formula(arguments, "fit")
    function, options = choice.call(by, given(fitting))
    source, results = reading.source(files), Results(quick, as_json, page, save, reading)
    groups = by if function == "fit" else None
    if groups and (save is not None or page.report is not None):
        refuse_files(groups)
    results.check(files, source)
    with client_of(scheduler) as client:
        if groups:
            show_groups(plainfit.fit_by(formula, source, groups, client=client, **options), as_json)
        else:
            results.deliver(getattr(plainfit, function)(formula, source, client=client, **options))


def compare(
    arguments: Annotated[Sequence[str], positional("FILE FORMULA FORMULA...")],
    *,
    fitting: FitFlags,
    folds: Folds = None,
    by: By = None,
    as_table: Annotated[
        bool, flag("--table", None, "Set any models side by side, with no test.")
    ] = False,
    intervals: Annotated[
        bool, flag("--intervals", None, "In --table: intervals, not standard errors.")
    ] = False,
    as_json: AsJson = False,
    reading: ReadFlags,
) -> None:
    """Test nested models, each against the one before it.

    Give the compact model first. It may be the mean, or a constant of your own.

    \b
    plainfit compare houses.csv "price ~ area" "price ~ area + neighborhood"
    plainfit compare houses.csv "price ~ 0 + offset(180000)" "price ~ 1"
    plainfit compare houses.csv "price ~ area" "log(price) ~ log(area)" --table
    """
    from plainfit.inference.comparison import comparison
    from plainfit.predict.scoring import error_in
    from plainfit.present.text.model_table import comparison_document

    files, formulas = files_and_formulas(arguments, "compare")
    if len(formulas) < 2:
        raise PlainfitError(
            f"Expected two formulas or more, but found only {formulas[0]!r}.\n"
            'Give the compact model first: plainfit compare houses.csv "price ~ 1" "price ~ area"'
        )
    if intervals and not as_table:
        raise PlainfitError("--intervals is for models side by side. Add --table.")
    if as_table and as_json:
        raise PlainfitError("--table has no JSON form. For each model's, use plainfit fit --json.")
    source = reading.source(files)
    models = [plainfit.fit(formula, source, **given(fitting)) for formula in formulas]
    if as_table:
        show(plainfit.table(*models, intervals=intervals, folds=folds_of(folds), by=by))
        return
    found = comparison([model._fit for model in models], error_in(folds_of(folds), by))
    if as_json:
        show_json({"models": found.table.to_dicts(), "notes": found.notes})
    else:
        show(comparison_document(found))


def describe(
    files: Annotated[Sequence[str], positional("FILE")],
    *,
    response: Annotated[
        str | None,
        flag("--response", "COLUMN", "Rank the columns as predictors of this, or of log(this)."),
    ] = None,
    where: Where = None,
    as_json: AsJson = False,
    reading: ReadFlags,
) -> None:
    """Summarize each column of a file, and find those that matter.

    FILE is a path, a glob, or - for standard input.

    \b
    plainfit describe houses.csv
    plainfit describe houses.csv --response price
    plainfit describe houses.csv --response "log(price)" --where "area < 4000"
    """
    from plainfit.description.description import description
    from plainfit.present.text.description import description_document

    found = description(reading.source(files), response, where)
    if as_json:
        show_json({"rows": found.rows, "columns": found.table.to_dicts(), "notes": found.notes})
    else:
        show(description_document(found))


def steps(
    arguments: Annotated[Sequence[str], positional("FILE FORMULA")],
    *,
    where: Where = None,
    weights: Weights = None,
    new: Annotated[
        Sequence[str], repeated("--new", "NAME=VALUE", "Work out this case's prediction.")
    ] = (),
    reading: ReadFlags,
) -> None:
    """Work a fit by hand, with the file's numbers.

    \b
    plainfit steps houses.csv "price ~ area" --new area=1500
    plainfit steps houses.csv "price ~ 1"
    """
    files, formula = file_and_formula(arguments, "steps")
    model = plainfit.fit(formula, reading.source(files), where=where, weights=weights)
    show(model.steps(new_rows(new, model._fit, reading)[0] if new else None))


def serve(
    model: Annotated[str, positional("MODEL.json", many=False)],
    *,
    host: Annotated[
        str, flag("--host", "ADDRESS", "0.0.0.0 opens it to the network.")
    ] = "127.0.0.1",
    port: Annotated[
        int, flag("--port", "NUMBER", "0 for any free one.", type=click.IntRange(0, 65_535))
    ] = 8000,
) -> None:
    """Serve a saved model as a web form, and as JSON at POST /predict.

    \b
    plainfit fit houses.csv "price ~ bedrooms + area" --save model.json
    plainfit serve model.json
    """
    from plainfit.serve import serve

    def announce(address: str, local: bool) -> None:
        others = "There is no password, and anyone on the network"
        reach = "Only this computer" if local else others
        show(f"Serving at {address}\n{reach} can use it. Press Ctrl-C to stop.")

    serve(model, host, port, announce)


def demo(*, page: ReportFlags) -> None:
    """Fit house prices in a bundled table, to see what plainfit does.

    It writes plainfit-demo.html, or the file that --report names.
    """
    report = "plainfit-demo.html" if page.report is None else page.report
    page = replace(
        page,
        report=report,
        title=page.title or "Is this house priced right?",
        label=[*_DEMO_LABELS, *page.label],
        case=page.case or _DEMO_CASE,
    )
    page.check()
    path = example_path("ames")
    model = plainfit.fit(_DEMO_FORMULA, path)
    show(CREDITS["ames"] + "\n")
    Results().deliver(model)
    page.write(model, ReadFlags())
    show(
        f"\nOpen {for_terminal(report)} in a browser for the report, with its plots.",
        "Try another formula, or your own file:\n"
        f"    plainfit fit {shell_word(str(path))} {shell_word(f'{_DEMO_FORMULA} + neighborhood')}",
    )


_HELP = """Linear regression from a file and a formula: fast, exact, checked and explained.

\b
plainfit demo
plainfit example houses
plainfit fit houses.csv "price ~ bedrooms + area + neighborhood"
"""


def build_app() -> click.Group:
    commands = auto, compare, demo, describe, effects, example, fit, predict, score, serve, steps
    app = click.Group(
        commands=[as_command(each) for each in commands],
        help=_HELP,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    return click.version_option(package_name="plainfit", message="plainfit %(version)s")(app)
