"""Predict each fold's rows from a fit to the others, which learns and searches afresh."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial, reduce
from math import ceil, exp, nan, sqrt

import numpy as np

from plainfit.blocks import Block, rows_at
from plainfit.data.passes.dataset import Dataset
from plainfit.data.passes.progress import Progress
from plainfit.errors import PlainfitError
from plainfit.fitting.first_pass import rows_used
from plainfit.fitting.fit import Fit, shared_result
from plainfit.fitting.folds import USUAL_FOLDS, Folds, dealt, rows_by_fold
from plainfit.fitting.rows import FittedRows
from plainfit.inference.combination import estimability
from plainfit.linalg import Floats
from plainfit.predict.calibration import MOST_POINTS
from plainfit.summaries import merged_fields
from plainfit.summaries.sampling import Sampler
from plainfit.summaries.spreads import Misses, Sizes

# A search is run again for only as many folds as hold this many rows.
_ENOUGH_ROWS = 6_000
# The fits that one pass predicts from hold about this many numbers in each of their matrices.
_MOST_CELLS = 20_000_000
# An R² has a standard error of about 2 √(R² / n), so it is two of them above zero once n R² is 16.
_CLEAR = 16
_FEWEST_FOLDS = 5


@dataclass(frozen=True)
class HeldOut:
    wanted: int
    """The rows of the folds that were held out, whether or not they could be predicted."""
    misses: Misses
    sizes: Sizes
    points: tuple[Floats, ...]
    """As a profile has them: what a row with that leave-one-out error would show."""
    sums: Floats
    """By fold, on the scale of the fit: of weights, the response, its squares, squared misses."""

    merge = merged_fields

    def against_mean(self, has_groups: bool) -> tuple[float, bool]:
        """R² on the scale of the fit, and whether chance could not well give so much."""
        weight, total, squares, missed = self.sums[:, self.sums[0] > 0]
        mean = total.sum() / (weight.sum() or 1.0)
        guessed = squares - 2 * mean * total + mean**2 * weight
        if not guessed.sum() > 0:
            return nan, False
        left, gains = float(missed.sum() / guessed.sum()), guessed - missed
        is_clear = left < exp(-_CLEAR / self.misses.n)
        if has_groups and len(gains) >= _FEWEST_FOLDS:
            # The rows of a group may be alike, so the folds must agree too.
            is_clear &= bool(gains.mean() > 2 * gains.std(ddof=1) / sqrt(len(gains)))
        return 1 - left, is_clear


@shared_result
def held_out(fit: Fit, folds: int | str, by: str | None) -> HeldOut:
    return fit.estimator.searched(fit).with_restarts(partial(_held_out, fit, folds, by, 1.0))


@shared_result
def of_search(fit: Fit) -> HeldOut:
    """What a chosen model states as its error, and makes its ranges from."""
    by, share = fit.estimator.groups(fit), _ENOUGH_ROWS / fit.sums.rows
    return fit.estimator.searched(fit).with_restarts(
        partial(_held_out, fit, USUAL_FOLDS, by, share)
    )


def _held_out(fit: Fit, asked: int | str, by: str | None, share: float, data: Dataset) -> HeldOut:
    scanner, estimator = fit.scanner("The error in folds"), fit.estimator
    used = partial(rows_used, fit.design.plan, fit.design.scope)
    # A search may have folds of its own, and these must not be the same.
    seed = int(estimator.is_chosen and not isinstance(asked, str))
    folds, data = dealt(data, asked, by, used, seed)
    wanted = range(min(ceil(share * folds.count - 1e-9), folds.count) or 1)
    sampler = Sampler(fit.sums.rows, MOST_POINTS)
    with Progress(None, "Holding out") as progress:
        parts = (
            replace(scanner, data=data).run(partial(_of_rows, folds, fits, sampler), HeldOut.merge)
            for fits in _batches(estimator.refits(fit, data, folds, wanted), progress)
        )
        return reduce(HeldOut.merge, parts)


def _batches(
    fits: Iterator[Fit | PlainfitError], progress: Progress
) -> Iterator[dict[int, Fit | None]]:
    """A fold whose fit is refused goes unscored, unless they all are."""
    batch: dict[int, Fit | None] = {}
    refusal, has_any, cells = None, False, 0
    for fold, fit in enumerate(fits):
        progress.tell(f"fold {fold + 1:,}")
        if cells > _MOST_CELLS:
            yield batch
            batch, cells = {}, 0
        if isinstance(fit, PlainfitError):
            batch[fold], refusal = None, fit
        else:
            batch[fold], has_any = fit.with_data(None), True
            cells += fit.design.layout.width**2
    if not has_any:
        raise PlainfitError(f"The model cannot be fitted with any fold left out.\n{refusal}")
    yield batch


def _of_rows(
    folds: Folds, fits: Mapping[int, Fit | None], sampler: Sampler, rows: FittedRows
) -> HeldOut:
    index, response, wanted = rows.index, rows.design.response, 0
    fitted, variance = np.full((2, rows.count), np.nan)
    with np.errstate(all="ignore"):
        codes = folds.of(rows.block)[index]
        for fold, own in enumerate(rows_by_fold(codes, folds.count)):
            wanted += len(own) * (fold in fits)
            if len(own) and (fit := fits.get(fold)) is not None:
                fitted[own], variance[own] = as_new(fit, rows_at(rows.block, index[own]))
        outcome = rows.values(response.outcome)
        misses = response.undo(fitted) - outcome
        rest = 1 / (1 + rows.weighted(variance))
        points = [fitted, (rows.selection.response - fitted) * rest, 1 - rest]
        points += [] if rows.weights is None else [rows.weights]
        known, drawn = np.isfinite(misses), rows.drawn(sampler)
        sample = np.array([each.take(drawn[known[drawn]]) for each in points])
        parts = np.ones(rows.count), rows.response, rows.response**2, (points[1] / rest) ** 2
        sums = [np.bincount(codes[known], rows.weighted(e)[known], folds.count) for e in parts]
        misses, outcome = misses[known], outcome[known]
        return HeldOut(
            wanted, Misses.of(misses, outcome), Sizes.of(misses), (sample,), np.array(sums, float)
        )


def fitted_in_folds(fit: Fit, block: Block, count: int, by: str | None) -> Floats:
    """Each row's fitted value from the other folds, or NaN. `block` is the whole of the table."""
    data, fitted = fit.scanner("The error in folds").data, np.full(block.rows, np.nan)
    folds, data = dealt(data, count, by, lambda _: None)
    places = rows_by_fold(folds.of(replace(block, start=0)), folds.count)
    fits = fit.estimator.refits(fit, data, folds, range(folds.count))
    for own, each in zip(places, fits, strict=True):
        if isinstance(each, Fit):
            fitted[own] = as_new(each, rows_at(block, own))[0]
    return fitted


def as_new(fit: Fit, block: Block) -> tuple[Floats, Floats]:
    """Fitted values, NaN where the fit has none, and their variance over sigma squared."""
    absorbed = None
    if fit.design.absorption is not None:
        from plainfit.predict.absorbed import AbsorbedLevels
        from plainfit.predict.cautions import Notes

        absorbed = AbsorbedLevels(fit).of(block, None, Notes(block.rows))
    new = fit.design.new_rows(block, groups=absorbed.groups if absorbed else ())
    fitted = new.matrix.times(fit.solution.shifted) + fit.design.shifts.response
    fitted += 0.0 if new.offset is None else new.offset
    for unknown in (
        *(levels < 0 for levels in new.levels),
        *([absorbed.unknown] if absorbed else []),
    ):
        fitted[unknown] = np.nan
    if (check := estimability(fit)) is not None:
        fitted[check.undetermined(new.matrix)] = np.nan
    return fitted, fit.hat.variance(new.matrix) + (absorbed.variance if absorbed else 0.0)
