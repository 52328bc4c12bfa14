"""How well a model fits, with the overall test that its standard errors give."""

from dataclasses import replace

from plainfit.fitting.estimator import Ability, Stats
from plainfit.fitting.fit import Fit, result


@result
def statistics(fit: Fit) -> Stats:
    stats = fit.estimator.statistics(fit)
    if fit.errors.is_classical or not fit.supports(Ability.SANDWICH):
        return stats
    # Only robust errors pay for this import.
    from plainfit.inference.wald import overall_test

    test, digits = overall_test(fit), min(stats.digits, fit.errors.digits)
    return replace(stats, f=test.f, p_value=test.p_value, digits=digits)
