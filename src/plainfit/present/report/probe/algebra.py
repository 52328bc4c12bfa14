"""The sums and products that take the formula's variables to a prediction and its range."""

from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from plainfit.blocks import Block
from plainfit.design.plan import Recipe
from plainfit.fitting.fit import Fit
from plainfit.formula import columns_of
from plainfit.linalg import Floats
from plainfit.predict.absorbed import AbsorbedLevels
from plainfit.predict.cautions import Notes
from plainfit.predict.grid import reference_grid
from plainfit.predict.prediction import NOVEL, UNDETERMINED, PredictOptions
from plainfit.predict.profile import mean_weight, predictor_columns
from plainfit.present.prose.wording import effects_in_words
from plainfit.present.report.probe.lookup import compact, compacted, tabulated
from plainfit.present.report.probe.steps import Steps

# Past this many numbers, each case is given the leverage of the one that the page starts with.
_MOST_FOR_LEVERAGE = 40_000


class AbsorbedParts(NamedTuple):
    """What absorbed effects add to one case."""

    parts: Floats
    """What they take from each column, and from the response."""
    variance: float = 0.0
    words: str = ""


def effects_of(fit: Fit, case: Block | None) -> AbsorbedParts:
    """The case's own, so that Probe starts at its prediction; or else their mean."""
    absorption, parts = fit.design.absorption, np.zeros((fit.design.layout.width + 1, 1))
    if absorption is None:
        return AbsorbedParts(parts[:, 0])
    placed = None if case is None else AbsorbedLevels(fit).of(case, None, Notes(1))
    if placed is None or placed.unknown[0]:
        words = f"{effects_in_words(fit)} at their mean"
        return AbsorbedParts(absorption.means, 1 / fit.sums.weight, words)
    absorption.take_from(parts, placed.groups)
    words = f"{effects_in_words(fit)} as in the case"
    return AbsorbedParts(-parts[:, 0], float(placed.variance[0]), words)


def algebra(
    fit: Fit, steps: Steps, start_variance: float, effects: AbsorbedParts
) -> dict[str, Any]:
    design, model = fit.design, reference_grid(fit).predictor
    plan, weights = design.plan, design.plan.weights
    atoms = [steps.number(atom.node) + (atom.row or 0) for atom in plan.atoms]
    levels = [steps.level(at) for at in range(len(plan.factors))]
    offsets = [steps.number(node) for node in plan.terms.offsets]
    has_weight = weights is None or set(columns_of(weights)) <= set(model.columns)
    band = model.calibration(has_weight).at_level(PredictOptions().level)
    check, novelty = model.estimability, model.profile.novelty
    return {
        "needed": [*atoms, *levels, *offsets],
        "offsets": offsets,
        "weight": steps.number(weights) if weights is not None and has_weight else None,
        "columns": _columns(fit, atoms, levels, effects.parts),
        "constant": design.shifts.response + effects.parts[-1],
        "leverage": _leverage(fit),
        "variance": compact(start_variance),
        "ofEffects": effects.variance,
        "meanWeight": 1 if has_weight else mean_weight(fit),
        "band": {name: _listed(values) for name, values in vars(band).items()},
        "undo": _undo(fit),
        "mixes": check and {name: _listed(values.T) for name, values in vars(check).items()},
        "undetermined": UNDETERMINED,
        "novelty": {
            "rarity": [[levels[at], compacted(parts)] for at, parts in model.rarity.items()],
            "most": compacted(novelty) if len(predictor_columns(plan)) > 1 else [],
            "rounding": compact(model.rounding),
            "note": NOVEL,
        },
    }


def _listed(values: Floats, digits: int = 12) -> list[Any]:
    return (
        compacted(values, digits) if values.ndim == 1 else [_listed(row, digits) for row in values]
    )


def _columns(
    fit: Fit, atoms: list[int], levels: list[int], effects: Floats
) -> list[dict[str, Any]]:
    """A shifted column is the product of its `parts`, `less` a centre, in the rows of its cell."""
    design, solution = fit.design, fit.solution
    recipes, records = _recipes(fit), []
    for at, column in enumerate(design.layout.columns):
        recipe, centre = recipes.get(at, (Recipe((), frozenset(), False), 0.0))
        shifts = {atom: design.shifts.atoms[atom] for atom in recipe.shifted}
        record = {
            "term": column.term,
            "cell": [[levels[factor], level] for factor, level in column.cell],
            "parts": [[atoms[a], power, shifts.get(a, 0)] for a, power in recipe.monomial],
            "less": centre,
            "effect": effects[at],
            "shifted": solution.shifted[at],
            "estimate": np.nan_to_num(solution.estimates[at]),
        }
        records.append({name: value for name, value in record.items() if value})
    return records


def _recipes(fit: Fit) -> dict[int, tuple[Recipe, float]]:
    """For each column that has numbers in it, in the order of `features_of`."""
    design, found = fit.design, dict[int, tuple[Recipe, float]]()
    centres, layout = iter(design.shifts.centres), design.layout
    dense = layout.dense_columns[int(design.plan.terms.intercept) :].tolist()
    for factors, recipes in design.plan.recipes.items():
        for feature, recipe in enumerate(recipes, 1):
            columns = dense[feature - 1 : feature]
            if factors:
                columns = np.ravel(layout.lookups.get((factors, feature), [])).tolist()
            found |= dict.fromkeys(columns, (recipe, next(centres) if recipe.centred else 0.0))
    return found


def _leverage(fit: Fit) -> dict[str, Any] | None:
    """The two parts of `Hat`, with the zeros at the start of each row left out."""
    whitener, coded = fit.hat.whitener, fit.hat.coded_inverse
    coded = np.zeros((0, 0)) if coded is None else coded
    sizes = np.sqrt(coded.diagonal())
    room = (_MOST_FOR_LEVERAGE - int(np.count_nonzero(whitener))) // 2
    # Row by row, since the whole may hold 25 million numbers.
    linked = (
        (at, at + after)
        for at, row in enumerate(coded)
        for after in np.flatnonzero(np.abs(row[at:]) > 1e-9 * sizes[at] * sizes[at:]).tolist()
    )
    pairs = np.array(list(islice(linked, max(room + 1, 0))), dtype=np.intp).reshape(-1, 2)
    if len(pairs) > room:
        return None
    doubled = coded[*pairs.T] * np.where(pairs[:, 0] == pairs[:, 1], 1, 2)
    return {
        "axes": whitener.shape[1],
        "rows": [compacted(np.trim_zeros(row, "f"), 10) for row in whitener],
        "pairs": [*pairs.T.tolist(), compacted(doubled, 10)],
    }


def _undo(fit: Fit) -> dict[str, Any] | None:
    """From the scale of the fit to the response's own units."""
    response = fit.design.response
    if response.curve is None:
        return None
    spread = reference_grid(fit).predictor.profile.response
    room = 5 * (spread.max - spread.min) or 1.0
    with np.errstate(all="ignore"):
        tables = (
            tabulated(response.undo, spread.min - each, spread.max + each, (), False)
            for each in (room, room / 25)
        )
        return next(filter(None, tables)).record()
