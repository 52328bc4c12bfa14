"""How much wider is each term's standard error for its overlap with the others?

This is the VIF, or for a term of several columns Fox and Monette's GVIF. With V the covariance of
the slopes and C its inverse, a term's is det(V[term]) * det(C[term]). All the other columns taken
together have the same value, so a category of 2,000 levels is worked out from the few that remain.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import exp, inf, log, nan
from operator import attrgetter

import numpy as np
import polars as pl
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpotrf, dtrtri

from plainfit.checks import remedies
from plainfit.checks.finding import Advice, Finding, multiple, percent, unchecked
from plainfit.checks.proposals import Need, Proposal
from plainfit.errors import listed
from plainfit.fitting.fit import Fit, shared_result
from plainfit.formula import Term, columns_of
from plainfit.formula.spelling import term_label
from plainfit.linalg import Floats, Indices, Mask
from plainfit.linalg.elimination import eliminate
from plainfit.tables import frame

_NAME = "collinearity"
# For the VIF, or the GVIF to the power 1 / columns.
_SLIGHT, _NOTABLE, _LARGE = 1.1, 5.0, 10.0
# Of a predictor's variation, once the absorbed effects are out of it.
_LITTLE_LEFT = 0.05
_LARGEST_LOG = 700
_MANY_COLUMNS, _SOUND_PIVOT = 200, 1e-6
_BY_SIZE = attrgetter("per_column")


@dataclass(frozen=True)
class Inflation:
    term: Term
    columns: Indices
    """Among the slopes that have an estimate."""
    log_gvif: float

    @property
    def gvif(self) -> float:
        return exp(self.log_gvif) if self.log_gvif < _LARGEST_LOG else inf

    @property
    def per_column(self) -> float:
        return exp(min(self.log_gvif / len(self.columns), _LARGEST_LOG))

    @property
    def label(self) -> str:
        return term_label(self.term)

    @property
    def widening(self) -> str:
        errors = "errors" if len(self.columns) > 1 else "error"
        return f"the standard {errors} of {self.label} {multiple(self.per_column**0.5)} times wider"


def vif_table(fit: Fit) -> pl.DataFrame:
    """A wholly redundant term has no value, and the others' are those of the model without it."""
    found = {each.term: (each.gvif, len(each.columns)) for each in inflations(*slopes(fit))}
    terms = fit.design.plan.terms.terms
    vifs, df = np.array([found.get(term, (nan, 0)) for term in terms]).reshape(-1, 2).T
    labels = pl.Series(map(term_label, terms), dtype=pl.String)
    return frame({"term": labels, "vif": vifs, "df": df.astype(np.int64)})


@shared_result
def collinearity(fit: Fit) -> Finding:
    finding = _among_kept(fit)
    if not (size := " ".join(_little_left(fit))):
        return finding
    if finding.verdict == "ok":
        return replace(finding, verdict="note", size=size)
    return replace(finding, size=f"{finding.size} {size}")


def _little_left(fit: Fit) -> Iterator[str]:
    names, kept, others = fit.design.layout.names, fit.solution.kept, "other terms"
    if fit.design.absorption is not None and (places := np.flatnonzero(kept).tolist()):
        shares = {at: fit.sums.squares[at] / fit.overall_sums.centred(at)[at] for at in places}
        if shares[at := min(shares, key=shares.__getitem__)] < _LITTLE_LEFT:
            yield (
                f"The effects leave only {percent(shares[at])} of the variation in {names[at]}. "
                "Its slope rests on that alone, so errors in measuring it count for more."
            )
    if lost := [names[at] for at in np.flatnonzero(~kept)]:
        others = others if fit.design.absorption is None else f"effects and the {others}"
        yield f"The {others} leave nothing to estimate for {listed(lost, most=3)}: see the notes."


def _among_kept(fit: Fit) -> Finding:
    root, terms = slopes(fit)
    found = inflations(root, terms)
    if not found:
        return unchecked(_NAME, "the model has no predictors")
    worst = max(found, key=_BY_SIZE)
    values = ("GVIF" if len(worst.columns) > 1 else "VIF", worst.gvif)
    if len(found) == 1:
        return Finding(_NAME, "ok", "With one term, there is nothing to overlap.", *values)
    if worst.per_column < _NOTABLE:
        size = f"At worst, overlap makes {worst.widening}."
        size = size if worst.per_column >= _SLIGHT else "The terms hardly overlap."
        return Finding(_NAME, "ok", size, *values)
    return _overlap(fit, root, found, worst, values)


def slopes(fit: Fit) -> tuple[Floats, list[tuple[Term, Indices]]]:
    """A triangular root of V, with rows of length 1, and each term's rows in it."""
    plan, (root, kept) = fit.design.plan, _least_squares_root(fit)
    intercept = int(plan.terms.intercept)
    kept[:intercept] = False
    root = root[kept, intercept:]
    root /= np.sqrt(np.vecdot(root, root))[:, None]
    places, terms = kept.cumsum() - 1, []
    for at, term in enumerate(plan.terms.terms):
        columns = fit.design.layout.columns_of_term(at)
        if kept[columns].any():
            terms.append((term, places[columns[kept[columns]]]))
    return root, terms


def _least_squares_root(fit: Fit) -> tuple[Floats, Mask]:
    """Of the inverse of X'WX, with the columns that are not redundant."""
    if fit.solution.method != "penalized" and not fit.design.plan.terms.instruments:
        return fit.solution.root, fit.solution.kept.copy()
    # Their own roots have the penalty, or the instruments, in them.
    gram = fit.sums.products.gram()[:-1, :-1]
    found = eliminate(gram, None, np.zeros(len(gram)), fit.sums.rows)
    kept = np.flatnonzero(found.kept[:-1])
    whitener = found.residuals[:, kept] / np.sqrt(found.squares[kept])
    return fit.design.unshift().plain(whitener)[:-1], found.kept[:-1]


def inflations(root: Floats, terms: Sequence[tuple[Term, Indices]]) -> list[Inflation]:
    if len(terms) < 2:
        return [Inflation(term, columns, 0.0) for term, columns in terms]
    everything = np.arange(len(root))
    sides = [c if 2 * len(c) <= len(root) else np.delete(everything, c) for _, c in terms]
    needed = np.unique(np.concatenate(sides))
    inverse = _inverse_columns(root, needed).T
    logs = (_log_det(root[side]) + _log_det(inverse[needed.searchsorted(side)]) for side in sides)
    return [Inflation(*term, max(0.0, each)) for term, each in zip(terms, logs, strict=True)]


def _inverse_columns(root: Floats, columns: Indices) -> Floats:
    if 3 * len(columns) > len(root) > _MANY_COLUMNS:
        inverse: Floats = dtrtri(np.triu(root).T, lower=True, overwrite_c=True)[0]
        return inverse[columns].T
    units = np.zeros((len(root), len(columns)))
    units[columns, np.arange(len(columns))] = 1.0
    result: Floats = solve_triangular(root, units, check_finite=False)
    return result


def _triangle(columns: Floats) -> Floats:
    return np.asarray(np.linalg.qr(columns, mode="r"))


def _log_det(rows: Floats) -> float:
    """Of `rows @ rows.T`, whose condition number is squared: it is formed only to save seconds."""
    if len(rows) == 1:
        return log(rows[0] @ rows[0])
    if len(rows) > _MANY_COLUMNS:
        rows = rows.compress(rows.any(axis=0), axis=1)
        products = rows @ rows.T
        lower, failed = dpotrf(products.T, lower=True)
        if not failed and (lower.diagonal() ** 2 > _SOUND_PIVOT * products.diagonal()).all():
            return 2 * float(np.log(lower.diagonal()).sum())
    return 2 * float(np.log(np.abs(_triangle(rows.T).diagonal())).sum())


def _overlap(
    fit: Fit, root: Floats, found: list[Inflation], worst: Inflation, values: tuple[str, float]
) -> Finding:
    """Judged without powers and interactions, which overlap their own variables by design."""
    views = _views(fit, root, found)
    built, worst = worst, max((e for _, terms in views for e in terms), key=_BY_SIZE, default=worst)
    if not views or worst.per_column < _NOTABLE:
        size = (
            f"Overlap makes {built.widening}, but it comes from powers and interactions, and "
            "does no harm to predictions or to the tests of the highest terms."
        )
        if views and not fit.design.plan.terms.has_constant:
            size = "What overlap there is comes from how the terms are built, and does no harm."
        return Finding(_NAME, "note", size, *values, terms=(built.label,))
    if worst.term != built.term:
        values = (f"{values[0]} of {built.label}", values[1])
    root, found = next(view for view in views if any(each is worst for each in view[1]))
    partner = _partner(root, found, worst)
    names = (worst.label, partner.label)
    size = f"Overlap, most of all with {partner.label}, makes {worst.widening}."
    if not fit.design.plan.spans_constant:
        size += " With no intercept, that includes the overlap of their means."
        return Finding(_NAME, "note", size, *values, terms=names)
    size += " Predictions are not harmed, but the two are hard to tell apart."
    if worst.per_column < _LARGE:
        return Finding(_NAME, "note", size, *values, terms=names)
    advice = (_dropping_one(fit, worst, partner),)
    return Finding(_NAME, "problem", size, *values, advice=advice, terms=names)


def _dropping_one(fit: Fit, *pair: Inflation) -> Advice:
    plan = fit.design.plan
    unwanted = ([t for t in plan.terms.terms if _reads(each.term) <= _reads(t)] for each in pair)
    formulas = [remedies.dropping(plan, terms) for terms in unwanted]
    return Proposal(
        "If you need only one of them, drop the other",
        "formula",
        need=Need.NO_COST,
        subject=f"Dropping {pair[0].label} or {pair[1].label}",
        rivals=lambda _: formulas,
    )


def _reads(term: Term) -> frozenset[str]:
    return frozenset(columns_of(*term))


def _views(fit: Fit, root: Floats, found: list[Inflation]) -> list[tuple[Floats, list[Inflation]]]:
    """Smaller models in which no term overlaps another by design, each with two terms or more.

    One has the first term of each variable. For `g / (a + b)`, where a and b come only within g,
    another sets g:a against g:b, with g taken as given. With powers, another sets each variable's
    last term against the others', with its earlier ones taken as given.
    """
    plan, layout = fit.design.plan, fit.design.layout
    products = {
        term
        for at, term in enumerate(plan.terms.terms)
        if len(term) > 1
        or any(len(layout.columns[c].monomial) > 1 for c in layout.columns_of_term(at)[:1])
    }
    first: dict[frozenset[str], Inflation] = {}
    for each in sorted(found, key=lambda each: each.term in products):
        if each.term not in products or not _reads(each.term) <= frozenset().union(*first):
            first.setdefault(_reads(each.term), each)
    # With no intercept, the category that keeps every level stands in for one.
    stands_in = plan.spans_constant and not plan.terms.has_constant
    constant = [each for each in found if stands_in and each.term[0] in plan.factors][:1]
    main = [each for each in first.values() if each.term not in products]
    if len(main) == len(found) and not constant:
        return [(root, found)]
    views = [_alone(root, main, constant)]
    single = [each for each in found if each.term not in products]
    last = {_reads(each.term): each for each in single}
    if earlier := [each for each in single if last[_reads(each.term)] is not each]:
        views.append(_alone(root, list(last.values()), constant + earlier))
    if nested := [names for names, each in first.items() if each.term in products]:
        outer = [each for names, each in first.items() if any(names < n for n in nested)]
        views.append(_alone(root, list(first.values()), constant + outer))
    return [view for view in views if len(view[1]) > 1]


def _alone(
    root: Floats, terms: list[Inflation], given: list[Inflation]
) -> tuple[Floats, list[Inflation]]:
    """The root and the inflations of the model with only these terms, net of those given."""
    outer = {each.term: each for each in given}
    if not (terms := [each for each in terms if each.term not in outer]):
        return root[:0], []
    columns = np.concatenate([each.columns for each in (*outer.values(), *terms)])
    ends = np.cumsum([len(each.columns) for each in terms])
    factor = _triangle(_inverse_columns(root, columns))[-ends[-1] :, -ends[-1] :]
    alone = _inverse_columns(factor, np.arange(ends[-1]))
    alone /= np.sqrt(np.vecdot(alone, alone))[:, None]
    places = np.split(np.arange(ends[-1]), ends[:-1])
    return alone, inflations(alone, [(t.term, at) for t, at in zip(terms, places, strict=True)])


def _partner(root: Floats, found: list[Inflation], worst: Inflation) -> Inflation:
    """The term whose estimates are most correlated with those of `worst`."""
    correlations = np.abs(root @ root[worst.columns].T).max(axis=1)
    others = (each for each in found if each is not worst)
    return max(others, key=lambda each: correlations[each.columns].max())
