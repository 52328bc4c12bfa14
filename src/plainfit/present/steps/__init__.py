"""The fit worked by hand, with the user's numbers."""

from collections.abc import Iterator

from plainfit.errors import counted, listed
from plainfit.fitting.fit import Fit
from plainfit.formula import label
from plainfit.present.document import Document, Heading, Paragraph, Part
from plainfit.present.steps import judging, solving
from plainfit.present.steps.notation import Sheet, Step
from plainfit.present.steps.workings import workings


def steps(fit: Fit) -> Document:
    sheet = Sheet(fit, workings(fit))
    formula = " ".join(fit.design.plan.spec.formula.split())
    parts: list[Part] = [Heading(f"{formula}, step by step"), Paragraph(" ".join(_symbols(sheet)))]
    for number, (title, content) in enumerate(_steps(sheet), 1):
        parts += [Heading(f"{number}. {title}", level=2), *content]
    return Document(*parts)


def _is_line(sheet: Sheet) -> bool:
    return sheet.fit.design.plan.terms.intercept and sheet.fit.solution.rank == 2


def _steps(sheet: Sheet) -> Iterator[Step]:
    found, correlation = sheet.found, ""
    if found.middle is not None:
        symbols = [""]
        yield from solving.mean_and_median(sheet)
    elif _is_line(sheet):
        symbols, correlation = ["", "x"], solving.correlation(sheet) if found.syy else ""
        yield from solving.line(sheet)
    elif symbols := solving.symbols(sheet):
        yield from solving.normal_equations(sheet)
    yield judging.residuals(sheet)
    if symbols:
        yield judging.orthogonality(sheet, symbols)
        yield judging.split(sheet)
        yield judging.shares(sheet, correlation)
        yield from judging.comparison(sheet)


def _symbols(sheet: Sheet) -> Iterator[str]:
    fit, plan, layout = sheet.fit, sheet.fit.design.plan, sheet.fit.design.layout
    response = label(plan.terms.response)
    if plan.terms.offsets:
        response += f" less the offset, {' + '.join(map(label, plan.terms.offsets))}"
    meanings = [f"y is {response}"]
    if _is_line(sheet):
        at = sheet.found.columns[1]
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
    redundant = [
        name for name, kept in zip(layout.names, fit.solution.kept, strict=True) if not kept
    ]
    if redundant:
        yield f"Left out, as adding nothing to the other columns: {listed(redundant)}."
    yield "Figures are rounded for show, but carried in full."
