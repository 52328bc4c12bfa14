"""What is said of any chosen model: its error in rows that had no part in the choice."""

from collections.abc import Iterator
from math import isfinite

from plainfit.errors import counted
from plainfit.fitting.fit import Fit
from plainfit.formatting import number, share
from plainfit.formula import label
from plainfit.predict.profile import known_profile
from plainfit.predict.scoring import Score, score


def no_tests(fit: Fit) -> str:
    return (
        f"There are no p-values or ranges for the coefficients: {fit.estimator.untested}, so they "
        "would look surer than they are."
    )


def stated_score(fit: Fit) -> Score | None:
    """None unless the model was chosen, and where its rows have gone or are too few."""
    found = known_profile(fit) if fit.estimator.is_chosen else None
    return score(fit) if found is not None and found.leave_one_out.n else None


def is_no_better(fit: Fit) -> bool:
    """Than the mean, so that its terms are no findings."""
    found = known_profile(fit) if fit.estimator.is_chosen else None
    return found is not None and not (found.beats_mean and _has_terms(fit))


def verdict(fit: Fit) -> str:
    """Empty unless it does no better than the mean."""
    if not is_no_better(fit):
        return ""
    guess = "the offset plus a constant" if fit.design.plan.terms.offsets else "the mean"
    if not _has_terms(fit):
        return f"No term was kept, so this model does no better than {guess}."
    return (
        f"In rows that had no part in choosing it, this model does no better than {guess}, or too "
        "little better to tell from chance. Do not read its terms as findings."
    )


def _has_terms(fit: Fit) -> bool:
    return bool(fit.solution.estimates[int(fit.design.plan.terms.intercept) :].any())


def held_out_rows(fit: Fit) -> Iterator[tuple[str, str]]:
    """Lines of a summary."""
    found, known = stated_score(fit), known_profile(fit)
    if found is None or known is None:
        return
    response, by = fit.design.response, fit.estimator.groups(fit)
    units = f" in {response.name}" if response.curve else ""
    # What an exact fit misses by is rounding.
    rmse, typical = (number(e * (found.r2 != 1)) for e in (found.rmse, found.median_error))
    yield "Held-out RMSE", f"{rmse}{units} (typical miss {typical})"
    if isfinite(found.r2):
        text = share(found.r2) + units
        if response.curve and not fit.design.plan.terms.offsets:
            text += f" ({share(known.held_out_r2)} in {label(fit.design.plan.terms.response)})"
        yield "Held-out R²", text
    whole = "" if by is None else f", with each {by} kept whole"
    yield "Held out", f"{counted(found.n, 'row')}, in folds that had no part in the choice{whole}"
