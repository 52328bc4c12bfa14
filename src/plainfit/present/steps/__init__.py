"""The fit worked by hand, with the user's numbers."""

from collections.abc import Iterator
from typing import Any

from plainfit.errors import counted
from plainfit.fitting.fit import Fit
from plainfit.formatting import one_line
from plainfit.formula import label
from plainfit.present.document import Document, Element, Heading, Paragraph
from plainfit.present.steps import stages
from plainfit.present.steps.prediction import prediction
from plainfit.present.steps.workings import Step, Workings, workings


def steps(fit: Fit, new: Any = None) -> Document:
    found = workings(fit)
    formula = one_line(fit.design.plan.spec.formula)
    parts: list[Element] = [Paragraph(" ".join(_symbols(found)))]
    last = [] if new is None else [prediction(found, new)]
    for number, (title, content) in enumerate([*_steps(found), *last], 1):
        parts += [Heading(f"{number}. {title}", level=2), *content]
    return Document(Heading(f"{formula}, step by step"), *parts)


def _is_line(found: Workings) -> bool:
    return found.fit.design.plan.terms.intercept and found.fit.solution.rank == 2


def _steps(found: Workings) -> Iterator[Step]:
    correlation = ""
    if found.middle is not None:
        symbols = [""]
        yield from stages.mean_and_median(found)
    elif _is_line(found):
        symbols, correlation = ["", "x"], stages.correlation(found) if found.syy else ""
        yield from stages.line(found)
    elif symbols := stages.symbols(found):
        yield from stages.normal_equations(found)
    yield stages.residuals(found)
    if symbols:
        yield stages.orthogonality(found, symbols)
        yield stages.split(found)
        yield stages.shares(found, correlation)
        yield from stages.comparison(found)


def _symbols(found: Workings) -> Iterator[str]:
    fit, plan, layout = found.fit, found.fit.design.plan, found.fit.design.layout
    response = label(plan.terms.response)
    if plan.terms.offsets:
        response += f" less the offset, {' + '.join(map(label, plan.terms.offsets))}"
    meanings = [f"y is {response}"]
    if _is_line(found):
        at = found.columns[1]
        is_level = not layout.columns[at].monomial
        name = layout.names[at]
        meanings.append(f"x is 1 for {name} and 0 otherwise" if is_level else f"x is {name}")
    if plan.spec.weights is not None:
        meanings.append(f"w is the weight, {plan.spec.weights}")
    meanings = [each for each in meanings if each not in ("y is y", "x is x")]
    left_out = fit.sums.rows_read - fit.sums.rows
    used = f"The fit uses n = {counted(fit.sums.rows, 'row')}"
    yield f"{used}, and leaves out {left_out:,}." if left_out else f"{used}."
    if meanings:
        yield f"Below, {'; '.join(meanings)}."
    if any(type_.kind == "date" for type_ in plan.types.values()):
        yield "A date counts as days since 1970-01-01."
    if redundant := layout.listed(~fit.solution.kept):
        yield f"Left out, as adding nothing to the other columns: {redundant}."
    yield "Figures are rounded for show, but carried in full."
