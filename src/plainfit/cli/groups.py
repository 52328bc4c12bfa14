"""`plainfit fit --by`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from plainfit.cli.output import records_of, show, show_json
from plainfit.errors import PlainfitError, shell_word

if TYPE_CHECKING:
    from plainfit.models import Models


def refuse_files(by: Sequence[str]) -> None:
    from plainfit.formula import Column, spell

    condition = " and ".join(f"{spell(Column(name))} == 'VALUE'" for name in by)
    raise PlainfitError(
        "--save and --report are for one model, and --by fits one for each group.\n"
        f"For one group, put --where {shell_word(condition)} in place of --by. "
        "In Python, use models[key].save(path) or models[key].report(path)."
    )


def show_groups(models: "Models", as_json: bool) -> None:
    if not as_json:
        show(models)
        return
    tables = {"coefficients": models.coefficients(), "stats": models.stats()}
    records = {name: records_of(table) for name, table in tables.items()}
    show_json({**records, "notes": models.notes})
