"""The ways to find coefficients. Each is an `Estimator`, registered here."""

from collections.abc import Callable
from functools import cache
from pkgutil import resolve_name

from plainfit.errors import PlainfitError, listed, require_among
from plainfit.fitting.estimator import Estimator

# By name: the class, imported when it is needed, and the argument of `fit` that chooses it.
_ESTIMATORS = {
    "squared": ("least_squares:LeastSquares", "loss"),
    "huber": ("huber:Huber", "loss"),
    "exact": ("least_squares:LeastSquares", "solver"),
    "gradient": ("descent:GradientDescent", "solver"),
    "quantile": ("quantile:Quantile", None),
    "auto": ("auto:Auto", None),
    "absorbed": ("absorbed:Absorbed", None),
    "instrumented": ("instruments:TwoStage", None),
    "select": ("subsets:Subsets", None),
    "lasso": ("penalized:Lasso", None),
    "ridge": ("penalized:Ridge", None),
    "elastic_net": ("penalized:ElasticNet", None),
}


@cache
def estimator_named(name: str) -> type[Estimator]:
    found: type[Estimator] = resolve_name(f"{__name__}.{_ESTIMATORS[name][0]}")
    return found


def chosen_estimator(quantile: float | None, loss: str, solver: str) -> Estimator:
    chosen = [_by_argument("loss", loss), _by_argument("solver", solver)]
    if quantile is not None:
        with_share: Callable[..., Estimator] = estimator_named("quantile")
        chosen.append(with_share(quantile))
    first, *others = [each for each in chosen if each.arguments] or chosen[:1]
    if others:
        names = [name for each in (first, others[0]) for name in each.arguments]
        raise PlainfitError(
            f"{names[0]} asks for {first.noun}, and {names[1]} for {others[0].noun}.\n"
            f"Leave out {listed(names, 'or')}."
        )
    return first


def _by_argument(argument: str, value: str) -> Estimator:
    if not (isinstance(value, str) and value in _ESTIMATORS and _ESTIMATORS[value][1] == argument):
        require_among(argument, value, [n for n, (_, by) in _ESTIMATORS.items() if by == argument])
    return estimator_named(value)()
