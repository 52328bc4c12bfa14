"""plainfit as scikit-learn estimators."""

try:
    import sklearn  # noqa: F401
except ModuleNotFoundError as absent:
    raise ImportError("plainfit.sklearn needs scikit-learn: pip install scikit-learn") from absent

from plainfit.sklearn.lasso import Lasso, LassoCV
from plainfit.sklearn.least_squares import LinearRegression
from plainfit.sklearn.ridge import Ridge, RidgeCV

__all__ = ["Lasso", "LassoCV", "LinearRegression", "Ridge", "RidgeCV"]
