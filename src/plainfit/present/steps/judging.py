"""The steps that every fit ends with: its residuals, and what they say of it."""

from collections.abc import Iterator, Sequence
from math import isnan, sqrt

from scipy.special import fdtrc

from plainfit.errors import counted
from plainfit.formatting import number, p_phrase, percent, share
from plainfit.present.document import Element, Paragraph, Tabular
from plainfit.present.equation import DIGITS, figure, worked
from plainfit.present.steps.workings import Step, Workings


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
    for symbol, (up, down) in zip(symbols, found.pulls.T.tolist(), strict=True):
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
    parts: list[Element] = [
        Paragraph(words),
        Tabular(["sum", "positive", "negative", "total"], rows),
    ]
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
