"""The Model: a thin face over a fit, its rows and its cache.

Each method imports what it needs, so that a plain fit pays for none of it.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from plainfit.covariance import chosen_covariance, with_covariance
from plainfit.data import as_source
from plainfit.design.spec import cluster_names
from plainfit.displayed import Notes
from plainfit.fitting.estimator import Stats
from plainfit.fitting.fit import Fit
from plainfit.fitting.standard_errors import ErrorOptions
from plainfit.inference import coefficients
from plainfit.inference.coefficients import statistics
from plainfit.linalg import Floats
from plainfit.tables import Table, frame, labelled_frame

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from plainfit.covariance.f_tests import JointTest
    from plainfit.predict.scoring import Score
    from plainfit.present.document import Document
    from plainfit.present.text.checks import Checks


class Model:
    """A fitted regression. It is immutable; get one from `plainfit.fit`."""

    __slots__ = ("_fit",)

    def __init__(self, fit: Fit) -> None:
        self._fit = fit

    @property
    def coef(self) -> Mapping[str, float]:
        """Each term's coefficient, in order. A redundant term's is NaN."""
        fit = self._fit
        return dict(zip(fit.design.layout.names, coefficients.estimates(fit).tolist(), strict=True))

    @property
    def formula(self) -> str:
        """Its terms, as text that `plainfit.fit` accepts."""
        return self._fit.estimator.formula(self._fit)

    @property
    def stats(self) -> Stats:
        """How well the model fits."""
        return statistics(self._fit)

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences on all that was dropped or assumed."""
        return Notes(self._fit.all_notes)

    def coefficients(self, level: float = 0.95) -> pl.DataFrame:
        """A row for each term: `term, estimate, std_error, t, p_value, low, high`."""
        columns = coefficients.coefficient_columns(self._fit, level)
        return labelled_frame("term", columns.pop("term"), columns)

    def standardized(self, level: float = 0.95) -> pl.DataFrame:
        """The table of `coefficients`, in standard deviations of each term and of the response."""
        from plainfit.inference.coefficients import standardized

        return standardized(self._fit, level)

    def covariance(self) -> Floats:
        """The covariance of the coefficients, in the order of `coef`."""
        return coefficients.covariance(self._fit)

    def with_std_errors(
        self,
        kind: str = "classical",
        cluster: str | Sequence[str] | None = None,
        *,
        lags: int | None = None,
        time: str | None = None,
        unit: str | None = None,
    ) -> "Model":
        """The same fit with other standard errors, as in `fit`. `time` and `unit` are its own."""
        spec = self._fit.design.plan.spec
        spec = replace(spec, time=time or spec.time, unit=unit or spec.unit)
        options = ErrorOptions(kind, cluster_names(cluster), lags, spec.time, spec.unit)
        return Model(with_covariance(self._fit, chosen_covariance(options)))

    def fixed_effects(self) -> pl.DataFrame:
        """A row for each absorbed level: `factor, level, estimate`."""
        from plainfit.inference.fixed_effects import fixed_effects

        return Table(fixed_effects(self._fit))

    def first_stage(self) -> pl.DataFrame:
        """How strong the instruments are for each column: `endogenous, f, df, p_value`."""
        return coefficients.first_stage(self._fit)

    def anova(self, type: int = 2) -> pl.DataFrame:
        """What each term adds: to those before it (1), those without it (2), or all others (3)."""
        from plainfit.inference.anova import anova

        return anova(self._fit, type)

    def test(self, *hypotheses: str) -> "JointTest":
        """A joint test of linear hypotheses, such as `test("a = b", "c = 0")`."""
        from plainfit.inference.hypotheses import joint_test

        return joint_test(self._fit, hypotheses)

    def estimate(self, *combinations: str, level: float = 0.95) -> pl.DataFrame:
        """Sums of coefficients, such as `estimate("a + 2*b")`, in the columns of `effects`."""
        from plainfit.effects.sums import estimate

        return estimate(self._fit, combinations, level)

    def means(
        self,
        name: str,
        by: str | Sequence[str] | None = None,
        at: Mapping[str, Any] | None = None,
        pairs: bool = False,
        *,
        level: float = 0.95,
    ) -> pl.DataFrame:
        """The fitted mean at each level of a variable, in the columns of `effects`.

        Other categories count equally, and numbers are at their means, unless `at` sets them.
        `pairs` gives the differences instead, with Tukey's adjustment.
        """
        from plainfit.effects.means import means

        return means(self._fit, name, by, at, pairs, level)

    def effects(
        self,
        *names: str,
        by: str | Sequence[str] | None = None,
        at: Mapping[str, Any] | None = None,
        level: float = 0.95,
    ) -> pl.DataFrame:
        """Each variable's slope, or its levels' contrasts, averaged over the fitted rows.

        The columns are `term, contrast, estimate, std_error, t, p_value, low, high`. `by` averages
        within groups of rows, and `at` first sets some variables in every row.
        """
        from plainfit.effects.averages import effects

        return effects(self._fit, names, by, at, level)

    def vif(self) -> pl.DataFrame:
        """How much overlap with the other terms inflates each one's variance: `term, vif, df`."""
        from plainfit.checks.collinearity import vif_table

        return vif_table(self._fit)

    def rows(self, *, full: bool = False) -> pl.DataFrame:
        """For each input row: `fitted, residual, leverage, studentized, cooks_d, loo_residual`.

        `full` adds `dffits, covratio` and a `dfbetas[term]` for each coefficient.
        """
        from plainfit.checks.sums.influence import row_table

        return Table(row_table(self._fit, full))

    def write_rows(self, folder: str | os.PathLike[str], *, full: bool = False) -> None:
        """Write the table of `rows` as a new folder of Parquet files. On Dask, the workers do."""
        from plainfit.present.prediction_files import write_rows

        write_rows(self._fit, folder, full)

    def check(self, cluster: str | None = None) -> "Checks":
        """The assumptions, each with a verdict, the size of any problem, and what to do."""
        from plainfit.present.text.checks import checks

        return checks(self._fit, cluster)

    def predict(
        self,
        new: Any,
        *,
        interval: str | None = "calibrated",
        level: float = 0.95,
        mean: bool = False,
        actual: str | float | None = None,
    ) -> pl.DataFrame:
        """For each new row: `prediction, low, high, note`, in the response's own units.

        `interval` is also 'prediction' or 'confidence', as in R, or None. For a transformed
        response the prediction is a median, unless `mean` is true. `actual` names a column, or is
        one value, and adds `actual, percentile, verdict`: low, typical or high for such a row.
        """
        from plainfit.predict.prediction import PredictOptions, predict

        if actual is None:
            return Table(predict(self._fit, new, PredictOptions(interval, level, mean)))
        from plainfit.predict.verdict import judged

        return Table(judged(self._fit, new, PredictOptions(interval, level, mean), actual))

    def breakdown(self, case: Any, *, mean: bool = False) -> pl.DataFrame:
        """Why one case gets its prediction: `term, value, contribution`, in the response's units.

        The first row is a typical row's prediction, and the column adds up to this one's.
        """
        from plainfit.predict.cases import breakdown
        from plainfit.present.text.case import breakdown_table

        return breakdown_table(self._fit, breakdown(self._fit, case, mean))

    def write_predictions(
        self,
        new: Any,
        folder: str | os.PathLike[str],
        *,
        interval: str | None = "calibrated",
        level: float = 0.95,
        mean: bool = False,
        actual: str | float | None = None,
        client: Any = None,
    ) -> None:
        """Write the table of `predict` as a new folder of Parquet files, as `write_rows` does."""
        from plainfit.predict.prediction import PredictOptions
        from plainfit.present.prediction_files import write_predictions

        rows = new if client is None else as_source(new, client)
        write_predictions(self._fit, rows, folder, PredictOptions(interval, level, mean), actual)

    def score(
        self,
        data: Any = None,
        where: str | None = None,
        *,
        folds: int | str | None = None,
        by: str | None = None,
    ) -> "Score":
        """The error on new rows; or in `folds` of its own; or else leaving out one row at a time.

        `folds` is a number, or the column that holds them. `by` names groups to keep whole.
        """
        from plainfit.predict.scoring import score

        return score(self._fit, data, where, folds, by)

    def path(self, coefficients: bool = False) -> pl.DataFrame:
        """For `lasso`, `ridge`, `select` and `auto`: each strength or step, and its error.

        With `coefficients`, that of a penalized fit also has a column for each of them.
        """
        from plainfit.estimators.chosen import path_of, path_with_coefficients

        if coefficients:
            return frame(path_with_coefficients(self._fit))
        return frame({name: np.array(each) for name, each in path_of(self._fit).items()})

    def similar(
        self, new: Any, k: int = 5, on: str | Sequence[str] | None = None, *, scale: bool = True
    ) -> pl.DataFrame:
        """The `k` training rows nearest to a new one, with their `distance`.

        It is in standard deviations; or without `scale`, in the columns' own units, and then each
        number's `difference[column]` is given too.
        """
        from plainfit.predict.neighbours import similar

        return Table(similar(self._fit, new, k, on, scale))

    def explain(self, step: Mapping[str, float] | None = None) -> "Document":
        """The fit in plain sentences, in the data's units. `step` sets the size of some rises."""
        from plainfit.present.prose import explanation

        return explanation(self._fit, step=step)

    def steps(self, new: Any = None) -> "Document":
        """The fit worked by hand, with these numbers; and the prediction for one `new` case."""
        from plainfit.present.steps import steps

        return steps(self._fit, new)

    def plot(self, kind: str | None = None, name: str | None = None, **options: Any) -> "Figure":
        """A Matplotlib figure, drawn on `ax` if one is given.

        The kinds are fit, residuals, qq, distribution, scale, influence, order, coefficients,
        event, added_variable, predicted, rows, index, standardized, loss, projection, descent and
        path. The default is fit, or event for an event study. `plot("effect", name)` draws the
        prediction along one predictor, and `plot("breakdown", case=...)` the reasons for one.
        """
        from plainfit.present.plots import plot
        from plainfit.present.plots.showing import show_once

        if name is not None:
            options["name"] = name
        figure = plot(self._fit, kind, **options)
        show_once(figure)
        return figure

    def report(
        self,
        path: str | os.PathLike[str],
        *,
        title: str | None = None,
        labels: Mapping[str, str | tuple[str, str]] | None = None,
        case: Any = None,
    ) -> None:
        """Write one HTML file that works offline, and in a notebook display it.

        `labels` gives columns a readable name, or a name and a unit. With `case`, the page leads
        with that case. The plotted points are in the file, and so are the rows nearest the case.
        """
        from plainfit.present.report import display, write_report

        display(write_report(self._fit, path, title, labels, case), path)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one JSON file, which holds no rows. `plainfit.load` reads it."""
        from plainfit.storage import save

        save(self._fit, path)

    def __reduce__(self) -> tuple[Any, tuple[str]]:
        from plainfit.storage import dumps

        return _unpickled, (dumps(self._fit),)

    def __copy__(self) -> "Model":
        return self

    def __deepcopy__(self, memo: object) -> "Model":
        return self

    def __repr__(self) -> str:
        return str(self._summary())

    def _repr_html_(self) -> str:
        return self._summary().html()

    def _summary(self) -> "Document":
        from plainfit.present.text.summary import summary

        return summary(self._fit)


def _unpickled(text: str) -> Model:
    from plainfit.storage import loads

    return Model(loads(text))
