"""How well a model fits, as R's `summary.lm`, `logLik`, `AIC` and `BIC` give it."""

from dataclasses import dataclass
from math import log, nan, pi, sqrt

from scipy.linalg import solve_triangular
from scipy.special import fdtrc

from plainfit.fitting.fit import Fit
from plainfit.fitting.study import Study
from plainfit.inference.coefficients import residual_variance
from plainfit.linalg import Floats


@dataclass(frozen=True)
class Stats:
    n: int
    df_model: int
    df_residual: int
    sse: float
    mse: float
    """sse / n."""
    rmse: float
    sigma: float
    """sqrt(sse / df_residual)."""
    r2: float
    """Against the mean; against zero if the model has no intercept."""
    adj_r2: float
    f: float
    p_value: float
    log_likelihood: float
    aic: float
    bic: float
    digits: float
    """Correct digits, at least: relative to the larger of a coefficient and its standard error."""


@dataclass(frozen=True)
class QuantileStats(Stats):
    """Sigma, R² and F belong to least squares, and are NaN. The likelihood is quantreg's."""

    quantile: float
    loss: float
    """The minimum: the weighted sum of each residual times `quantile - (residual < 0)`."""
    r1: float
    """Koenker and Machado's: the share of the loss that the predictors remove."""


def effects(fit: Fit) -> Floats:
    """The response along each orthonormal column, in term order. Squared, they are type 1 sums.

    The estimates are `root @ effects`.
    """
    solution = fit.solution
    if not solution.rank:
        return solution.estimates[:0]
    shifted = solution.shifted[solution.kept]
    result: Floats = solve_triangular(solution.whitener[solution.kept], shifted)
    if fit.design.plan.terms.intercept:
        result[0] += fit.design.shifts.response * sqrt(fit.sums.weight)
    else:
        result += fit.design.shifts.response * (fit.sums.totals[:-1] @ solution.whitener)
    return result


def explained_squares(fit: Fit) -> float:
    """The model's sum of squares, beyond the intercept's."""
    intercept = int(fit.design.plan.terms.intercept)
    if not fit.solution.estimates[intercept:].any():
        return 0.0
    beyond = effects(fit)[intercept:]
    return float(beyond @ beyond)


def statistics(study: Study) -> Stats:
    fit = study.fit
    if fit.quantile is not None:
        return _quantile_statistics(fit)
    n, rank, sse = fit.sums.rows, fit.solution.rank, fit.solution.sse
    intercept = int(fit.design.plan.terms.intercept)
    df_model, variance = rank - intercept, residual_variance(fit)
    explained = explained_squares(fit)
    total = explained + sse
    f = explained / df_model / variance if df_model and sse else nan
    p_value = float(fdtrc(df_model, fit.df_residual, f))
    digits = fit.solution.digits
    if study.errors is not None:
        # That module builds on this one.
        from plainfit.inference.hypotheses import overall_test

        test = overall_test(study)
        f, p_value, digits = test.f, test.p_value, min(digits, study.errors.digits)
    log_likelihood = nan
    if sse:
        log_likelihood = (fit.sums.log_weights - n * (log(2 * pi) + 1 - log(n) + log(sse))) / 2
    return Stats(
        n=n,
        df_model=df_model,
        df_residual=fit.df_residual,
        sse=sse,
        mse=sse / n,
        rmse=sqrt(sse / n),
        sigma=sqrt(variance),
        r2=explained / total if total else nan,
        adj_r2=(1 - variance / total * (n - intercept) if df_model else 0.0) if total else nan,
        f=f,
        p_value=p_value,
        log_likelihood=log_likelihood,
        aic=2 * (rank + 1) - 2 * log_likelihood,
        bic=log(n) * (rank + 1) - 2 * log_likelihood,
        digits=digits,
    )


def _quantile_statistics(fit: Fit) -> QuantileStats:
    quantile, loss, baseline = fit.quantile, fit.loss, fit.baseline_loss
    assert quantile is not None and loss is not None and baseline is not None
    n, rank, sse = fit.sums.rows, fit.solution.rank, fit.solution.sse
    df_model = rank - fit.design.plan.terms.intercept
    log_likelihood = nan
    if loss:
        log_likelihood = fit.sums.log_weights + n * (log(quantile * (1 - quantile) * n / loss) - 1)
    return QuantileStats(
        n=n,
        df_model=df_model,
        df_residual=fit.df_residual,
        sse=sse,
        mse=sse / n,
        rmse=sqrt(sse / n),
        sigma=nan,
        r2=nan,
        adj_r2=nan,
        f=nan,
        p_value=nan,
        log_likelihood=log_likelihood,
        aic=2 * rank - 2 * log_likelihood,
        bic=log(n) * rank - 2 * log_likelihood,
        digits=fit.solution.digits,
        quantile=quantile,
        loss=loss,
        r1=(max(1 - loss / baseline, 0.0) if df_model else 0.0) if baseline else nan,
    )
