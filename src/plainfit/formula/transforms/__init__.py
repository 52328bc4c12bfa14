"""Every function and operator that a formula may use. A new one needs only a place here."""

from plainfit.formula.transforms import (
    aliases,
    calendar,
    categories,
    centering,
    coding,
    conditions,
    elementwise,
    gaps,
    order,
    pooling,
    splines,
)
from plainfit.formula.transforms.base import Transform
from plainfit.formula.transforms.polynomial import Polynomial

TRANSFORMS: dict[str, Transform] = {
    transform.name: transform
    for transform in (
        *elementwise.FUNCTIONS,
        *elementwise.OPERATORS,
        *conditions.OPERATORS,
        conditions.Contains(),
        conditions.IfElse(),
        coding.Treatment(),
        coding.Relevel(),
        categories.Categorical(),
        categories.Indicators(),
        categories.Cut(),
        *centering.FUNCTIONS,
        gaps.Fill(),
        gaps.Missing(),
        Polynomial(),
        splines.NaturalSpline(),
        splines.BSpline(),
        pooling.Lump(),
        *order.FUNCTIONS,
        *aliases.FUNCTIONS,
        *calendar.FUNCTIONS,
    )
}
