"""Sentences on the model as a whole: how well it fits, and how to read it."""

from collections.abc import Iterator, Sequence
from math import isfinite, isnan, sqrt

from plainfit.errors import listed
from plainfit.estimators.least_squares import explained_squares
from plainfit.fitting.estimator import Ability, Stats, against_zero
from plainfit.fitting.fit import Fit
from plainfit.formatting import capitalized, p_phrase, percent, rounded, share
from plainfit.formula import label, spell
from plainfit.inference.coefficients import statistics
from plainfit.predict.profile import known_profile, profile_for_predicting
from plainfit.present.labels import in_units, relabelled
from plainfit.present.prose.effects import LEVEL, Estimate
from plainfit.present.prose.wording import RANGE, Wording, effects_in_words, grouped
from plainfit.present.text.chosen import is_no_better, no_tests, stated_score, verdict

# Below this, "less extreme" would only be a long way to say "unrelated".
_LEAST_R = 0.05
_LARGER = 1.05


def fit_in_words(fit: Fit) -> str:
    words = Wording(fit)
    stats = statistics(fit)
    if fit.estimator.is_chosen:
        return " ".join(filter(None, [verdict(fit), *_held_out(fit, words)]))
    if not fit.df_residual:
        fitted = "coefficients and effects" if fit.design.absorption else "coefficients"
        return (
            f"There are as many {fitted} as rows, so the model passes through every row "
            "whatever the values. That says nothing of how well it predicts, and gives no ranges."
        )
    if not fit.solution.sse:
        return "The fit is exact: it misses no row, so there is no error to give ranges from."
    typical = list(_typical_miss(fit, words))
    own = fit.estimator.in_words(fit, words, profile_for_predicting(fit).typical_miss == 0)
    if not fit.supports(Ability.MEAN):
        return " ".join([*typical, *own])
    rmse = sqrt(fit.solution.sse / fit.sums.weight)
    rest = _rmse(fit, stats, rmse, words), *_new_rows(fit, rmse, words), *own
    return " ".join([*_share_explained(fit, stats, words), *typical, *rest])


def _held_out(fit: Fit, words: Wording) -> Iterator[str]:
    if (found := stated_score(fit)) is None:
        yield "Only other rows can show how well a chosen model predicts, and it has none to try."
        return
    name, lead = grouped(words.response.outcome), "In rows that had no part in choosing it,"
    sizes = f"typical miss is {words.miss(found.median_error)}, and the root mean square error "
    sizes += f"(RMSE) is {words.miss(found.rmse)}"
    if is_no_better(fit):
        figure = f" (R² = {share(found.r2, 3)})" if isfinite(found.r2) else ""
        yield f"In held-out rows, a {sizes}{figure}."
        return
    r2, subject = found.r2, name
    if not r2 > 0 or fit.design.plan.terms.offsets:
        r2 = profile_for_predicting(fit).held_out_r2
        subject = words.written + (" less the offset" if fit.design.plan.terms.offsets else "")
    yield (
        f"{lead} the model accounts for {percent(r2)} of the variation in {subject} "
        f"(held-out R² = {share(r2, 3)})."
    )
    if fit.solution.sse:
        yield f"There, a {sizes}{f', in {name}' if words.response.curve else ''}."
    yield from fit.estimator.in_words(fit, words, False)


def _share_explained(fit: Fit, stats: Stats, words: Wording) -> Iterator[str]:
    terms, r2 = fit.design.plan.terms, stats.r2
    subject = words.written + (" less the offset" if terms.offsets else "")
    part = f"{percent(r2)} of the variation in {subject}"
    if terms.instruments:
        within = f" with the effects, and {share(stats.within_r2, 3)} within them"
        yield (
            f"R² is {share(r2, 3)}{within if terms.absorbed else against_zero(fit)}. That is no "
            "test of a fit with instruments, which does not seek the least error, and can give an "
            "R² below zero."
        )
    elif terms.absorbed:
        yield f"With {effects_in_words(fit)}, the model accounts for {part} (R² = {share(r2, 3)})."
        if stats.df_model:
            yield (
                f"The terms account for {percent(stats.within_r2)} of what the effects leave "
                f"(within R² = {share(stats.within_r2, 3)})."
            )
        if stats.p_value > 1 - LEVEL:
            yield f"Chance alone could well give the terms that much ({p_phrase(stats.p_value)})."
    elif stats.df_model and terms.intercept:
        yield f"The model accounts for {part} (R² = {share(r2, 3)})."
        if stats.p_value > 1 - LEVEL:
            yield f"Chance alone could well give that much here ({p_phrase(stats.p_value)})."
    elif stats.df_model:
        yield (
            f"R² is {share(r2, 3)}, but with no intercept it is measured against guessing zero, "
            "and cannot be compared with the usual one."
        )


def _typical_miss(fit: Fit, words: Wording) -> Iterator[str]:
    miss = profile_for_predicting(fit).typical_miss
    units = f" in {grouped(words.response.outcome)}" if words.response.curve else ""
    if miss == 0:
        yield "A typical miss is 0: the fit passes through over half of the rows."
    elif isfinite(miss):
        yield f"A typical miss is {words.miss(miss)}{units}: half of the rows miss by less."


def _rmse(fit: Fit, stats: Stats, rmse: float, words: Wording) -> str:
    plan = fit.design.plan
    weighted = "weighted " if plan.spec.weights else ""
    sentence = f"The {weighted}root mean square error (RMSE) is {words.size(rmse)}"
    sentence += words.scale
    if plan.terms.has_constant and not stats.df_model:
        return f"{sentence}, which is the mark for a model with predictors to beat."
    guess = "the offset plus a constant" if plan.terms.offsets else "the mean"
    if plan.terms.absorbed:
        alone = words.size(sqrt(fit.sums.squares[-1] / fit.sums.weight))
        return f"{sentence}, against {alone} from the effects alone."
    if plan.terms.intercept and fit.supports(Ability.SUMS_OF_SQUARES):
        squares = explained_squares(fit) + fit.solution.sse
    else:
        squares = max(fit.sums.centred(-1)[-1], 0.0)
    size = words.size(sqrt(squares / fit.sums.weight))
    return f"{sentence}, against {size} from guessing {guess} for every row."


def _new_rows(fit: Fit, own_rmse: float, words: Wording) -> Iterator[str]:
    """Only where leaving a row out tells something new: in other units, or a larger miss."""
    found = profile_for_predicting(fit)
    rmse, typical = found.leave_one_out.rmse, found.left_out_miss
    weighted = fit.design.plan.spec.weights
    is_larger = typical > _LARGER * found.typical_miss if weighted else rmse > _LARGER * own_rmse
    if isfinite(rmse) and (words.response.curve or is_larger):
        sizes = [f"a typical miss is {words.miss(typical)}"] if isfinite(typical) else []
        sizes.append(f"the {'unweighted ' if weighted else ''}RMSE is {words.miss(rmse)}")
        units = f", in {grouped(words.response.outcome)}" if words.response.curve else ""
        yield f"When each row is predicted from the others, {listed(sizes)}{units}."


def regression_to_the_mean(fit: Fit) -> str:
    """Empty unless the fit is a least-squares line in one numeric term, and misses some rows."""
    sums, layout, terms = fit.sums, fit.design.layout, fit.design.plan.terms
    is_line = terms.intercept and layout.width == fit.solution.rank == 2 and not terms.offsets
    if not (is_line and fit.supports(Ability.SUMS_OF_SQUARES) and fit.solution.sse):
        return ""
    explained, own = explained_squares(fit), profile_for_predicting(fit)
    total, rises = explained + fit.solution.sse, fit.solution.estimates[1] > 0
    r = sqrt(explained / total)
    if layout.columns[1].cell or r < _LEAST_R or own.response.binary or own.atoms[0].binary:
        return ""
    divisor = sums.weight * (sums.rows - 1) / sums.rows
    column_sd, response_sd = sqrt(sums.centred(1)[1] / divisor), sqrt(total / divisor)
    words, size, column = Wording(fit), share(r, 2), relabelled(layout.names[1])
    across = in_units(layout.names[1], column_sd, 3, rounded, is_change=True)
    weighted = "weighted " if fit.design.plan.spec.weights else ""
    return (
        f"The {weighted}correlation is r = {'' if rises else '-'}{size}. So a row that is "
        f"one standard deviation ({across}) above the mean in {column} is "
        f"predicted to be only {size} of one ({words.size(r * response_sd)}) "
        f"{'above' if rises else 'below'} the mean in {words.written}. This is regression to "
        "the mean: rows that are extreme in one tend to be less extreme in the other."
    )


def cautions(fit: Fit, changes: Sequence[Estimate]) -> list[str]:
    """`changes` are those that the passages give."""
    words = Wording(fit)
    plan, found = fit.design.plan, list[str]()
    known = [each for each in changes if not isnan(each.value)]
    if plan.terms.instruments:
        from plainfit.present.prose.instruments import assumptions

        found += assumptions(fit)
    elif known and plan.terms.absorbed:
        found.append(
            f"These are associations, not causes. {capitalized(effects_in_words(fit))} allow for "
            "all that is the same throughout one of their levels, but not for anything else that "
            "moves with a predictor, such as a trend that differs between the groups compared."
        )
    elif known:
        found.append(
            "These are associations among the rows, not causes: changing a predictor need not "
            f"change {relabelled(words.response.name)}."
        )
    if any(each.is_open for each in known):
        found.append(
            "A range that runs from less to more does not show that there is no link: the data "
            "fits any size within it."
        )
    if any(each.low < each.high for each in known):
        sentence = f"A {RANGE} shows how well the data pins a figure down. Single rows vary more."
        if allowed := fit.errors.covariance.allows_for:
            sentence += f" The ranges allow for {allowed}."
        found.append(sentence)
    if fit.estimator.is_chosen:
        found.append(no_tests(fit))
    elif fit.solution.sse and any(each.value and isnan(each.low) for each in known):
        found.append(
            "A figure with no range has no standard error, so the data does not show how far off "
            "it may be. The model's notes say why."
        )
    if fit.predicts_median:
        found.append(
            f"The model is of {words.written}, so what it says of "
            f"{relabelled(words.response.name)} is about a typical row (the median), not the mean."
        )
    if known_profile(fit) is None:
        lack = "'s rows have changed or gone" if fit.has_profile else " kept no rows"
        found.append(f"The model{lack}, so it cannot say which values lie outside the data.")
    for node in plan.terms.offsets:
        found.append(
            f"The offset, {label(node)}, is added as it stands, with no coefficient to fit."
        )
    if weights := plan.spec.weights:
        found.append(f"Each row counts in proportion to {weights}.")
    if plan.where is not None:
        found.append(f"All of this holds only for rows where {spell(plan.where)}.")
    return found
