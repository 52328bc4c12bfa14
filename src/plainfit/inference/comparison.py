"""Nested models, each against the one before it, on the rows that they share."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from math import isclose, isnan, nan
from operator import add

import numpy as np
import polars as pl
from scipy.special import fdtrc

from plainfit.covariance import with_covariance
from plainfit.covariance.classical import Classical
from plainfit.covariance.contrasts import complement
from plainfit.covariance.f_tests import JointTest, f_test
from plainfit.data import base
from plainfit.data.base import MissingColumn, Request, Source
from plainfit.data.passes.dataset import Dataset
from plainfit.design.absorbed import as_it_stands
from plainfit.design.design import Design
from plainfit.design.selection import select
from plainfit.errors import PlainfitError, counted, listed
from plainfit.estimators.least_squares import LeastSquares, effects
from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit
from plainfit.fitting.rows import FittedRows
from plainfit.fitting.standard_errors import Covariance, StandardErrors
from plainfit.formula import Column, learners, spell, without_wrapper
from plainfit.formula.nodes import has_several_columns, required_columns
from plainfit.inference.wald import Submodels, lacks_errors, why_untestable
from plainfit.linalg import Floats
from plainfit.linalg.cross_products import CrossProducts
from plainfit.linalg.kernel import products_of
from plainfit.linalg.matrix import Coded, Matrix
from plainfit.tables import frame

_USE_TABLE = "To set any models side by side, use plainfit.table, or the command's --table."
# Two routes to one sum agree far more closely than this.
_SAME = 1e-9
# A column lies within a model that leaves no larger share of its squares.
_WITHIN = 1e-13


@dataclass(frozen=True)
class NestedTests:
    table: pl.DataFrame
    errors: StandardErrors
    df_residual: float
    """The denominator's degrees of freedom in the last test."""
    notes: tuple[str, ...]


@dataclass(frozen=True)
class _Addition:
    """What the augmented model has and the compact one lacks, in the former's whitened basis."""

    directions: Floats
    along: Floats
    """The response along them. Squared, it sums to the fall in SSE."""
    columns: tuple[int, ...]
    """The augmented model's coefficients that the compact one does not name."""


def compare(fits: Sequence[Fit], held_out: Callable[[Fit], float] | None) -> pl.DataFrame:
    """A frame has no room for notes, so they are warnings."""
    result = comparison(fits, held_out)
    for note in result.notes:
        warnings.warn(note, stacklevel=3)
    return result.table


def comparison(given: Sequence[Fit], held_out: Callable[[Fit], float] | None = None) -> NestedTests:
    _refuse_unlike(given)
    covariance = _covariance_of(given)
    fits = list(given)
    additions = list(filter(None, map(_addition_from_sums, fits, fits[1:])))
    if len(additions) < len(fits) - 1:
        fits = _on_shared_rows(given, covariance.columns)
        additions = list(map(_addition, pairwise(fits), pairwise(given)))
    fits[1:] = [with_covariance(fit, covariance) for fit in fits[1:]]
    last = fits[-1]
    tests = [
        _test(compact, augmented, last, addition)
        for (compact, augmented), addition in zip(pairwise(fits), additions, strict=True)
    ]
    counts, notes = [fit.sums.rows for fit in given], []
    if max(counts) != last.sums.rows:
        notes.append(
            f"The models were fitted to different rows ({listed([f'{n:,}' for n in counts])}), so "
            f"they are compared on the {counted(last.sums.rows, 'row')} that they share."
        )
    table = _table(given, fits, tests)
    if held_out is not None:
        # All with the last one's clusters, so that they have the same folds.
        errors = [held_out(fit.with_errors(last.errors)) for fit in fits]
        table = table.with_columns(held_out_rmse=pl.Series(errors))
    return NestedTests(table, last.errors, tests[-1][1].df_residual, (*notes,))


def _formula(fit: Fit) -> str:
    return fit.design.plan.spec.formula


def _refuse_unlike(fits: Sequence[Fit]) -> None:
    for fit in fits:
        fit.estimator.require(Ability.SUMS_OF_SQUARES, "compare()")
    plans = [fit.design.plan for fit in fits]
    responses = list(dict.fromkeys(spell(without_wrapper(plan.terms.response)) for plan in plans))
    if len(responses) > 1:
        raise PlainfitError(
            f"The models are not nested: their responses differ ({listed(responses)}), so their "
            f"squared errors cannot be compared.\n{_USE_TABLE}"
        )
    if len({frozenset(map(frozenset, plan.terms.absorbed)) for plan in plans}) > 1:
        raise PlainfitError(
            "The models absorb different effects, and only terms can be tested.\n"
            f"To test a factor, add it to one model as a term: + C(year). {_USE_TABLE}"
        )
    weights = list(dict.fromkeys(plan.spec.weights or "none" for plan in plans))
    if len(weights) > 1:
        raise PlainfitError(
            f"The models' weights differ ({listed(weights)}), so their squared errors cannot be "
            f"compared.\nFit them with the same weights. {_USE_TABLE}"
        )


def _covariance_of(fits: Sequence[Fit]) -> Covariance:
    chosen = {f.errors.covariance: f.errors.label for f in fits if not f.errors.is_classical}
    if len(chosen) > 1:
        raise PlainfitError(
            f"The models' standard errors differ: {listed(list(chosen.values()))}"
            ".\nChoose one kind for the test, with with_std_errors."
        )
    return next(iter(chosen), Classical())


def _addition(pair: tuple[Fit, Fit], given: tuple[Fit, Fit]) -> _Addition:
    if addition := _nested(*pair):
        return addition
    compact, augmented = (repr(_formula(fit)) for fit in given)
    if _nested(*pair[::-1]):
        raise PlainfitError(
            f"{compact} contains {augmented}, so they are in the wrong order.\n"
            "Put the compact model first, and then the one that adds to it."
        )
    raise PlainfitError(
        f"The models are not nested: {augmented} cannot make every fit that {compact} can, so no "
        f"F test compares them.\n{_USE_TABLE}"
    )


def _nested(compact: Fit, augmented: Fit) -> _Addition | None:
    return _addition_from_sums(compact, augmented) or _addition_from_rows(compact, augmented)


def _table(
    given: Sequence[Fit], fits: Sequence[Fit], tests: Sequence[tuple[float, JointTest]]
) -> pl.DataFrame:
    pre, f, p = np.array([(nan, nan, nan), *((pre, t.f, t.p_value) for pre, t in tests)]).T
    return frame(
        {
            "formula": list(map(_formula, given)),
            "parameters": [fit.sums.rows - fit.df_residual for fit in fits],
            "n": [fit.sums.rows for fit in fits],
            "sse": [fit.solution.sse for fit in fits],
            "df_residual": [fit.df_residual for fit in fits],
            "df": [None, *(test.df for _, test in tests)],
            "pre": pre,
            "f": f,
            "p_value": p,
        }
    )


def _test(
    compact: Fit, augmented: Fit, largest: Fit, addition: _Addition
) -> tuple[float, JointTest]:
    """PRE and the test. As in R, classical tests all take their error from the largest model."""
    df, squares = len(addition.along), float(addition.along @ addition.along)
    sse = augmented.solution.sse
    pre = squares / (squares + sse) if compact.solution.sse else nan
    if augmented.errors.is_classical:
        variance = largest.residual_variance
        f = squares / df / variance if df and variance > 0 else nan
        freedom = largest.df_residual
        return pre, JointTest(f, df, freedom, float(fdtrc(df, freedom, f)))
    test = f_test(augmented, addition.along, addition.directions)
    if df and sse and (isnan(test.f) or lacks_errors(augmented, addition.columns)):
        raise PlainfitError(why_untestable(augmented, addition.columns, df))
    return pre, test


def _addition_from_sums(compact: Fit, augmented: Fit) -> _Addition | None:
    """If the compact model is the augmented one less some columns, on the same rows.

    Names suggest it. The proof is that the augmented model's sums give the compact one's SSE.
    """
    small, large = compact.design, augmented.design
    if not (
        compact.sums.rows == augmented.sums.rows
        and set(small.layout.names) <= set(large.layout.names)
        and set(small.plan.terms.offsets) == set(large.plan.terms.offsets)
    ):
        return None
    columns = _added_columns(compact, augmented)
    directions = Submodels(augmented).lost_without(np.isin(range(large.layout.width), columns))
    along = effects(augmented) @ directions
    implied = augmented.solution.sse + along @ along
    rounding = _SAME**2 * augmented.sums.squares[-1]
    agrees = isclose(implied, compact.solution.sse, rel_tol=_SAME, abs_tol=rounding)
    added = augmented.solution.rank - compact.solution.rank
    return _Addition(directions, along, columns) if agrees and len(along) == added else None


def _addition_from_rows(compact: Fit, large: Fit) -> _Addition | None:
    """For fits to the same rows of one dataset, however they are written. None if not nested."""
    scanner = large.scanner("compare()")
    if compact.solution.rank > large.solution.rank:
        return None
    most_rows = base.block_rows(compact.design.plan.width + large.design.plan.width)
    width = large.design.layout.width
    both = scanner.run(partial(_products, compact.design), add, most_rows)
    products = both.gram()[:width, width + 1 :]
    whitener = large.solution.whitener
    inside = whitener.T @ products[:, :-1] @ compact.solution.whitener
    offsets = whitener.T @ products[:, -1]
    # If any of the compact model's columns sticks out, so does a random mix of them.
    mix = np.random.default_rng(0).standard_normal(compact.solution.rank)
    probes = compact.solution.whitener @ mix, whitener @ (inside @ mix), whitener @ offsets
    left, whole = scanner.run(partial(_leftovers, compact.design, *probes), add)
    if (left > _WITHIN * whole).any():
        return None
    directions = complement(inside)
    along = (effects(large) - offsets) @ directions
    return _Addition(directions, along, _added_columns(compact, large))


def _added_columns(compact: Fit, augmented: Fit) -> tuple[int, ...]:
    shared = set(compact.design.layout.names)
    return tuple(at for at, name in enumerate(augmented.design.layout.names) if name not in shared)


def _beside(compact: Design, rows: FittedRows) -> tuple[FittedRows, Floats]:
    """The compact model's view of the same rows, and what its offset adds."""
    other = FittedRows(compact, select(compact.plan, compact.scope, rows.block))
    offset = np.zeros(rows.count)
    for sign, selection in ((1, other.selection), (-1, rows.selection)):
        if selection.offset is not None:
            offset += sign * selection.offset
    return other, offset


def _products(compact: Design, rows: FittedRows) -> CrossProducts:
    """Of the augmented model's columns, a spare one, the compact model's, and the offset."""
    other, offset = _beside(compact, rows)
    left, right, start = rows.matrix, other.matrix, rows.matrix.width + 1
    dense = np.vstack([left.dense, right.dense, offset])
    columns = np.r_[left.dense_columns, start + right.dense_columns, start + right.width]
    coded = [*left.coded, *(Coded(start + each.columns, each.values) for each in right.coded)]
    return products_of(
        Matrix(start + right.width + 1, dense, columns, coded), rows.weights
    ).compact()


def _leftovers(
    compact: Design, mix: Floats, mix_within: Floats, offset_within: Floats, rows: FittedRows
) -> Floats:
    """For the mix and the offset: the squares that the augmented model leaves, and all of them."""
    other, offset = _beside(compact, rows)
    whole = np.stack([other.matrix.times(mix), offset])
    left = whole - rows.matrix.times(np.column_stack([mix_within, offset_within]))
    return np.asarray(rows.weighted(np.stack([left, whole]) ** 2).sum(axis=-1))


def _on_shared_rows(fits: Sequence[Fit], columns: Sequence[str]) -> list[Fit]:
    """Fitted again, with classical errors, to the rows of one dataset that all of them can use."""
    datasets = [fit.scanner("Comparing these models").data for fit in fits]
    request = _request(datasets, columns)
    for source in dict.fromkeys(data.source for data in reversed(datasets)):
        if again := _reproduced(fits, source, request):
            break
    else:
        raise PlainfitError(
            "The models were not fitted to the same data, or it has changed since.\n"
            "Fit them all to one table, choosing rows with where, or set them side by side with "
            "plainfit.table. For arrays, give the same column the same name in each model."
        )
    if all(fit.sums.rows == fit.sums.rows_read for fit in again):
        return again
    conditions = [list(_conditions(fit)) for fit in again]
    where = _all_of(list(dict.fromkeys(each for mine in conditions for each in mine)))
    try:
        return _fitted(again, again[-1].scanner("compare()").data, where)
    except PlainfitError as error:
        raise PlainfitError(
            f"The models use different rows, and cannot be fitted to those they share.\n{error}"
        ) from None


def _request(datasets: Sequence[Dataset], columns: Sequence[str]) -> Request:
    requests = [data.request for data in datasets]
    names = dict.fromkeys([*(n for r in requests for n in r.names), *columns])
    as_values = {name for r in requests for name in r.names if name not in r.as_labels}
    return Request(
        tuple(names),
        as_labels=frozenset(names) - as_values,
        types={name: type_ for r in requests for name, type_ in r.types.items()},
        where=tuple(each for r in requests for each in r.where),
        series=next((r.series for r in requests if r.series), None),
    )


def _reproduced(fits: Sequence[Fit], source: Source, request: Request) -> list[Fit] | None:
    """The same fits from this source, if it holds the rows of all of them."""
    try:
        data = Dataset.of(source, request)
    except MissingColumn:
        return None
    again = _fitted(fits, data)
    return again if all(map(_same, fits, again)) else None


def _same(a: Fit, b: Fit) -> bool:
    has_shape = (a.sums.rows, a.solution.rank) == (b.sums.rows, b.solution.rank)
    return has_shape and isclose(a.solution.sse, b.solution.sse, rel_tol=_SAME)


def _fitted(fits: Sequence[Fit], data: Dataset, where: str | None = None) -> list[Fit]:
    again = []
    for plan in (fit.design.plan for fit in fits):
        spec = replace(plan.spec, formula=plan.without_dot, where=where or plan.spec.where)
        again.append(LeastSquares().fit(spec, data))
        data = again[-1].scanner("compare()").data
    return [fit.with_data(data) for fit in again]


def _conditions(fit: Fit) -> Iterator[str]:
    """What a row must meet to be used by this fit, weights aside."""
    if fit.sums.rows == fit.sums.rows_read:
        return
    plan = fit.design.plan
    if plan.where is not None:
        yield spell(plan.where)
    cluster = list(map(Column, plan.spec.roles))
    for node in (*plan.predictors, *map(as_it_stands, plan.absorbed), *cluster):
        fits_in_where = not (has_several_columns(node) or learners(node))
        for part in [node] if fits_in_where else map(Column, required_columns(node)):
            yield f"not missing({spell(part)})"


def _all_of(conditions: Sequence[str]) -> str | None:
    """Joined as a balanced tree, since a condition may nest only so deep."""
    if len(conditions) < 2:
        return next(iter(conditions), None)
    half = len(conditions) // 2
    return f"({_all_of(conditions[:half])}) and ({_all_of(conditions[half:])})"
