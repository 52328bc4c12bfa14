"""What a model remembers of its rows, from one pass. It holds no row, and is saved."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from math import inf, nan, sqrt

import numpy as np

from plainfit.blocks import Codes
from plainfit.design.plan import Plan
from plainfit.design.response import smear_points
from plainfit.errors import PlainfitError
from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit, shared_result
from plainfit.fitting.hat import is_full
from plainfit.fitting.rows import FittedRows
from plainfit.formula import Column, Node, columns_of
from plainfit.linalg import Floats, Indices, Mask
from plainfit.predict.calibration import MOST_POINTS, Calibration, calibrate
from plainfit.predict.held_out import of_search
from plainfit.predict.summed import atom_spreads, column_spreads, level_counts
from plainfit.summaries import merged_fields
from plainfit.summaries.sampling import Sampler
from plainfit.summaries.spreads import Misses, Sizes, Spread

# The level of the range whose coverage `score` reports.
SCORED_LEVEL = 0.95
# Text that is only searched or compared may be free text, which is not for a model file to keep.
_MOST_LABELS = 50
# A miss below this share of the outcome's spread is a zero that was rounded.
_ROUNDING = 1e-12
_NO_POINTS = np.empty((0, 2))
# A few outliers would hide odd mixes, so a new row is held against the tenth most novel row.
_MOST_OUTLIERS, _ROWS_AN_OUTLIER = 10, 300


@dataclass(frozen=True)
class Profile:
    """All of it describes the rows that the fit used. A column's kind is in `plan.types`."""

    numbers: Mapping[str, Spread]
    """Each number, boolean or date column that the formula reads, the response's too."""
    categories: Mapping[str, Mapping[str, int]]
    """Each category column that it reads: the rows in each level. Empty for free or pooled text."""
    atoms: tuple[Spread, ...]
    """For `plan.atoms`."""
    factors: tuple[tuple[int, ...], ...]
    """The rows in each of `design.levels`."""
    response: Spread
    """As it is written: `log(price)`."""
    outcome: Spread
    """In its own units: `price`."""
    typical_miss: float
    """The median distance of a row's outcome from its prediction. NaN in a version 1 file."""
    leave_one_out: Misses
    """In the outcome's units. It has no rows of leverage 1, and none without leverage.

    A chosen model's is from folds that had no part in the choice.
    """
    left_out_miss: float
    """The median of those."""
    coverage: float
    """The share of rows within their leave-one-out range, at `SCORED_LEVEL`."""
    smear: float
    smear_points: Floats
    """With the one above, for `Response.mean`. There are none unless it needs them."""
    novelty: Floats
    """The few largest, in rising order."""
    calibration: Calibration
    unweighted: Calibration | None
    """Of a weighted fit, for a row whose weight is unknown. It is in the response's units."""
    held_out: int = 0
    """Of a chosen model: the rows in the folds that were held out."""
    held_out_r2: float = nan
    """In those, on the scale of the fit and net of any offset."""
    beats_mean: bool = False
    """Whether that is clearly above zero."""


@shared_result
def profile(fit: Fit) -> Profile:
    return measured_profile(fit)


def known_profile(fit: Fit) -> Profile | None:
    """None for an estimator's model, and where the rows have changed or gone since the fit."""
    return profile.kept_by(fit) or _tried_profile(fit)


@shared_result
def _tried_profile(fit: Fit) -> Profile | None:
    with suppress(PlainfitError):
        return profile(fit)
    return None


def profile_for_predicting(fit: Fit) -> Profile:
    """Where there is no profile, what the sums tell: no limits, and the textbook range."""
    return known_profile(fit) or _from_sums(fit)


@shared_result
def _from_sums(fit: Fit) -> Profile:
    unknown = Spread(fit.sums.rows, -inf, inf, whole=False)
    sigma, is_weighted = sqrt(fit.residual_variance), fit.design.plan.spec.weights
    unweighted = Calibration.normal(0.0, sigma / sqrt(mean_weight(fit)), fit.df_residual)
    return Profile(
        numbers=column_spreads(fit),
        categories={},
        atoms=atom_spreads(fit),
        factors=level_counts(fit),
        response=unknown,
        outcome=unknown,
        typical_miss=nan,
        leave_one_out=Misses(),
        left_out_miss=nan,
        coverage=nan,
        smear=0.0,
        smear_points=_NO_POINTS,
        novelty=np.array([inf]),
        calibration=Calibration.normal(0.0, sigma, fit.df_residual),
        unweighted=unweighted if is_weighted else None,
    )


def mean_weight(fit: Fit) -> float:
    return fit.sums.weight / fit.sums.rows


def predictor_columns(plan: Plan) -> tuple[str, ...]:
    """Those of the terms and offsets, in the order written."""
    return columns_of(*plan.terms.variables, *plan.terms.offsets)


def needed_columns(plan: Plan) -> tuple[str, ...]:
    """All that a prediction needs."""
    return tuple(dict.fromkeys((*predictor_columns(plan), *columns_of(*plan.absorbed))))


def formula_columns(plan: Plan) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*columns_of(plan.terms.response), *predictor_columns(plan))))


@dataclass(frozen=True)
class _Wanted:
    sampler: Sampler
    rarity: dict[int, Floats]
    outliers: int
    numbers: tuple[Node, ...]
    texts: tuple[str, ...]
    """The category columns that are not factors as they stand."""


@dataclass(frozen=True)
class _Measured:
    spreads: list[Spread]
    """The wanted numbers, the atoms, the response and the outcome."""
    factors: list[Floats]
    texts: list[Counter[str] | None]
    sizes: Sizes
    misses: Misses
    left_out_sizes: Sizes
    smear: float
    novelty: Floats
    points: tuple[Floats, ...]
    """Runs of fitted values, above their residuals, their leverages and any weights."""


@shared_result
def measured_profile(fit: Fit) -> Profile:
    """From the rows, even if a model file gave the `profile`."""
    plan = fit.design.plan
    names = formula_columns(plan)
    numbers = [name for name in names if plan.types[name].kind != "category"]
    texts = [name for name in names if name not in numbers and Column(name) not in plan.factors]
    hidden = columns_of(*(call for call in plan.learners if call.transform.hides_labels))
    counted: dict[str, dict[str, int]] = {name: {} for name in texts}
    texts = [name for name in texts if name not in hidden]
    wanted = _Wanted(
        Sampler(fit.sums.rows, MOST_POINTS),
        rarities(fit),
        min(_MOST_OUTLIERS, 1 + fit.sums.rows // _ROWS_AN_OUTLIER),
        tuple(map(Column, numbers)),
        tuple(texts),
    )
    scanner = fit.scanner("This", fit.hat).in_order()
    found = scanner.run(partial(_measured, wanted), partial(_merged, wanted.outliers))
    factors = tuple(tuple(int(count) for count in counts) for counts in found.factors)
    counted |= {name: _kept(counts) for name, counts in zip(texts, found.texts, strict=True)}
    for node, levels, counts in zip(plan.factors, fit.design.levels, factors, strict=True):
        if isinstance(node, Column):
            counted[node.name] = dict(zip(levels, counts, strict=True))
    has_leverage, response = fit.supports(Ability.LEVERAGE), fit.design.response
    if fit.estimator.is_chosen:
        held, has_leverage = of_search(fit), True
        found = replace(found, misses=held.misses, left_out_sizes=held.sizes, points=held.points)
    points = weighted_points(found.points)
    calibration, unweighted = _calibrations(fit, points)
    needs_points = fit.predicts_median and response.line is None
    measured = Profile(
        numbers=dict(zip(numbers, found.spreads, strict=False)),
        categories={name: counted[name] for name in names if name in counted},
        atoms=tuple(found.spreads[len(numbers) : -2]),
        factors=factors,
        response=found.spreads[-2],
        outcome=found.spreads[-1],
        typical_miss=_median(found.sizes, found.spreads[-1]),
        leave_one_out=found.misses if has_leverage else Misses(),
        left_out_miss=_median(found.left_out_sizes, found.spreads[-1]) if has_leverage else nan,
        coverage=coverage_of(calibration, points) if has_leverage else nan,
        smear=found.smear / fit.sums.weight,
        smear_points=smear_points(points[1], points[3]) if needs_points else _NO_POINTS,
        novelty=found.novelty,
        calibration=calibration,
        unweighted=unweighted,
    )
    if not fit.estimator.is_chosen:
        return measured
    r2, is_clear = held.against_mean(fit.estimator.groups(fit) is not None)
    return replace(measured, held_out=held.wanted, held_out_r2=r2, beats_mean=is_clear)


def _median(sizes: Sizes, outcome: Spread) -> float:
    median = sizes.median
    return 0.0 if median < _ROUNDING * outcome.sd else median


def _measured(wanted: _Wanted, rows: FittedRows) -> _Measured:
    design, selection, response = rows.design, rows.selection, rows.design.response
    with np.errstate(all="ignore"):
        residuals, fitted, leverage = rows.residuals, rows.fitted, rows.leverage
        full, drawn = leverage == 1, rows.drawn(wanted.sampler)
        usable = ~full if full.any() else slice(None)
        written = np.asarray(selection.response, dtype=np.float64)
        outcome = rows.values(response.outcome) if response.curve else written
        left_out = (response.undo(written - residuals / (1 - leverage)) - outcome)[usable]
        points = [fitted, residuals, leverage, *([] if rows.weights is None else [rows.weights])]
        return _Measured(
            _spreads(wanted, rows, outcome),
            [
                np.bincount(levels, minlength=len(labels)).astype(np.float64)
                for levels, labels in zip(rows.levels, design.levels, strict=True)
            ],
            [_labels(rows, name) for name in wanted.texts],
            Sizes.of(response.undo(fitted) - outcome if response.curve else residuals),
            Misses.of(left_out, outcome[usable]),
            Sizes.of(left_out),
            float(rows.weighted(response.smeared(residuals)).sum()) if response.line else 0.0,
            largest(novelty(rows.variance, rows.levels, wanted.rarity), wanted.outliers),
            (np.array([each.take(drawn) for each in points]),),
        )


def _spreads(wanted: _Wanted, rows: FittedRows, outcome: Floats) -> list[Spread]:
    plan, selection = rows.design.plan, rows.selection
    atoms = [Spread.of(values) for values in selection.atoms]
    known = {atom.node: spread for atom, spread in zip(plan.atoms, atoms, strict=True)}
    known[plan.terms.response] = response = Spread.of(selection.response)
    own = known.get(rows.design.response.outcome) or Spread.of(outcome)
    known[rows.design.response.outcome] = own
    numbers = [known.get(node) or Spread.of(rows.values(node)) for node in wanted.numbers]
    return [*numbers, *atoms, response, own]


def _labels(rows: FittedRows, name: str) -> Counter[str] | None:
    category = rows.column(name)
    assert isinstance(category, Codes)
    counts = np.bincount(category.codes[category.codes >= 0])
    used = np.flatnonzero(counts)
    if len(used) > _MOST_LABELS:
        return None
    return Counter({category.labels[code]: int(counts[code]) for code in used.tolist()})


def _joined(a: Counter[str] | None, b: Counter[str] | None) -> Counter[str] | None:
    return None if a is None or b is None or len(a | b) > _MOST_LABELS else a + b


def _kept(counts: Counter[str] | None) -> dict[str, int]:
    is_free_text = counts is None or 2 * len(counts) > counts.total()
    return {} if counts is None or is_free_text else dict(sorted(counts.items()))


def _merged(outliers: int, a: _Measured, b: _Measured) -> _Measured:
    return merged_fields(
        a,
        b,
        spreads=list(map(Spread.merge, a.spreads, b.spreads)),
        factors=list(map(np.add, a.factors, b.factors)),
        texts=list(map(_joined, a.texts, b.texts)),
        novelty=largest(np.concatenate([a.novelty, b.novelty]), outliers),
    )


def weighted_points(runs: Sequence[Floats]) -> Floats:
    """Fitted values, residuals, leverages and weights."""
    points = np.concatenate(runs, axis=1)
    return points if len(points) > 3 else np.vstack([points, np.ones(points.shape[1])])


def coverage_of(calibration: Calibration, points: Floats) -> float:
    """A row lies in its leave-one-out range just when its scaled residual lies in the band."""
    fitted, residuals, leverage, weights = points[:, ~is_full(points[2])]
    if not (len(fitted) and calibration.sigma > 0):
        return nan
    scaled = residuals * np.sqrt(weights / (1 - leverage))
    low, high = calibration.at_level(SCORED_LEVEL).at(fitted)
    return float(np.mean((low <= scaled) & (scaled <= high)))


def _calibrations(fit: Fit, points: Floats) -> tuple[Calibration, Calibration | None]:
    """For a row with a weight, and for one with none."""
    fitted, residuals, leverage, weights = points[:, ~is_full(points[2])]
    sigma, rest = sqrt(fit.residual_variance), 1 - leverage
    scaled = residuals * np.sqrt(weights / rest)
    if fit.estimator.is_chosen:
        sigma = sqrt(np.mean(scaled**2)) if len(scaled) else nan
    calibration, unweighted = _calibrated(fit, fitted, scaled, sigma), None
    if fit.design.plan.spec.weights:
        # Each leave-one-out miss, over the reach that its row would get if it were new. Equal
        # weights give the calibration of no weights.
        scaled = residuals / np.sqrt(rest * (rest + leverage * mean_weight(fit) / weights))
        sigma = sqrt(np.average(scaled**2, weights=rest)) if sigma > 0 else sigma
        unweighted = _calibrated(fit, fitted, scaled, sigma)
    return calibration, unweighted


def _calibrated(fit: Fit, fitted: Floats, residuals: Floats, sigma: float) -> Calibration:
    centre = 0.0
    if not fit.supports(Ability.MEAN) and len(residuals) > 1 and sigma:
        # Other fits' residuals do not lie about zero.
        centre, sigma = float(residuals.mean()), float(residuals.std(ddof=1))
    # A robust fit is chosen where wild values are many.
    one_in = 100 if fit.supports(Ability.MEAN) else 10
    df = len(residuals) if fit.estimator.is_chosen else fit.df_residual
    return calibrate(fitted, residuals, centre, sigma, df, one_in)


def rarities(fit: Fit) -> dict[int, Floats]:
    """For each category that is a term by itself, one over the weight of each level."""
    found: dict[int, Floats] = {}
    if fit.design.plan.has_bars:
        return found
    weights = np.append(fit.sums.squares[:-1], 0.0)
    for (factors, feature), lookup in fit.design.layout.lookups.items():
        if len(factors) == 1 and not feature:
            levels = weights[lookup[:-1]]
            levels[0] = levels[0] or fit.sums.weight - levels.sum()
            found[factors[0]] = np.divide(1, levels, out=np.zeros_like(levels), where=levels > 0)
    return found


def novelty(variance: Floats, levels: Sequence[Indices], rarity: dict[int, Floats]) -> Floats:
    """How far a row's mix of values lies from the rest of the data.

    Leverage measures that, but a level with m rows adds about 1 / m to it, and one rare level would
    then hide every odd mix of numbers. Novelty is leverage without that part.
    """
    for factor, parts in rarity.items():
        variance = variance - parts.take(levels[factor])
    return variance


def largest(values: Floats, count: int) -> Floats:
    """In rising order."""
    return np.sort(np.partition(values, -count)[-count:] if len(values) > count else values)


def unseen(values: Floats, most_novel: Floats, rounding: float) -> Mask | None:
    """The rows as far out as the data's outliers, other than those outliers themselves, if any."""
    found: Mask = values > most_novel[0] + rounding
    far = found.nonzero()[0]
    if not len(far):
        return None
    found[far] = np.abs(values[far, None] - most_novel).min(axis=1) > rounding
    return found
