"""Terms whose coefficients mean little one by one, and so are shown as one line."""

from plainfit.fitting.fit import Fit
from plainfit.formatting import rounded
from plainfit.formula import Call, Node

# A short spline's few coefficients are still worth checking against another program's.
_MOST_OF_A_SPLINE = 4
_MOST_CHOSEN = 20


def is_spline(node: Node) -> bool:
    return isinstance(node, Call) and node.transform.is_spline


def collapsed(fit: Fit) -> dict[int, str]:
    """A few words for each such term, by its place in `plan.terms.terms`."""
    layout, estimates, is_chosen = (
        fit.design.layout,
        fit.solution.estimates,
        fit.estimator.is_chosen,
    )
    is_long = is_chosen and (estimates != 0).sum() > _MOST_CHOSEN
    words = {}
    for at, term in enumerate(fit.design.plan.terms.terms):
        columns = layout.columns_of_term(at)
        values, count = estimates[columns], len(columns)
        if count < 2 or not values.any():
            continue
        has_levels = bool(layout.columns[columns[0]].cell)
        if any(map(is_spline, term)):
            if is_chosen or count > _MOST_OF_A_SPLINE:
                words[at] = f"{'curves' if has_levels else 'a curve'} of {count:,} coefficients"
        elif is_long and has_levels:
            ends = rounded(float(values.min()), 2), rounded(float(values.max()), 2)
            words[at] = f"{count:,} values, {' to '.join(ends)}"
    return words
