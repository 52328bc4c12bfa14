"""Fit several models again on one table, and on only the rows that all of them can use."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import isclose

from plainfit.data.base import MissingColumn, Request, Source
from plainfit.data.passes.dataset import Dataset
from plainfit.design.plan import Plan
from plainfit.errors import PlainfitError
from plainfit.estimators.least_squares import LeastSquares
from plainfit.fitting.fit import Fit
from plainfit.formula import Column, Node, learns, parse, spell, walk
from plainfit.formula.queries import has_several_columns, required_columns
from plainfit.formula.term_text import spell_model, spell_term
from plainfit.inference.nesting import SAME


def on_shared_rows(fits: Sequence[Fit], cluster: str | None) -> list[Fit]:
    """The results have classical errors, and share one dataset."""
    datasets = [fit.scanner("Comparing these models").data for fit in fits]
    request = _request(datasets, cluster)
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


def _request(datasets: Sequence[Dataset], cluster: str | None) -> Request:
    requests = [data.request for data in datasets]
    names = dict.fromkeys([*(n for r in requests for n in r.names), *filter(None, [cluster])])
    as_values = {name for r in requests for name in r.names if name not in r.as_labels}
    return Request(
        tuple(names),
        as_labels=frozenset(names) - as_values,
        types={name: type_ for r in requests for name, type_ in r.types.items()},
        where=tuple(each for r in requests for each in r.where),
    )


def _reproduced(fits: Sequence[Fit], source: Source, request: Request) -> list[Fit] | None:
    """The same fits from this source, if it holds the rows of all of them."""
    try:
        data = Dataset(source, request, source.open(request))
    except MissingColumn:
        return None
    again = _fitted(fits, data)
    return again if all(_same(a, b) for a, b in zip(fits, again, strict=True)) else None


def _same(first: Fit, second: Fit) -> bool:
    shapes = [(fit.sums.rows, fit.solution.rank) for fit in (first, second)]
    return shapes[0] == shapes[1] and isclose(first.solution.sse, second.solution.sse, rel_tol=SAME)


def _fitted(fits: Sequence[Fit], data: Dataset, where: str | None = None) -> list[Fit]:
    again = []
    for plan in (fit.design.plan for fit in fits):
        spec = replace(plan.spec, formula=_without_dot(plan), where=where or plan.spec.where)
        again.append(LeastSquares().fit(spec, data))
        data = again[-1].scanner("compare()").data
    return [fit.with_data(data) for fit in again]


def _without_dot(plan: Plan) -> str:
    if not parse(plan.spec.formula).has_dot:
        return plan.spec.formula
    return spell_model(plan.terms, map(spell_term, plan.terms.terms))


def _conditions(fit: Fit) -> Iterator[str]:
    """What a row must meet to be used by this fit, weights aside."""
    if fit.sums.rows == fit.sums.rows_read:
        return
    plan = fit.design.plan
    if plan.where is not None:
        yield spell(plan.where)
    nodes = [*plan.variables, *plan.factors, *plan.terms.offsets]
    if plan.spec.cluster is not None:
        nodes.append(Column(plan.spec.cluster))
    for node in nodes:
        for part in [node] if _fits_in_where(node) else map(Column, required_columns(node)):
            yield f"not missing({spell(part)})"


def _fits_in_where(node: Node) -> bool:
    return not (has_several_columns(node) or any(map(learns, walk(node))))


def _all_of(conditions: Sequence[str]) -> str | None:
    """Joined as a balanced tree, since a condition may nest only so deep."""
    if len(conditions) < 2:
        return next(iter(conditions), None)
    half = len(conditions) // 2
    return f"({_all_of(conditions[:half])}) and ({_all_of(conditions[half:])})"
