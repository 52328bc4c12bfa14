"""Sentences on the model as a whole: its intercept, how well it fits, and how to read it."""

from collections.abc import Iterator, Sequence
from math import isfinite, isnan

from plainfit.design.design import Design
from plainfit.errors import listed
from plainfit.fitting.estimator import Ability, Stats
from plainfit.fitting.fit import Fit
from plainfit.formatting import number, p_phrase, percent, rounded, share
from plainfit.formula import Call, Literal, label, spell
from plainfit.inference.statistics import statistics
from plainfit.predict.profile import known_profile, profile_for_predicting
from plainfit.present.prose.contrasts import LEVEL, Estimate
from plainfit.present.prose.inputs import Input, Value
from plainfit.present.prose.intercept import Intercept, intercept, is_logged
from plainfit.present.prose.quality import correlation, misses
from plainfit.present.prose.wording import RANGE, Wording, grouped, named, setting, shown

_MOST_NAMED = 5
# Below this, "less extreme" would only be a long way to say "unrelated".
_LEAST_R = 0.05
_LARGER = 1.05


def intercept_in_words(fit: Fit) -> str:
    found = intercept(fit)
    words, plan = Wording(fit), fit.design.plan
    if found is None:
        if not fit.solution.rank:
            return "There is no coefficient to fit."
        if plan.spans_constant:
            return "There is no intercept: the levels' own coefficients take its place."
        return (
            f"There is no intercept, so the fit is forced to give {words.written} a value of zero "
            f"where every term is zero{_before_offset(fit)}."
        )
    as_fitted = words.level(found.estimate, as_fitted=True)
    if found.origin is None:
        return (
            f"The intercept is {as_fitted}. It sets the height of the fit, and is best not read "
            "as a prediction: in no plain case are all the other terms zero."
        )
    if not (found.origin or plan.terms.offsets):
        return _lone_intercept(fit, found.estimate, words)
    settings = [setting(each, value) for each, value in found.origin.items()]
    where = f" where {listed(settings)}" if settings else ""
    if len(settings) > _MOST_NAMED:
        where = " where every numeric term is zero"
        where += " and every category is at its baseline" if plan.factors else ""
    sentence = f"The intercept is the prediction{where}: {words.level(found.estimate)}."
    if plan.terms.offsets or words.response.curve:
        sentence = f"The intercept is the predicted {words.written}{where}{_before_offset(fit)}: "
        sentence += f"{as_fitted}."
        if not (plan.terms.offsets or found.outside):
            sentence += f" For {words.predicted}, that is {words.level(found.estimate)}."
    return " ".join([sentence, *_centering(fit, found, words)])


def _before_offset(fit: Fit) -> str:
    return ", before the offset is added" if fit.design.plan.terms.offsets else ""


def _lone_intercept(fit: Fit, estimate: Estimate, words: Wording) -> str:
    weighted = "weighted " if fit.design.plan.spec.weights else ""
    if fit.estimator.fitted_quantile:
        meaning = words.predicted.replace("the ", f"the {weighted}", 1)
    elif not fit.supports(Ability.MEAN):
        meaning = f"a {fit.estimator.statistic} of {words.predicted}"
    elif words.response.curve:
        meaning = f"the {weighted}mean of {words.written}, turned back into {words.predicted}"
    else:
        meaning = f"the {weighted}mean of {words.written}"
    return f"Every row gets the same prediction, which is {meaning}: {words.level(estimate)}."


def _runs(input_: Input, origin: Value) -> str:
    """An end that would read as the origin, which lies beyond it, keeps its digits."""
    low, high = (
        number(end, 10) if shown(input_, end) == shown(input_, origin) else shown(input_, end)
        for end in (input_.spread.min, input_.spread.max)
    )
    return f"{named(input_)} runs from {low} to {high}"


def _centering(fit: Fit, found: Intercept, words: Wording) -> Iterator[str]:
    if not found.outside:
        return
    origin = found.origin or {}
    ranges = [_runs(each, origin[each]) for each in found.outside[:_MOST_NAMED]]
    if len(found.outside) > _MOST_NAMED:
        ranges = [f"{ranges[0]}, for one"]
    yield f"That lies outside the data ({'; '.join(ranges)}), so it only anchors the equation."
    if found.centred is None or isnan(found.centred.value):
        return
    if len(found.to_center) > _MOST_NAMED:
        yield "Wrap the numeric terms in center() to move it among the rows, with the same fit."
        return
    centred = listed([_centred(each, fit.design) for each in found.to_center])
    replaced = listed([label(each.variables[0]) for each in found.to_center])
    has_offset = bool(fit.design.plan.terms.offsets)
    value = words.level(found.centred, as_fitted=has_offset)
    result = f"becomes {value}"
    if words.response.curve and not has_offset:
        result = f"then puts {words.predicted} at {value}"
    yield f"With {centred} in place of {replaced}, the fit is the same, and the intercept {result}."


def _centred(input_: Input, design: Design) -> str:
    variable = input_.variables[0]
    if is_logged(input_, design) and isinstance(variable, Call):
        ratio = Call("/", (input_.node, Literal(input_.typical)))
        return spell(Call(variable.function, (ratio,)))
    at = shown(input_, input_.typical) if input_.kind == "date" else input_.typical
    return spell(Call("center", (input_.node, Literal(at))))


def fit_in_words(fit: Fit) -> str:
    words = Wording(fit)
    stats = statistics(fit)
    if not fit.df_residual:
        return (
            "There are as many coefficients as rows, so the model passes through every row "
            "whatever the values. That says nothing of how well it predicts, and gives no ranges."
        )
    if not fit.solution.sse:
        return "The fit is exact: it misses no row, so there is no error to give ranges from."
    typical = list(_typical_miss(fit, words))
    own = fit.estimator.in_words(fit, words, profile_for_predicting(fit).typical_miss == 0)
    if not fit.supports(Ability.SUMS_OF_SQUARES):
        return " ".join([*typical, *own])
    rest = _rmse(fit, stats, words), *_new_rows(fit, words), *own
    return " ".join([*_share_explained(fit, stats, words), *typical, *rest])


def _share_explained(fit: Fit, stats: Stats, words: Wording) -> Iterator[str]:
    terms, r2 = fit.design.plan.terms, stats.r2
    if stats.df_model and terms.intercept:
        subject = words.written + (" less the offset" if terms.offsets else "")
        part = f"{percent(r2)} of the variation in {subject}"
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
        yield f"A typical miss is {words.size(miss)}{units}: half of the rows miss by less."


def _rmse(fit: Fit, stats: Stats, words: Wording) -> str:
    plan, missed = fit.design.plan, misses(fit)
    weighted = "weighted " if plan.spec.weights else ""
    sentence = f"The {weighted}root mean square error (RMSE) is {words.size(missed.model)}"
    sentence += words.scale
    if plan.terms.intercept and not stats.df_model:
        return f"{sentence}, which is the mark for a model with predictors to beat."
    guess = "the offset plus a constant" if plan.terms.offsets else "the mean"
    return f"{sentence}, against {words.size(missed.mean)} from guessing {guess} for every row."


def _new_rows(fit: Fit, words: Wording) -> Iterator[str]:
    """Only where leaving a row out tells something new: in other units, or a larger miss."""
    found = profile_for_predicting(fit)
    rmse, typical = found.leave_one_out.rmse, found.left_out_miss
    weighted = fit.design.plan.spec.weights
    is_larger = (
        typical > _LARGER * found.typical_miss if weighted else rmse > _LARGER * misses(fit).model
    )
    if isfinite(rmse) and (words.response.curve or is_larger):
        sizes = [f"a typical miss is {words.size(typical)}"] if isfinite(typical) else []
        sizes.append(f"the {'unweighted ' if weighted else ''}RMSE is {words.size(rmse)}")
        units = f", in {grouped(words.response.outcome)}" if words.response.curve else ""
        yield f"When each row is predicted from the others, {listed(sizes)}{units}."


def regression_to_the_mean(fit: Fit) -> str:
    """Empty unless the fit is a line in one numeric term."""
    found, own = correlation(fit), profile_for_predicting(fit)
    if found is None or abs(found.r) < _LEAST_R or own.response.binary or own.atoms[0].binary:
        return ""
    size, written = share(abs(found.r), 2), Wording(fit).written
    weighted = "weighted " if fit.design.plan.spec.weights else ""
    return (
        f"The {weighted}correlation is r = {'-' if found.r < 0 else ''}{size}. So a row that is "
        f"one standard deviation ({rounded(found.column_sd)}) above the mean in {found.column} is "
        f"predicted to be only {size} of one ({rounded(abs(found.r) * found.response_sd)}) "
        f"{'above' if found.r > 0 else 'below'} the mean in {written}. This is regression to the "
        "mean: rows that are extreme in one tend to be less extreme in the other."
    )


def cautions(fit: Fit, changes: Sequence[Estimate]) -> list[str]:
    """`changes` are those that the passages give."""
    words = Wording(fit)
    plan, found = fit.design.plan, []
    known = [each for each in changes if not isnan(each.value)]
    if known:
        found.append(
            "These are associations among the rows, not causes: changing a predictor need not "
            f"change {words.response.name}."
        )
    if any(each.low < 0 < each.high for each in known):
        found.append(
            "A range that runs from less to more does not show that there is no link: the data "
            "fits any size within it."
        )
    if any(each.low < each.high for each in known):
        sentence = f"A {RANGE} shows how well the data pins a figure down. Single rows vary more."
        if allowed := fit.errors.covariance.allows_for:
            sentence += f" The ranges allow for {allowed}."
        found.append(sentence)
    if fit.solution.sse and any(each.value and isnan(each.low) for each in known):
        found.append(
            "A figure with no range has no standard error, so the data does not show how far off "
            "it may be. The model's notes say why."
        )
    if words.response.curve and fit.supports(Ability.MEAN):
        found.append(
            f"The model is of {words.written}, so what it says of {words.response.name} is about "
            "a typical row (the median), not the mean."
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
