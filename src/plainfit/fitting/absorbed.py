"""What a fit keeps of its absorbed effects' equations, and works out again for a loaded model."""

from plainfit.fitting.fit import Fit, shared_result
from plainfit.fitting.groups import cells_with
from plainfit.linalg import Floats
from plainfit.linalg.absorb.leverage import Leverage, null_effects
from plainfit.linalg.absorb.solver import Solver
from plainfit.linalg.absorb.tables import LevelTables, level_totals


@shared_result
def effects_solver(fit: Fit) -> Solver:
    cells = cells_with(fit.scanner("This"), ())
    # Every level has rows, so its place among the keys is its number.
    margins = level_totals(cells.codes, map(len, cells.keys), cells.total_weights)
    return Solver(LevelTables.of(cells.codes, margins, cells.total_weights))


@shared_result
def effects_leverage(fit: Fit) -> Leverage:
    return Leverage.of(effects_solver(fit))


@shared_result
def effects_null(fit: Fit) -> tuple[Floats, ...]:
    return null_effects(effects_solver(fit))
