"""A model's error on rows that it was not fitted to, as people read it."""

from math import isfinite

from plainfit import formatting
from plainfit.errors import counted
from plainfit.fitting.fit import Fit
from plainfit.predict.scoring import Score
from plainfit.present.document import Document, Heading, Paragraph, Tabular


def score_document(fit: Fit, score: Score, folds: int | str | None, by: str | None) -> Document:
    """Without `folds`, the rows were new ones."""
    setting = f"Scored on {counted(score.n, 'row')}, in the units of {fit.design.response.name}."
    if folds is not None:
        setting += f" Each was predicted from the other folds ({in_folds(fit, folds, by)})."
    if score.unscored:
        lack = "a value or a prediction" if folds is None else "a prediction from the other folds"
        setting += f" Not scored, for lack of {lack}: {counted(score.unscored, 'row')}."
    cells = [(name, value, words) for name, _, value, words in score_rows(score)]
    heading = Heading(formatting.one_line(fit.design.plan.spec.formula))
    return Document(heading, Paragraph(setting), Tabular((), cells, "lrl"))


def score_rows(score: Score) -> list[tuple[str, str, str, str]]:
    """Each figure's name, field, value and meaning."""
    errors = [
        ("Typical miss", "median_error", "half of the rows miss by less"),
        ("Mean miss (MAE)", "mae", ""),
        ("RMSE", "rmse", "large misses count for more"),
        ("Bias", "bias", "the mean of prediction less actual"),
    ]
    rows = [(name, key, formatting.number(getattr(score, key)), why) for name, key, why in errors]
    if isfinite(score.r2):
        rows.append(("R²", "r2", formatting.share(score.r2), "against the mean of these rows"))
    if isfinite(score.coverage):
        share = formatting.percent(score.coverage, 3)
        rows.append(("Coverage", "coverage", share, "lie in their 95% range"))
    return rows


def in_folds(fit: Fit, folds: int | str, by: str | None) -> str:
    if isinstance(folds, str):
        return f"as {folds} gives them"
    if (by := by or fit.estimator.groups(fit)) is None:
        return f"{folds:,} in all"
    return f"up to {folds:,} in all, with each {by} kept whole"
