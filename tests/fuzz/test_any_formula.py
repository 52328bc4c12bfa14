"""Formulas, conditions, weights and hypotheses, through a fit, a prediction and a saved model."""

import pickle
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from fuzz_support import filled, fuzz, garbled, mostly, or_refusal, words
from hypothesis import strategies as st

import plainfit
from plainfit.formula import parse_expression, spell

ROWS = 36
_random, _row = np.random.default_rng(0), np.arange(ROWS)
TABLE = pl.DataFrame(
    {
        "y": _random.uniform(1, 9, ROWS),
        "x": _random.normal(size=ROWS),
        "z": _random.uniform(0.1, 0.9, ROWS),
        "k": _random.integers(0, 4, ROWS),
        "gaps": np.where(_row % 7 == 1, np.nan, _random.normal(5, 1, ROWS)),
        "one": np.ones(ROWS),
        "id": 2**62 + _row % 5,
        "g": _random.choice(list("abc"), ROWS),
        "h": [None, "rare", *"uv" * (ROWS // 2 - 1)],
        "size": pl.Series(["S", "L"] * (ROWS // 2), dtype=pl.Enum(["S", "M", "L"])),
        "b": _random.random(ROWS) < 0.5,
        "day": [date(2024, 1, 1) + timedelta(11 * row) for row in range(ROWS)],
        "at": [datetime(2024, 3, 1) + timedelta(hours=29 * row) for row in range(ROWS)],
        "t": _row // 3,
        "unit": _row % 3,
    }
).with_columns(pl.col("at").dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Paris"))
NEW = pl.concat(
    [TABLE[:9], TABLE[9:10].with_columns(x=1e100, z=-1.0, k=pl.lit(9, pl.Int64), g=pl.lit("new"))]
)

LITERALS = words("""
    0  1  -1  2  0.5  200  1e9  1e300  -1e300  1e-300  1e999  Inf  -Inf  9223372036854775808  True
    'a'  ''  '2024-03-01'  '0001-01-01'  '9999-12-31 23:59'  '2024-03-31T02:30+01:00'  []  [1, 1]
    [2, 1]  ['a', 1]  [-Inf, Inf]  [1e300]  0:2  2:0  0:1e9  np.pi  .
""")
ANY = st.deferred(lambda: st.one_of(LITERALS, NUMBERS, CATEGORIES, CONDITIONS, DATES, CURVES))
PARTS = {
    "x": mostly(st.deferred(lambda: NUMBERS), ANY, 12),
    "g": mostly(st.deferred(lambda: CATEGORIES), ANY, 12),
    "b": mostly(st.deferred(lambda: CONDITIONS), ANY, 12),
    "d": mostly(st.deferred(lambda: DATES), ANY, 12),
    "n": mostly(words("2  1  3  4"), LITERALS, 5),
    "p": mostly(words("0.5  0  1  0.9"), LITERALS, 5),
    "s": mostly(words("'a'  'u'  'L'  '2024-03-01'"), LITERALS, 5),
}


def kind(columns, templates):
    return mostly(words(columns), filled(templates, **PARTS), 2)


NUMBERS = kind(
    "x  z  k  gaps  x  z  one  id  t  y",
    """
    log({x})  log({x}, {n})  exp({x})  sqrt({x})  abs({x})  logit({x})  round({x}, {n})  floor({x})
    sin(pi * {x})  clip({x}, {p}, {n})  clip({x}, {x}, {x})  pmin({x}, {n})  ifelse({b}, {x}, {n})
    year({d})  month({d})  weekday({d})  hour({d})  as.numeric({b})  center({x})  center({x}, {n})
    center({d}, {s})  scale({x})  fill({x}, {n})  fill({x}, median({x}))  I({x} - mean({x}))
    I({x} / sd({x}))  pmax({x}, quantile({x}, {p}))  I(max({x}) - {x})  I({d} - min({d}))
    lag({x})  lag({x}, {n})  lead({x}, {n})  diff({x}, {n})  I({x} * {x})  I({x} / {n})  I({x}^{n})
    I(-{x})  np.log1p({x})  np.power({x}, {n})  np.where({b}, {x}, {x})  np.clip({x}, {p}, {n})
    inverse({x})  bcPower({x}, {p})  Q('x')  d$x  quantile({x}, {p})
    """,
)
CATEGORIES = kind(
    "g  h  size  C(k)",
    """
    C({x})  C({d})  C({b})  C({g}, Sum)  C({x}, Sum)  C({g}, base={s})  C({x}, Treatment({n}))
    relevel({g}, {s})  cut({x}, {n})  cut({x}, [-Inf, {p}, {n}], right=False)  cut({d}, {n})
    lump({g}, {n})  lump({g}, 12)  fill({g}, {s})  ifelse({b}, {g}, {s})  lag({g})
    """,
)
CONDITIONS = kind(
    "b  (x > 0)  (g != 'a')",
    """
    ({x} > {p})  ({x} <= {x})  ({g} == {s})  ({g} < {g})  ({d} >= {s})  ({d} < {d})  (not {b})
    ({x} in [{n}, {p}])  ({g} %in% c({s}, {s}))  ({d} not in [{s}])  ({b} and {b})  ({b} | {b})
    missing({x})  missing({g})  contains({g}, {s})  ({x} < quantile({x}, {p}))  fill({b}, True)
    """,
)
DATES = kind("day  at", "clip({d}, {s}, {d})  ifelse({b}, {d}, {s})  fill({d}, {s})  lag({d})")
CURVES = filled(
    """
    ns({x}, {n})  ns({d}, {n})  ns({x}, knots=[{p}, {n}])  ns({x}, {n}, Boundary.knots=[{p}, {n}])
    bs({x}, 5)  bs({x}, df={n}, degree={n})  bs({x}, knots={p})  poly({x}, {n})  lag({x}, 0:{n})
    poly({x}, {n}, raw=True)  i({x}, ref={n})  i({g}, {x}, ref={s})  i({x}, {b}, ref=[{n}, {p}])
    """,
    **PARTS,
)
VARIABLES = st.one_of(NUMBERS, CATEGORIES, CURVES, filled("I({b})  {d}  offset({x})", **PARTS))
FORMULAS = filled(
    """
    {y} ~ {v}  {y} ~ {v} + {v}  {y} ~ {v} * {v}  {y} ~ 0 + {v}:{v}  {y} ~ {v} / {v} - 1
    {y} ~ ({v} + {v})^{n}  {y} ~ . - {v}  {y} ~ {v} | {g}  {y} ~ {v} | {x} + {g}:{g}
    {y} ~ {v} | {x} ~ {v}  {y} ~ 1 | {g} | {v} ~ {v} + {v}
    """,
    y=mostly(words("y  log(y)"), NUMBERS | ANY, 4),
    v=VARIABLES,
    **PARTS,
)
PIECES = words("""(  )  [  ]  ~  |  ,  =  `  "  '  \\  $  -  :  ^  **  %  .  !  in  1e  0x""")
OPTIONS = st.fixed_dictionaries(
    {
        "where": mostly(st.none(), PARTS["b"], 4),
        "weights": mostly(st.none(), PARTS["x"], 5),
        "impute": st.booleans(),
    }
)


def use(formula, **options):
    series = {"time": "t", "unit": "unit"}
    if model := or_refusal(plainfit.fit, formula, TABLE, **series, **options):
        assert str(model) and len(model.coefficients()) == len(model.coef)
        if (text := or_refusal(pickle.dumps, model)) is not None:
            ours, theirs = (or_refusal(each.predict, NEW) for each in (model, pickle.loads(text)))
            assert ours is theirs or ours.equals(theirs)


@fuzz(120, FORMULAS, OPTIONS)
def test_a_formula_is_fitted_and_saved_or_refused(formula, options):
    use(formula, **options)


@fuzz(60, garbled(FORMULAS, PIECES) | st.text())
def test_any_text_as_a_formula(text):
    use(text)


@fuzz(100, ANY | garbled(ANY, PIECES), words("where  weights"))
def test_any_text_as_an_expression(text, option):
    if node := or_refusal(parse_expression, text):
        assert parse_expression(spell(node)) == node
    use("y ~ x", **{option: text})


MODEL = plainfit.fit("y ~ x * g + ns(z, 2) + I(2 * x) + log(gaps)", TABLE)
SUMS = st.deferred(
    lambda: st.one_of(
        st.sampled_from([*MODEL.coef, "g", "`x`"]),
        LITERALS,
        filled("{a} + {a}  {a} - {a}  {n} * {a}  {a} / {n}  -({a})  {a}^{n}", a=SUMS, n=PARTS["n"]),
    )
)
HYPOTHESES = filled("{a}  {a} = {a}  {a} = {n}  {a} = {a} = {a}", a=SUMS, n=PARTS["n"])


@fuzz(100, st.lists(mostly(HYPOTHESES, garbled(HYPOTHESES, PIECES), 3), max_size=2))
def test_any_text_as_a_hypothesis(texts):
    str(or_refusal(MODEL.test, *texts)), or_refusal(MODEL.estimate, *texts)


@pytest.mark.parametrize("formula", ["y ~ offset(1e300)", "y ~ I(x + 1e300)", "I(y + 1e300) ~ x"])
def test_a_vast_constant_is_refused(formula):
    with pytest.raises(plainfit.PlainfitError, match="too large to square"):
        plainfit.fit(formula, TABLE)
