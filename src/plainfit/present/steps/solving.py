"""The steps that find the coefficients: for the mean alone, for a line, and for several columns."""

from collections.abc import Iterator, Sequence
from math import sqrt

from plainfit.formatting import number
from plainfit.present.document import Bullets, Equation, Paragraph, Tabular
from plainfit.present.equation import beside, factor, figure, in_math, worked
from plainfit.present.steps.workings import Step, Workings

_MATRIX_DIGITS = 7


def mean_and_median(found: Workings) -> Iterator[Step]:
    weight = found.fit.sums.weight
    middle = found.middle
    assert middle is not None
    words = (
        "With no predictor, every row gets the same guess. The mean has the least squared error."
    )
    yield "The mean", [Paragraph(words), worked(_mean_of_y(found))]

    median = found.y(middle.median)
    line = f"median = {median}"
    if middle.lower != middle.upper:
        line = (
            f"median = [({found.y(middle.lower)} + {factor(found.y(middle.upper))}) / 2] = {median}"
        )
    half = "half of the weight" if found.is_weighted else "half of the rows"
    words = (
        f"Sort the rows by y, and find the point with no more than {half} on either side. That "
        "guess has the least absolute error. A far-off value drags the mean, but not the median."
    )
    about_median = found.syy + weight * (found.mean - middle.median) ** 2
    errors = Tabular(
        ["guess", "value", f"Σ {found.w}(y - guess)²", f"Σ {found.w}|y - guess|"],
        [
            ["mean", found.y(found.mean), figure(found.syy), figure(middle.absolute_about_mean)],
            ["median", median, figure(about_median), figure(middle.absolute_about_median)],
        ],
    )
    yield "The median", [Paragraph(words), worked(line), errors]


def line(found: Workings) -> Iterator[Step]:
    weight, w = found.fit.sums.weight, found.w
    total, spread = float(found.products[0, 1]), sqrt(found.sxx / weight)
    mean = beside(total / weight, spread)
    of_x = f"x̄ = [Σ {w}x / {found.count}] = [{beside(total, spread * weight)} / {figure(weight)}]"
    words = "The best line passes through the point of means, so all else is measured from there."
    yield "The means", [Paragraph(words), worked(f"{of_x} = {mean}", _mean_of_y(found))]

    sxy = _sxy(found)
    words = (
        "A product is positive where x and y lie on the same side of their means. So Sxy says how "
        "far they move together, and Sxx how far x moves."
    )
    sums = worked(
        f"Sxy = Σ {w}(x - x̄)(y - ȳ) = {sxy}", f"Sxx = Σ {w}(x - x̄)² = {figure(found.sxx)}"
    )
    yield "The deviations", [Paragraph(words), _deviations(found, spread), sums]

    slope = "0" if sxy == "0" else found.coefficient(1)
    intercept = found.coefficient(0)
    words = (
        "The slope is the movement that x and y share, per unit of the movement in x. The "
        "intercept then puts the line through the means."
    )
    coefficients = worked(
        f"b1 = [Sxy / Sxx] = [{sxy} / {figure(found.sxx)}] = {slope}",
        f"b0 = ȳ - b1 x̄ = {found.y(found.mean)} - {factor(slope)} × {factor(mean)} = {intercept}",
        f"ŷ = {intercept} {'-' if slope.startswith('-') else '+'} {slope.lstrip('-')} x",
    )
    yield "The slope and the intercept", [Paragraph(words), coefficients]


def correlation(found: Workings) -> str:
    sxy, below = _sxy(found), f"√({figure(found.sxx)} × {figure(found.syy)})"
    r = "0" if sxy == "0" else figure(found.sxy / sqrt(found.sxx) / sqrt(found.syy))
    return f"r = [Sxy / √(Sxx × SST)] = [{sxy} / {below}] = {r}"


def normal_equations(found: Workings) -> Iterator[Step]:
    fit = found.fit
    names = [fit.design.layout.names[at] for at in found.columns]
    hidden, cross = fit.solution.rank - len(names), "X'W" if found.is_weighted else "X'"
    legend = [f"{x} is {name}" for x, name in zip(symbols(found), names, strict=True)]
    if fit.design.plan.terms.intercept:
        legend[0] = "x0 is 1 in every row, for the intercept"
    for place, at in enumerate(found.columns):
        if (column := fit.design.layout.columns[at]).cell:
            value = "the number's value" if column.monomial else "1"
            legend[place] += f": {value} in those rows, and 0 in the others"
    if hidden:
        legend.append(f"… and {hidden:,} more, which the tables below leave out")
    words = "The prediction ŷ is a sum of these columns, each times its coefficient b."
    yield "The columns", [Paragraph(words), Bullets(legend)]

    words = (
        "The squared error is least when no column can account for any more of what is left. That "
        f"gives one equation for each column, together written {cross}X b = {cross}y. The entry in "
        f"row j and column k is Σ {found.w}xj xk, and the right side of row j is Σ {found.w}xj y."
    )
    yield "The normal equations", [Paragraph(words), _system(found, bool(hidden))]

    rows = [
        [f"b{x[1:]}", name, found.coefficient(place)]
        for place, (x, name) in enumerate(zip(symbols(found), names, strict=True))
    ]
    rows += [[f"… and {hidden:,} more: coefficients() lists all"]] if hidden else []
    words = "Solve them together, so that each coefficient allows for all the other columns."
    if fit.solution.rank == 1:
        words = "There is only one, so divide its right side by its left."
    yield "Their solution", [Paragraph(words), Tabular(["", "term", "coefficient"], rows, "llr")]


def symbols(found: Workings) -> list[str]:
    start = int(not found.fit.design.plan.terms.intercept)
    return [f"x{place + start}" for place in range(len(found.columns))]


def _mean_of_y(found: Workings) -> str:
    weight = found.fit.sums.weight
    total = beside(found.mean * weight, sqrt(found.syy * weight))
    return (
        f"ȳ = [Σ {found.w}y / {found.count}] = [{total} / {figure(weight)}] = {found.y(found.mean)}"
    )


def _sxy(found: Workings) -> str:
    return beside(found.sxy, sqrt(found.sxx) * sqrt(found.syy))


def _deviations(found: Workings, spread: float) -> Tabular:
    first, w = found.first, found.w
    dx, dy = first.x_deviations, first.y_deviations
    both = spread * sqrt(found.syy / found.fit.sums.weight)
    return found.table(
        ["x", "y", "x - x̄", "y - ȳ", f"{w}(x - x̄)(y - ȳ)", f"{w}(x - x̄)²"],
        [
            [beside(value, spread) for value in first.x],
            [*map(found.y, first.y)],
            [beside(value, spread) for value in dx],
            [*map(found.y, dy)],
            [figure(value) for value in first.weights * dx * dy * (abs(dx * dy) > 1e-13 * both)],
            [figure(value) for value in first.weights * dx * dx * (abs(dx) > 1e-13 * spread)],
        ],
        [_sxy(found), figure(found.sxx)],
    )


def _system(found: Workings, is_cut: bool) -> Equation:
    products = found.products
    lengths = products.diagonal() ** 0.5
    # A centered column's sum is zero, but for rounding.
    products = products * (abs(products) > 1e-12 * lengths * lengths[:, None])
    cells = [[number(value, _MATRIX_DIGITS) for value in row] for row in products[:-1].tolist()]
    left, right = [row[:-1] for row in cells], [row[-1:] for row in cells]
    unknowns = [[f"b{x[1:]}"] for x in symbols(found)]
    if is_cut:
        left = [*([*row, "…"] for row in left), ["…"] * (len(left) + 1)]
        unknowns, right = [*unknowns, ["…"]], [*right, ["…"]]
    sides = zip(_boxed(left), _boxed(unknowns), _boxed(right), strict=True)
    middle = (len(left) - 1) // 2
    plain = [f"{a} {b} {'=' if at == middle else ' '} {c}" for at, (a, b, c) in enumerate(sides)]
    math = f"{_bmatrix(left)}\n{_bmatrix(unknowns)} =\n{_bmatrix(right)}"
    return Equation("\n".join(plain), math)


def _boxed(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [f"│{'  '.join(map(str.rjust, row, widths))}│" for row in rows]


def _bmatrix(rows: Sequence[Sequence[str]]) -> str:
    body = r" \\ ".join(" & ".join(map(in_math, row)) for row in rows)
    return rf"\begin{{bmatrix}} {body} \end{{bmatrix}}"
