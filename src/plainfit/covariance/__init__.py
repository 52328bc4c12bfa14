"""The kinds of standard errors. Each is a `Covariance`, registered here."""

from functools import cache
from importlib import import_module

from plainfit.errors import require_among, require_text
from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit, shared_result
from plainfit.fitting.standard_errors import Covariance, StandardErrors

# By name: the class, imported when it is needed, and the values of `std_errors` that choose it.
_COVARIANCES = {
    "classical": ("classical.Classical", ("classical",)),
    "native": ("classical.Native", ()),
    "robust": ("robust.Robust", ("HC0", "HC1", "HC2", "HC3")),
    "clustered": ("cluster.Clustered", ()),
}
_BY_KIND = {kind: name for name, (_, kinds) in _COVARIANCES.items() for kind in kinds}


@cache
def covariance_named(name: str) -> type[Covariance]:
    module, _, class_ = _COVARIANCES[name][0].partition(".")
    found: type[Covariance] = getattr(import_module(f"{__name__}.{module}"), class_)
    return found


def chosen_covariance(std_errors: str, cluster: str | None) -> Covariance:
    require_among("std_errors", std_errors, _BY_KIND)
    require_text("cluster", cluster, "one column's name")
    name = _BY_KIND[std_errors] if cluster is None else "clustered"
    return covariance_named(name).chosen(std_errors, cluster)


def with_covariance(fit: Fit, covariance: Covariance) -> Fit:
    fit.estimator.require(Ability.SANDWICH, "with_std_errors()")
    return fit if covariance == fit.errors.covariance else fit.with_errors(_errors(fit, covariance))


@shared_result
def _errors(fit: Fit, covariance: Covariance) -> StandardErrors:
    return covariance.errors(fit)
