"""`impute=True`: rewrite a model's predictors so that no gap in them costs a row.

    y ~ log(x) + g   ->   y ~ log([x or its median]) + [g, pooled] + missing(x)

The parts in brackets are `Imputed` nodes, which learn as any function does and are spelled as what
they stand for. The markers are added once it is known which columns have gaps. Where several lack
the very same rows, one term tells those rows apart, since any more would repeat it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from plainfit.errors import counted, listed
from plainfit.formula import (
    Call,
    Column,
    Node,
    Term,
    Terms,
    calls_in,
    column_named,
    columns_of,
    is_category,
    label,
    parse,
    variables_of,
)
from plainfit.formula.evaluation import Learnt
from plainfit.formula.kinds import label_source
from plainfit.formula.nodes import Imputed, label_chain
from plainfit.formula.spelling import state_name
from plainfit.formula.transforms.imputed import Blank, Gap, Gaps, Median, Pooled
from plainfit.formula.transforms.pooling import Lump, Pool
from plainfit.notes import Note

if TYPE_CHECKING:
    from plainfit.design.plan import Plan


def imputed(model: Terms, categories: frozenset[str]) -> Terms:
    def filled(node: Node) -> Node:
        if isinstance(node, Column):
            return Imputed(
                "blank" if node.name in categories else "median", (node,), (), node.place
            )
        if not isinstance(node, Call) or node.transform.sees_gaps or node.transform.is_constant:
            return node
        if node.transform.codes_levels:
            return replace(node, arguments=(pooled(node.arguments[0]), *node.arguments[1:]))
        return replace(node, arguments=tuple(map(filled, node.arguments)))

    def labels(node: Node) -> Node:
        """A column that gives the levels keeps its gaps, for the pool."""
        if not (isinstance(node, Call) and node.transform.passes_labels):
            return node if isinstance(node, Column) else filled(node)
        arguments = (labels(node.arguments[0]), *node.arguments[1:])
        if isinstance(node.transform, Lump):
            return Imputed(node.function, arguments, (), node.place)
        return replace(node, arguments=arguments)

    def pooled(node: Node) -> Node:
        source, chain = label_source(node), [call.transform for call in label_chain(node)]
        if any(isinstance(each, Lump) for each in chain):
            return labels(node)
        if any(each.keeps_levels for each in chain) or (
            isinstance(source, Call) and source.transform.is_binning
        ):
            return labels(node)
        return Imputed("lump", (labels(node),), (), node.place)

    def rewritten(terms: Sequence[Term]) -> tuple[Term, ...]:
        new = {
            n: (pooled if is_category(n, categories) else filled)(n) for n in variables_of(terms)
        }
        return tuple(tuple(new[node] for node in term) for term in terms)

    return replace(model, terms=rewritten(model.terms), instruments=rewritten(model.instruments))


def census(variables: Sequence[Node]) -> Call:
    """The learner that finds the gaps."""
    return Imputed("gaps", tuple(map(column_named, columns_of(*variables))))


def with_markers(model: Terms, names: Sequence[str], at: int) -> Terms:
    markers = ((_marker(name),) for name in names)
    return replace(model, terms=(*model.terms[:at], *markers, *model.terms[at:]))


def without_repeated_levels(plan: "Plan", learnt: Learnt) -> Learnt:
    """A pooled level of gaps alone is given up, if another term has the same rows."""
    gaps, learnt = _gaps(plan, learnt), dict(learnt)
    told = {gaps[name].like: name for name in _told_by_formula(plan) if name in gaps}
    for name, call in _levels_of_gaps(plan, learnt):
        if name in gaps and told.setdefault(gaps[name].like, name) != name:
            learnt[state_name(call)] = Pool.of(learnt[state_name(call)]).without_level().state
    return learnt


def marked(plan: "Plan", learnt: Learnt) -> tuple[str, ...]:
    """The columns that gain a marker."""
    gaps, handled = _gaps(plan, learnt), parse(plan.spec.formula).handled
    own = [*_told_by_formula(plan), *(name for name, _ in _levels_of_gaps(plan, learnt))]
    told = {gaps[name].like for name in own if name in gaps}
    first: dict[str, str] = {}
    for name in columns_of(*_calls(plan, Median), *_calls(plan, Blank)):
        if name in gaps and name not in handled and gaps[name].like not in told:
            first.setdefault(gaps[name].like, name)
    return tuple(first.values())


def added_markers(plan: "Plan") -> set[Term]:
    return {(_marker(name),) for name in plan.outline.marked}


def markers_by_term(plan: "Plan", learnt: Learnt) -> list[list[int]]:
    """For each term, the places of the markers of the gaps that it fills."""
    terms, gaps = plan.terms.terms, _gaps(plan, learnt) if plan.spec.impute else {}
    places = {gaps[n].like: terms.index((_marker(n),)) for n in gaps if (_marker(n),) in terms}
    filled = (columns_of(*(c for c in calls_in(*t) if isinstance(c, Imputed))) for t in terms)
    likes = ({gaps[name].like for name in names if name in gaps} for names in filled)
    return [sorted(places[like] for like in each if like in places) for each in likes]


def imputation_notes(plan: "Plan", learnt: Learnt) -> Iterator[Note]:
    gaps = _gaps(plan, learnt)
    pools = {call: Pool.of(learnt[state_name(call)]) for call in _calls(plan, Pooled)}
    raw = [call for call in pools if _source_of_gaps(call)]
    ways = {
        "with the column's median": _calls(plan, Median),
        "with a pooled level": [call for call in raw if pools[call].has_level],
        "with the commonest level": [call for call in raw if not pools[call].has_level],
        "with text that matches nothing": _calls(plan, Blank),
    }
    filled: dict[str, Gap] = {}
    for way, calls in ways.items():
        if these := {name: gaps[name] for name in columns_of(*calls) if name in gaps}:
            filled |= these
            counts = {name: int(gap.rows) for name, gap in these.items()}
            total = counted(sum(counts.values()), "missing value")
            yield Note("Filled {} {}, in {}.", total, way, _with_counts(counts))
    if rare := {label(c): int(p.rare) for c, p in pools.items() if p.rare and not c.arguments[1:]}:
        total = counted(sum(rare.values()), "rare level")
        yield Note("Pooled {}, in {}.", total, _with_counts(rare))
    for like in dict.fromkeys(gap.like for gap in filled.values()):
        if len(alike := [name for name, gap in gaps.items() if gap.like == like]) > 1:
            words = "The same rows lack {}, so the data cannot tell those gaps' effects apart."
            yield Note(words, listed(alike))


def _with_counts(counts: Mapping[str, int]) -> str:
    most_first = sorted(counts, key=lambda name: -counts[name])
    return listed([f"{n} ({counts[n]:,})" for n in most_first] if most_first[1:] else most_first)


def _marker(name: str) -> Call:
    return Call("missing", (column_named(name),))


def _gaps(plan: "Plan", learnt: Learnt) -> dict[str, Gap]:
    (call,) = (call for call in plan.learners if isinstance(call.transform, Gaps))
    return Gaps.of(learnt[state_name(call)])


def _calls(plan: "Plan", kind: type) -> list[Call]:
    calls = calls_in(*plan.terms.variables, *plan.instruments)
    return list(dict.fromkeys(call for call in calls if isinstance(call.transform, kind)))


def _source_of_gaps(pool: Call) -> str | None:
    """The column whose gaps reach the pool unfilled, if any."""
    source, inner = label_source(pool), label_chain(pool.arguments[0])
    is_filled = any(call.transform.sees_gaps for call in inner)
    return source.name if isinstance(source, Column) and not is_filled else None


def _levels_of_gaps(plan: "Plan", learnt: Learnt) -> Iterator[tuple[str, Call]]:
    """The pools that hold nothing but a column's gaps."""
    for call in _calls(plan, Pooled):
        pool = Pool.of(learnt[state_name(call)])
        if (name := _source_of_gaps(call)) and pool.has_level and not pool.rare:
            yield name, call


def _told_by_formula(plan: "Plan") -> Iterator[str]:
    """The columns whose gaps have a coefficient as written: `missing(x)`, or `fill(g, "none")`."""
    for node, *others in plan.terms.terms:
        if others or len(names := columns_of(node)) != 1 or names[0] in plan.outline.marked:
            continue
        fills = (c.transform.sees_gaps and type(c) is Call for c in label_chain(node))
        if node == _marker(names[0]) or (node in plan.factors and any(fills)):
            yield names[0]
