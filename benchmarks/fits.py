"""Least-squares fits by plainfit and by each peer, called in its fastest fair way.

Each peer gets its data in the form that suits it, made before the clock starts. An answer maps
`x1` to its estimate and `se(x1)` to its standard error.
"""

from functools import partial

import numpy as np

import plainfit
from benchmarks import data
from benchmarks.contenders import call, prepared_call, r_call

R_ANSWER = (
    "{ terms <- sub('(Intercept)', 'Intercept', names(coef(result)), fixed = TRUE);"
    " terms <- sub('^fit_', '', terms);"
    " setNames(c(coef(result), sqrt(diag(vcov(result)))), c(terms, paste0('se(', terms, ')'))) }"
)


def answer(terms, estimates, std_errors=None):
    values = dict(zip(terms, map(float, estimates), strict=True))
    if std_errors is not None:
        values |= {f"se({t})": float(error) for t, error in zip(terms, std_errors, strict=True)}
    return values


def table_answer(table):
    return answer(table["term"], table["estimate"], table["std_error"])


def from_frames(formula, frame, *, calls=1, read=table_answer, **options):
    def contender(name, table):
        def work():
            return plainfit.fit(formula, table, **options).coefficients()

        return call(f"plainfit, {name}", work, read, calls=calls)

    return [contender("Polars", frame), contender("pandas", data.as_pandas(frame))]


def from_arrays(frame, names, *, calls=1, **options):
    y = frame["y"].to_numpy()

    def contender(name, order):
        X = np.array(frame.select(names).to_numpy(), order=order)

        def work():
            return plainfit.fit_arrays(X, y, **options).coefficients()

        return call(f"plainfit, {name}", work, table_answer, calls=calls)

    return [contender("C array", "C"), contender("Fortran array", "F")]


def polars_ds(frame, names, *, calls=1):
    def prepare():
        import polars_ds as pds

        options = {"add_bias": True, "solver": "cholesky", "null_policy": "ignore"}
        # Its test for a singular matrix would give null on many correlated columns.
        options["singular_x_tol"] = 0.0
        return lambda: frame.select(pds.lin_reg(*names, target="y", **options))

    def read(result):
        return answer([*names, "Intercept"], result.item())

    return prepared_call("polars-ds lin_reg", prepare, read, calls=calls)


def polars_ds_report(frame, names, *, std_err="se", calls=1, **more):
    def prepare():
        import polars_ds as pds

        options = {"add_bias": True, "std_err": std_err, "null_policy": "ignore"} | more
        return lambda: frame.select(pds.lin_reg_report(*names, target="y", **options))

    def read(result):
        _, estimates, std_errors, *_ = result.to_series().struct.unnest()
        return answer([*names, "Intercept"], estimates, std_errors)

    return prepared_call("polars-ds report", prepare, read, calls=calls)


def scikit_learn(frame, names, *, calls=1):
    """Ridge with no penalty: several times as fast as LinearRegression."""

    def prepare():
        from sklearn import config_context
        from sklearn.linear_model import Ridge

        X, y = frame.select(names).to_numpy(order="fortran"), frame["y"].to_numpy()

        def work():
            with config_context(assume_finite=True, skip_parameter_validation=True):
                return Ridge(alpha=0, solver="cholesky").fit(X, y)

        return work

    def read(model):
        return answer(["Intercept", *names], [model.intercept_, *model.coef_])

    return prepared_call("scikit-learn Ridge", prepare, read, calls=calls)


def statsmodels_arrays(frame, names, *, slow=True, calls=1, weights=None, **options):
    def prepare():
        from statsmodels.regression.linear_model import OLS, WLS

        X = np.asfortranarray(np.column_stack([np.ones(len(frame)), frame.select(names)]))
        y = frame["y"].to_numpy()
        model = OLS if weights is None else partial(WLS, weights=frame[weights].to_numpy())

        def work():
            result = model(y, X, hasconst=True).fit(**options)
            return answer(["Intercept", *names], result.params, result.bse)

        return work

    return prepared_call("statsmodels OLS", prepare, dict, calls=calls, slow=slow)


def statsmodels_formula(formula, frame, *, calls=1):
    def prepare():
        from statsmodels.formula.api import ols

        table = data.as_pandas(frame)

        def work():
            result = ols(formula, table).fit()
            return result.params, result.bse, result.pvalues, result.conf_int()

        return work

    def read(result):
        return answer(result[0].index, result[0], result[1])

    return prepared_call("statsmodels formula", prepare, read, calls=calls)


def pyfixest(formula, frame, *, vcov="iid", lsmr=False, slow=True):
    """`lsmr` absorbs by preconditioned LSMR, in place of alternating projections."""

    def prepare():
        from pyfixest import LsmrDemeaner, feols

        table = data.as_pandas(frame)
        options = {"vcov": vcov, "fixef_rm": "none", "copy_data": False, "store_data": False}
        if lsmr:
            options["demeaner"] = LsmrDemeaner()
        feols(formula, table.head(50_000), **options)  # A first call pays for imports.
        return lambda: feols(formula, table, lean=True, **options).tidy()

    def read(table):
        return answer(table.index, table["Estimate"], table["Std. Error"])

    return prepared_call("pyfixest LSMR" if lsmr else "pyfixest", prepare, read, slow=slow)


def fixest(formula, frame, *, vcov="'iid'", more="", slow=False):
    """`vcov` and `more` are R code."""
    work = f"feols({formula}, d, vcov = {vcov}, fixef.rm = 'none', notes = FALSE{more})"
    return r_call("fixest", ["fixest"], frame, work, R_ANSWER, slow=slow)
