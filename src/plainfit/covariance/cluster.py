"""Clustered errors: Stata's figure where it is sound, and CR2 or the jackknife where it is not.

A coefficient is a weighted sum of the responses. Take each cluster's share of its squared weights:
one over the sum of the squared shares is its number of effective clusters. A dummy on 3 of 40 equal
clusters has 3.5, and Stata's 5% test then rejects a true null 17% of the time.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from math import inf
from typing import Self

import numpy as np

from plainfit.covariance import cr2
from plainfit.covariance.cluster_scores import ClusterScores, cluster_scores
from plainfit.covariance.contrasts import coefficient_directions, coordinates
from plainfit.covariance.nesting import Nesting, nesting
from plainfit.covariance.sandwich import PURPOSE, finished
from plainfit.errors import PlainfitError, counted
from plainfit.fitting.fit import Fit
from plainfit.fitting.scan import Scanner
from plainfit.fitting.standard_errors import (
    Covariance,
    ErrorOptions,
    StandardErrors,
    stata_is_sound,
)
from plainfit.linalg import Floats, Mask
from plainfit.notes import Note

# From here up, Stata's 5% test rejects at most about 8% of the time. The margin is for rounding.
ENOUGH_CLUSTERS = 20
_ENOUGH = ENOUGH_CLUSTERS * (1 - 1e-9)
# With more clusters than this, a pass for their shares costs less than their cross products.
_MANY_CLUSTERS = 2_000
# A variance that comes out at less than this share of the truth takes a 5% test to about 9%.
_LEAST_MEASURED = 0.7
# Where nothing can be corrected, this share leaves room for the other ways in which a test errs.
_LEAST_UNCORRECTED = 0.8
_KINDS = {None: "CR2", "HC2": "CR2", "HC3": "CR3"}
_NAMES = {"CR2": "Bell and McCaffrey's (CR2)", "CR3": "the jackknife's (CR3)"}


@dataclass(frozen=True)
class Clustered(Covariance):
    name, takes = "clustered", ("cluster",)
    column: str
    kind: str | None = None
    """'HC0' to 'HC3'. Without it, the data decides."""

    @classmethod
    def chosen(cls, options: ErrorOptions) -> Self:
        kind = options.std_errors
        return cls(options.clusters[0], None if kind == "classical" else kind)

    def errors(self, fit: Fit) -> StandardErrors:
        def measured(scanner: Scanner) -> StandardErrors:
            (scores,) = cluster_scores(fit, scanner, self.columns)
            return finished(fit, *errors_from(fit, self, scores))

        return fit.scanner(PURPOSE).with_columns(self.columns, measured)

    @property
    def arguments(self) -> Mapping[str, object]:
        return {"std_errors": self.kind, "cluster": self.column}

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    @property
    def cluster(self) -> str:
        return self.column

    @property
    def corrects_tests(self) -> bool:
        return self.kind not in ("HC0", "HC1")

    def label(self, errors: StandardErrors) -> str:
        return f"clustered by {self.column} ({errors.kind}, {counted(errors.clusters, 'cluster')})"

    @property
    def allows_for(self) -> str:
        return f"rows that share a value of {self.column}"


def small_sample_factor(found: Nesting, clusters: int, kind: str | None) -> float:
    """Stata's and fixest's."""
    rows, freedom = found.fit.sums.rows, found.df_residual
    return clusters / (clusters - 1) * ((rows - 1) / freedom if kind != "HC0" and freedom else 1.0)


def errors_from(fit: Fit, asked: Clustered, scores: ClusterScores) -> tuple[StandardErrors, float]:
    """The errors, and the largest leverage that they rest on."""
    kind, clusters = asked.kind, len(scores.leverage)
    nested = nesting(fit, scores.scanner, asked.columns, fewest=clusters)
    factor = small_sample_factor(nested, clusters, kind)
    middle = scores.middle * factor
    stata = StandardErrors(asked, kind or "HC1", middle, clusters - 1, clusters, notes=scores.notes)
    largest = min(float(scores.leverage.max()), 1.0)
    if not (fit.solution.sse and fit.solution.rank):
        return stata, largest
    if kind in ("HC0", "HC1"):
        return replace(stata, notes=(*stata.notes, *_on_few_clusters(fit, stata))), largest
    # No contrast's share in a cluster exceeds the cluster's leverage.
    squares = float(scores.leverage @ scores.leverage)
    by_default = kind is None
    enough = by_default and min(largest, squares) * _ENOUGH <= 1
    jointly = by_default and _joint_tests_are_sound(fit, clusters, largest, squares)
    if enough and jointly:
        return stata, largest

    spread_out = fit.solution.kept & ~scores.confined
    affordable = cr2.affordable(clusters, count := int(spread_out.sum()) + nested.direction_count)
    if not (affordable or by_default):
        raise PlainfitError(
            f"{_KINDS[kind]} errors take up to {cr2.MOST_DIRECTIONS} coefficients or absorbed "
            f"levels that span clusters, and up to {cr2.MOST_CELLS:,} for their square times the "
            f"clusters. This model has {count:,}, in {clusters:,} clusters.\n"
            "Give cluster alone, which tests what has enough clusters."
        )
    jointly = jointly and 1 - largest >= _LEAST_MEASURED
    if not affordable or (jointly and clusters > _MANY_CLUSTERS):
        effective, most_missed = np.zeros((2, len(spread_out)))
        directions = coefficient_directions(fit)
        shares = scores.shares(fit, directions[spread_out])
        effective[spread_out] = _effective(shares)
        if jointly and (effective[fit.solution.kept] >= _ENOUGH).all():
            return stata, largest
        if not affordable:
            most_missed[spread_out] = np.minimum(scores.leverage, 1.0) @ shares
            allowed = 1 - _LEAST_UNCORRECTED / factor
            biased = (effective >= _ENOUGH) & (most_missed > allowed)
            # One rough try clears most coefficients, such as a dummy for each period.
            for tries, most in ((1, allowed / 4), (8, allowed)):
                if biased.any():
                    biased[biased] = scores.shares_missed(fit, directions[biased], tries) > most
            return _where_sound(fit, stata, effective, biased, scores.confined), largest
    return _by_products(fit, stata, scores, spread_out, kind, nested)


def _joint_tests_are_sound(fit: Fit, clusters: int, largest: float, squares: float) -> bool:
    """For any hypothesis, by two lower bounds on the degrees of freedom of its Wishart."""
    counts = np.arange(2.0, fit.solution.rank + 1)
    df = (1 - largest) * (counts + 1) / 2 * np.maximum(1 / largest, counts / squares)
    df = np.minimum(df, clusters - 1)
    return largest < 1 and bool(stata_is_sound(counts, df, clusters).all())


def _effective(shares: Floats) -> Floats:
    result: Floats = 1 / np.einsum("gj,gj->j", shares, shares)
    return result


def _span(fit: Fit, columns: Mask, directions: Floats) -> Floats | None:
    """A column's own direction is at right angles to every other column."""
    if np.count_nonzero(columns) == fit.solution.rank:
        return None
    return np.ascontiguousarray(np.linalg.qr(directions[columns].T).Q)


def _on_few_clusters(fit: Fit, errors: StandardErrors) -> Iterator[Note]:
    clusters = errors.clusters
    if clusters < ENOUGH_CLUSTERS:
        yield Note(
            f"With only {clusters} clusters in {errors.cluster}, {errors.kind} errors tend to "
            "be too small. With cluster alone, and no std_errors, they are corrected."
        )
    if clusters - 1 < fit.solution.rank - fit.design.plan.terms.intercept:
        yield Note(
            f"{clusters:,} clusters can test at most {counted(clusters - 1, 'coefficient')} at "
            "once, so there is no F for the whole model, or for a term with more."
        )


def _by_products(
    fit: Fit,
    stata: StandardErrors,
    scores: ClusterScores,
    spread_out: Mask,
    asked: str | None,
    nested: Nesting,
) -> tuple[StandardErrors, float]:
    basis, by_default = _span(fit, spread_out, fit.solution.whitener), asked is None
    products = cr2.cluster_products(fit, scores.scanner, scores.cluster, basis, nested.directions())
    visible = products.visible
    directions, decided = coordinates(visible, coefficient_directions(fit))
    has_error = fit.solution.kept & ~decided
    tested, kind, reason = directions[has_error], _KINDS[asked], None
    effective, measured = np.full((2, len(has_error)), inf)
    effective[has_error] = _effective(products.shares(tested))
    measured[has_error] = products.share_measured(tested)
    if by_default and measured.min() < _LEAST_MEASURED:
        kind = "CR3"
        reason = f"The largest clusters sway {_least(fit, measured)} far more than the rest do"
    small = products.small_sample(kind, tested, has_error)
    if not reason and effective.min() < _ENOUGH:
        fewest = int(10 * effective.min() + 1e-8) / 10
        reason = (
            f"In effect, {_least(fit, effective)} rests on {fewest:g} of "
            f"the {stata.clusters:,} clusters, and Stata's errors need {ENOUGH_CLUSTERS}"
        )
    # The bound on 1 / df is also, roughly, the share of the variance that Stata's figure misses.
    if not reason and (1 - np.vecdot(tested @ small.bound, tested) < _LEAST_MEASURED).any():
        reason = f"The model has many terms for its {stata.clusters:,} clusters"
    errors = replace(stata, visible=visible, small_sample=small)
    errors = _without(fit, errors, decided, _one_cluster_decides(stata))
    if reason or not by_default:
        middle = small.middle if visible is None else visible @ small.middle @ visible.T
        errors = replace(errors, kind=kind, middle=middle)
    if reason and by_default:
        df = np.where(has_error, small.coefficient_df, inf)
        note = Note(
            f"{reason}. So the errors are {_NAMES[kind]}, and each test has its own degrees of "
            f"freedom. The fewest are {df.min():.3g}, for {_least(fit, df)}."
        )
        errors = replace(errors, notes=(*errors.notes, note))
    return errors, float(products.values.max(initial=0.0))


def _least(fit: Fit, values: Floats) -> str:
    return fit.design.layout.names[int(values.argmin())]


def _where_sound(
    fit: Fit, stata: StandardErrors, effective: Floats, biased: Mask, confined: Mask
) -> StandardErrors:
    """Past CR2's limit, only coefficients with enough clusters, and no bias, are tested."""
    sound, kept = (effective >= _ENOUGH) & ~biased, fit.solution.kept
    joint_df = min(float(effective[sound].min(initial=inf)), stata.df)
    errors = replace(stata, visible=_span(fit, sound, fit.solution.root), joint_df=joint_df)
    errors = _without(fit, errors, kept & confined, _one_cluster_decides(stata))
    reason = (
        f"in effect each rests on fewer than {ENOUGH_CLUSTERS} clusters, and the model is too "
        "large to correct for that"
    )
    errors = _without(fit, errors, kept & (effective < _ENOUGH) & ~confined, reason)
    reason = (
        f"the model has so many terms for its {stata.clusters:,} clusters that the error would be "
        "too small, and is too large to correct for that. If a category pairs or groups the "
        "clusters, cluster by it instead"
    )
    return _without(fit, errors, biased, reason)


def _one_cluster_decides(errors: StandardErrors) -> str:
    return (
        f"part of the estimate rests on a single cluster of {errors.cluster}, and one cluster "
        "cannot show how much clusters differ"
    )


def _without(fit: Fit, errors: StandardErrors, columns: Mask, reason: str) -> StandardErrors:
    if not columns.any():
        return errors
    names = fit.design.layout.listed(columns)
    note = Note("There is no clustered error or test for {}: {}.", names, reason)
    return errors.without(columns, note)
