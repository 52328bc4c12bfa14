"""The kinds of standard errors. Each is a `Covariance`, registered here."""

from functools import cache
from pkgutil import resolve_name

from plainfit.errors import PlainfitError, require_among
from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit, shared_result
from plainfit.fitting.standard_errors import Covariance, ErrorOptions, StandardErrors

# By name: the class, imported when it is needed, and the values of `std_errors` that choose it.
_COVARIANCES = {
    "classical": ("classical:Classical", ("classical",)),
    "native": ("classical:Native", ()),
    "robust": ("robust:Robust", ("HC0", "HC1", "HC2", "HC3")),
    "clustered": ("cluster:Clustered", ()),
    "multiway": ("multiway:Multiway", ()),
    "bootstrap": ("bootstrap:Bootstrap", ("bootstrap",)),
    "newey_west": ("newey_west:NeweyWest", ("HAC",)),
    "driscoll_kraay": ("driscoll_kraay:DriscollKraay", ("DK",)),
}
_USES = {
    "cluster": "Leave out one of them. To keep the lags within each unit of a panel, give unit.",
    "lags": "Leave it out, or choose 'HAC' or 'DK'.",
}
_BY_KIND = {kind: name for name, (_, kinds) in _COVARIANCES.items() for kind in kinds}


@cache
def covariance_named(name: str) -> type[Covariance]:
    found: type[Covariance] = resolve_name(f"{__name__}.{_COVARIANCES[name][0]}")
    return found


def chosen_covariance(options: ErrorOptions) -> Covariance:
    require_among("std_errors", options.std_errors, _BY_KIND)
    name = _BY_KIND[options.std_errors]
    if options.clusters and name in ("classical", "robust"):
        name = "multiway" if options.clusters[1:] else "clustered"
    kind = covariance_named(name)
    for option, given in (("cluster", options.clusters), ("lags", options.lags is not None)):
        if given and option not in kind.takes:
            raise PlainfitError(
                f"{option} has no use with std_errors={options.std_errors!r}.\n{_USES[option]}"
            )
    return kind.chosen(options)


def with_covariance(fit: Fit, covariance: Covariance) -> Fit:
    fit.estimator.require(Ability.SANDWICH, "with_std_errors()")
    return fit if covariance == fit.errors.covariance else fit.with_errors(_errors(fit, covariance))


@shared_result
def _errors(fit: Fit, covariance: Covariance) -> StandardErrors:
    return fit.estimator.errors(fit, covariance)
