"""The fit in plain sentences, in the data's units."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf
from numbers import Real

from plainfit.effects.variables import variable_named
from plainfit.errors import PlainfitError, counted, listed
from plainfit.fitting.fit import Fit, result
from plainfit.formula import is_call
from plainfit.predict.grid import InputVariable, reference_grid
from plainfit.present.document import Bullets, Document, Element, Equation, Heading, Paragraph
from plainfit.present.equation import equation
from plainfit.present.labels import Labels, labels_in_use
from plainfit.present.prose import overall
from plainfit.present.prose.effects import MOST_INPUTS, StepSizes, effects
from plainfit.present.prose.intercept import intercept_in_words
from plainfit.present.prose.passages import Joint, Passage, passage
from plainfit.present.prose.wording import bare_name, names
from plainfit.present.text.chosen import is_no_better, no_tests


@dataclass(frozen=True)
class Explanation:
    """The pieces, as plain text. A sentence that does not apply is empty."""

    equation: Equation
    passages: tuple[Passage, ...]
    left_out: str
    """On the predictors that a wide model gives no passage."""
    intercept: str
    fit: str
    regression_to_the_mean: str
    cautions: tuple[str, ...]


def explanation(
    fit: Fit, after_summary: bool = False, step: Mapping[str, float] | None = None
) -> Document:
    found = explained(fit) if step is None else _explained(fit, _steps_of(fit, step))
    is_chosen = fit.estimator.is_chosen
    parts: list[Element] = [Heading("What the model says")]
    # Whether a chosen model predicts at all comes before what it says.
    parts += [Paragraph(found.fit)] if is_chosen else []
    parts += [] if is_no_better(fit) else [found.equation]
    for each in found.passages:
        parts += [Paragraph(each.sentence), *([Bullets(each.details)] if each.details else [])]
    closing = (
        found.left_out,
        found.intercept,
        found.fit * (not is_chosen),
        found.regression_to_the_mean,
    )
    parts += map(Paragraph, filter(None, closing))
    if cautions := [
        each for each in found.cautions if not (after_summary and each == no_tests(fit))
    ]:
        parts += [Heading("How to read this", level=2), Bullets(cautions)]
    return Document(*parts)


def explained(fit: Fit) -> Explanation:
    """The fit keeps the one without labels."""
    return _explained(fit, {}) if labels_in_use() else _unlabelled(fit)


@result
def _unlabelled(fit: Fit) -> Explanation:
    return _explained(fit, {})


def _explained(fit: Fit, steps: StepSizes) -> Explanation:
    # Even with no labels given, a column has the sign that it was read with, such as $.
    with (labels_in_use() or Labels(fit)).in_use():
        return _in_words(fit, steps)


def _in_words(fit: Fit, steps: StepSizes) -> Explanation:
    if is_no_better(fit):
        return Explanation(
            equation(fit), (), "", "", overall.fit_in_words(fit), "", (no_tests(fit),)
        )
    joint = _joint_passages(fit, steps)
    shown, others = effects(fit, [input_ for each in joint for input_ in each.inputs], steps)
    left_out, changes = "", [change for effect in shown for change in effect.changes]
    if others:
        left_out = (
            f"Those are the {min(len(shown), MOST_INPUTS)} predictors that matter most. "
            "The table of coefficients has "
            f"{counted(len(others), 'other')}: {listed(names(others), most=5)}."
        )
    return Explanation(
        equation(fit),
        (*(each.passage for each in joint), *(passage(fit, effect) for effect in shown)),
        left_out,
        intercept_in_words(fit),
        overall.fit_in_words(fit),
        overall.regression_to_the_mean(fit),
        tuple(overall.cautions(fit, changes + [c for each in joint for c in each.changes])),
    )


def _steps_of(fit: Fit, step: Mapping[str, float]) -> StepSizes:
    example = 'Write it like step={"income": 1000}.'
    if not isinstance(step, Mapping):
        raise PlainfitError(f"step is {step!r:.60}, but must map predictors to sizes.\n{example}")
    inputs = {bare_name(each.source): each for each in reference_grid(fit).inputs}
    steps: dict[InputVariable, float] = {}
    for name, size in step.items():
        if (input_ := variable_named(inputs, "A name in step", name)).levels:
            raise PlainfitError(
                f"{name} has levels, which are compared with each other.\nLeave it out of step."
            )
        if isinstance(size, bool) or not (isinstance(size, Real) and 0 < float(size) < inf):
            raise PlainfitError(
                f"The step for {name} is {size!r:.60}, but must be a number above zero.\n{example}"
            )
        steps[input_] = float(size)
    return steps


def _joint_passages(fit: Fit, steps: StepSizes) -> list[Joint]:
    """Those that only absorbed effects or an `i()` call for. Other fits do not import them."""
    plan = fit.design.plan
    if not (plan.absorbed or any(is_call(node, "i") for node in plan.factors)):
        return []
    from plainfit.inference.events import event_paths
    from plainfit.present.prose.events import event
    from plainfit.present.prose.interactions import interactions

    paths = event_paths(fit.design)
    studies = [each for each in paths if each.is_study and fit.solution.kept[each.columns].any()]
    told = {at for path in studies for at in path.columns}
    return [*(event(fit, path, told) for path in studies), *interactions(fit, told, steps)]
