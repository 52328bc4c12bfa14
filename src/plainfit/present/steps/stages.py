"""Each step, with its working: those that find the coefficients, then those that judge the fit."""

from collections.abc import Iterator, Sequence
from math import isnan, sqrt

from scipy.special import fdtrc

from plainfit.errors import counted
from plainfit.formatting import number, p_phrase, percent, share
from plainfit.present.document import Bullets, Element, Equation, Paragraph, Tabular
from plainfit.present.equation import DIGITS, beside, factor, figure, in_math, worked
from plainfit.present.steps.workings import Step, Workings

_MATRIX_DIGITS = 7
_INNER_PRODUCT = "The inner product of x and y multiplies them as they stand."
# A difference that is smaller than its parts by more than this has fewer digits than are shown.
_MOST_CANCELLED = 1e8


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
    yield (
        "The deviations",
        [Paragraph(words), _deviations(found, spread), sums, *_inner_product(found)],
    )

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


def _inner_product(found: Workings) -> Iterator[Element]:
    w, products = found.w, found.products
    size = abs(found.sxy) if _sxy(found) != "0" else sqrt(found.sxx * found.syy)
    if abs(products[1, 2]) > _MOST_CANCELLED * size:
        words = "Here the means make up so nearly all of it that it cannot give Sxy accurately."
        yield Paragraph(f"{_INNER_PRODUCT} {words}")
        yield worked(f"Σ {w}xy = {figure(products[1, 2])}")
        return
    # The two are subtracted, so they need the digits of their difference, and one to spare.
    raw, of_means = (
        beside(each, size / 10) for each in (products[1, 2], products[0, 1] * found.mean)
    )
    count = f"({found.count})" if found.is_weighted else found.count
    yield Paragraph(f"{_INNER_PRODUCT} Less what the means alone would give, it is Sxy again.")
    yield worked(
        f"Σ {w}xy = {raw}",
        f"Σ {w}xy - {count} x̄ ȳ = {raw} - {factor(of_means)} = {_sxy(found)}",
    )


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


def residuals(found: Workings) -> Step:
    fit, w = found.fit, found.w
    first, mse = found.first, found.sse / fit.sums.rows
    table = found.table(
        ["y", "ŷ", "e = y - ŷ", f"{w}e²"],
        [
            [*map(found.y, first.y)],
            [*map(found.y, first.y - first.residuals)],
            [*map(figure, first.residuals)],
            [*map(figure, first.weights * first.residuals**2)],
        ],
        [figure(found.sse)],
    )
    sse = figure(found.sse)
    lines = [
        f"SSE = Σ {w}e² = {sse}",
        f"MSE = [SSE / n] = [{sse} / {fit.sums.rows:,}] = {figure(mse)}",
        f"RMSE = √MSE = {figure(sqrt(mse))}",
    ]
    words = "A residual, e, is what the prediction misses."
    if not found.sse:
        words += " This fit is exact, so all of them are zero."
    elif fit.solution.rank:
        words += " No other coefficients give a smaller sum of squared errors, SSE."
    if found.sse and found.is_weighted:
        words += (
            " The mean squared error divides it by n, so it grows with the size of the weights. "
            "The weighted RMSE does not, and is in the units of y."
        )
        weight = fit.sums.weight
        lines.append(
            f"weighted RMSE = √(SSE ÷ Σ w) = √({sse} ÷ {figure(weight)}) = "
            f"{figure(sqrt(found.sse / weight))}"
        )
    return "The residuals", [Paragraph(words), table, worked(*lines)]


def orthogonality(found: Workings, symbols: Sequence[str]) -> Step:
    fit = found.fit
    rows = []
    for symbol, (up, down) in zip(symbols, found.signed_products.T.tolist(), strict=True):
        total = up + down if abs(up + down) > up * 10**-DIGITS else 0.0
        products = " ".join(filter(None, ["Σ", found.w.strip(), symbol, "e"]))
        rows.append([products, figure(up), figure(down), figure(total)])
    words = (
        "Multiply the residuals by any of the model's columns, and the positive and negative "
        "products cancel. As vectors, they are at right angles: the residuals hold nothing that a "
        "column could still account for."
    )
    if fit.design.plan.terms.intercept:
        kind = "weighted residuals" if found.is_weighted else "residuals"
        words += f" The intercept's column is all ones, so the {kind} sum to zero."
    table = Tabular(["sum", "positive", "negative", "total"], rows)
    parts: list[Element] = [Paragraph(words), table]
    if fit.solution.rank > len(rows):
        words = (
            f"Over all {fit.solution.rank:,} columns, the cosine of that angle is at most "
            f"{number(found.largest_cosine, 1)}."
        )
        parts.append(Paragraph(words))
    return "The residuals are orthogonal to each column", parts


def split(found: Workings) -> Step:
    w = found.w
    has_intercept = found.fit.design.plan.terms.intercept
    words = (
        "The right angle makes Pythagoras' theorem hold. The total sum of squares, SST, is the "
        f"error from guessing {'the mean' if has_intercept else 'zero'}. It splits into the part "
        "that the model accounts for, SSM, and the part that is left, SSE."
    )
    if not has_intercept:
        words += " With no intercept, they are measured from zero, not from the mean."
    y, fitted = ("(y - ȳ)²", "(ŷ - ȳ)²") if has_intercept else ("y²", "ŷ²")
    model, total = found.model_squares, found.total_squares
    lines = worked(
        f"SST = Σ {w}{y} = {figure(total)}",
        f"SSM = Σ {w}{fitted} = {figure(model)}",
        f"SSM + SSE = {figure(model)} + {figure(found.sse)} = {figure(model + found.sse)}",
    )
    return "The sums of squares", [Paragraph(words), lines]


def shares(found: Workings, correlation: str = "") -> Step:
    """`correlation` is the working for r, where there is one predictor."""
    plan = found.fit.design.plan
    if not found.total_squares:
        return "R²", [Paragraph("There is no variation in y to account for, so there is no R².")]
    model, total = found.model_squares, found.total_squares
    r2 = _share(model / total)
    lines = [f"R² = [SSM / SST] = [{figure(model)} / {figure(total)}] = {r2}"]
    words = "R² is the share of the total that the model accounts for."
    if found.middle is not None:
        words += " The mean is the yardstick itself, so it scores zero."
    if correlation:
        lines += [correlation, f"r² = {_share(found.sxy**2 / found.sxx / found.syy)}"]
        words += " With one predictor, it is the square of the correlation of x and y, r."
    if not isnan(found.r_fitted):
        r = found.r_fitted
        lines.append(f"r(y, ŷ)² = ({_share(r)})² = {_share(r * r)}")
        if plan.terms.intercept:
            words += " With any number of them, it" if correlation else " It"
            words += " is also the square of the correlation of y with its prediction."
        else:
            words += (
                " With no intercept it is measured against guessing zero, so it need not equal "
                "the squared correlation of y with its prediction."
            )
    return "R²", [Paragraph(words), worked(*lines)]


def comparison(found: Workings) -> Iterator[Step]:
    fit = found.fit
    has_intercept = fit.design.plan.terms.intercept
    added, spare = fit.solution.rank - has_intercept, fit.df_residual
    if not (added and found.total_squares):
        return
    model, total = found.model_squares, found.total_squares
    pre = model / total
    words = (
        f"Set this model against the compact one that guesses "
        f"{'the mean' if has_intercept else 'zero'}, whose error is SST. The proportional "
        f"reduction in error, PRE, is {percent(pre)}: against that model it is the same as R²."
    )
    difference = f"({figure(total)} - {figure(found.sse)})"
    lines = [f"PRE = [(SST - SSE) / SST] = [{difference} / {figure(total)}] = {_share(pre)}"]
    closing = "The fit leaves no error, so there is no F."
    if found.sse:
        f = model / added / (found.sse / spare)
        words += (
            f" F sets the error removed by each of the {counted(added, 'added coefficient')} "
            if added > 1
            else " F sets the error removed by the one added coefficient "
        )
        words += (
            f"against the error left per degree of freedom: n less the coefficients, or {spare:,}."
        )
        above, below = f"({figure(model)} ÷ {added:,})", f"({figure(found.sse)} ÷ {spare:,})"
        lines.append(
            f"F = [(SSM ÷ {added:,}) / (SSE ÷ {spare:,})] = [{above} / {below}] = {figure(f)}"
        )
        chance = p_phrase(float(fdtrc(added, spare, f)))
        closing = (
            "If the added columns had no link with y, F would tend to be near 1. The chance "
            f"that it would be this large or larger is the p-value: {chance}."
        )
        if not found.fit.errors.is_classical:
            closing += " This is the classical F; the summary's uses the robust errors instead."
    yield "PRE and F", [Paragraph(words), worked(*lines), Paragraph(closing)]


def _share(value: float) -> str:
    # Within rounding of 1, more nines would be noise.
    value = round(value, 13)
    return figure(value) if value < 0.99 or value == 1 else share(value, DIGITS)
