"""The document of each result that prints itself: a table, a record or notes."""

from math import isnan

from plainfit import formatting
from plainfit.covariance.f_tests import JointTest
from plainfit.displayed import Displayed, Notes
from plainfit.errors import counted
from plainfit.fitting.estimator import Stats
from plainfit.predict.scoring import Score
from plainfit.present.document import Bullets, Document, Paragraph, Tabular
from plainfit.present.text.frames import cell, frame_document
from plainfit.present.text.scores import score_rows
from plainfit.tables import Table

_MEANINGS = {
    "n": "rows used",
    "df_model": "estimated terms, other than the intercept",
    "df_residual": "degrees of freedom left",
    "sse": "the sum of squared residuals",
    "mse": "their mean square",
    "rmse": "its root: a miss, on the fit's scale",
    "sigma": "the residual SD",
    "r2": "R²: the share of squared error removed",
    "adj_r2": "R², allowing for the number of terms",
    "within_r2": "R² of what the absorbed effects leave",
    "f": "the F test of all the terms",
    "p_value": "the chance of such an F if no term mattered",
    "aic": "lower is better, for the same data",
    "bic": "as aic, but harder on extra terms",
    "digits": "correct digits in the arithmetic",
    "strength": "of the penalty",
    "l1_ratio": "1 is the lasso, and 0 is ridge",
    "scale": "the robust spread of the residuals",
    "downweighted": "rows that count for less",
    "loss": "the sum that the fit makes least",
}


def document_of(result: Displayed) -> Document:
    match result:
        case Table():
            return frame_document(result)
        case Notes():
            return Document(Bullets(result) if result else Paragraph("No notes."))
        case Stats():
            figures = {name: value for name, value in vars(result).items() if not isnan(value)}
            rows = [(name, cell(name, v), _MEANINGS.get(name, "")) for name, v in figures.items()]
            return Document(Tabular((), rows, "lrl"))
        case Score():
            return _score(result)
        case JointTest():
            return _test(result)
    raise TypeError(f"{type(result).__name__} has no layout")


def _score(score: Score) -> Document:
    setting = f"Scored on {counted(score.n, 'row')}, in the response's own units."
    if score.unscored:
        setting += f" Not scored: {counted(score.unscored, 'row')}."
    return Document(Paragraph(setting), Tabular((), score_rows(score), "llrl"))


def _test(test: JointTest) -> Document:
    rows = [
        ("f", cell("f", test.f), "how far the fit is from the hypothesis"),
        ("df", cell("df", test.df), "constraints tested"),
        ("df_residual", cell("df_residual", test.df_residual), _MEANINGS["df_residual"]),
        ("p_value", formatting.p_value(test.p_value), "the chance of so large an F if it held"),
    ]
    return Document(Tabular((), rows, "lrl"))
