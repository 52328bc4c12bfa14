import pickle
import random

import pytest

from plainfit.errors import PlainfitError
from plainfit.formula import (
    Call,
    Column,
    Literal,
    columns_of,
    expand,
    is_category,
    label,
    parse,
    parse_condition,
    parse_expression,
    spell,
)

# From R 4.5, with `t <- terms(formula, data = data.frame(y=1, a=1, b=1, c=1, d=1, e=1))`:
# `c(attr(t, "intercept"), attr(t, "term.labels"))`.
R_TERMS = {
    "y ~ 1": "1",
    "y ~ 0": "0",
    "y ~ -1 + a": "0 a",
    "y ~ a - 0": "1 a",
    "y ~ 0 + a + 1": "1 a",
    "y ~ a + -1": "0 a",
    "y ~ a - (b - 1)": "1 a",
    "y ~ (a - 1) * b": "0 a b a:b",
    "y ~ a + a + b - c": "1 a b",
    "y ~ a:b + b + a": "1 b a a:b",
    "y ~ b:a + a:b + a:a": "1 a b:a",
    "y ~ b * a - b": "1 a b:a",
    "y ~ a - a + b + a": "1 b a",
    "y ~ a * b * c": "1 a b c a:b a:c b:c a:b:c",
    "y ~ a * b * c - a:b:c": "1 a b c a:b a:c b:c",
    "y ~ a * b:c": "1 a b:c a:b:c",
    "y ~ (a + b):(c + d)": "1 a:c a:d b:c b:d",
    "y ~ (a + b) * (c + d)": "1 a b c d a:c a:d b:c b:d",
    "y ~ a/b/c": "1 a a:b a:b:c",
    "y ~ (a + b)/c": "1 a b a:b:c",
    "y ~ a/(b + c)": "1 a a:b a:c",
    "y ~ a * b/c": "1 a b a:b a:b:c",
    "y ~ a/b * c": "1 a c a:b a:c a:b:c",
    "y ~ (a + b + c)^2": "1 a b c a:b a:c b:c",
    "y ~ (a + b + c + d)**3 - a:b": "1 a b c d a:c a:d b:c b:d c:d a:b:c a:b:d a:c:d b:c:d",
    "y ~ (a:b + c + d)^9": "1 c d a:b c:d a:b:c a:b:d a:b:c:d",
    "y ~ (a + b)^2:c": "1 a:c b:c a:b:c",
    "y ~ .": "1 a b c d e",
    "y ~ . - c + log(c)": "1 a b d e log(c)",
    "y ~ d + .^2": "1 d a b c e a:b a:c d:a a:e b:c d:b b:e d:c c:e d:e",
    "y ~ . * c": "1 a b c d e a:c b:c c:d c:e",
    "log(a) ~ .": "1 y b c d e",
    "y ~ a + offset(b) + c": "1 a c",
}


def terms_of(text, dot=()):
    return expand(parse(text), frozenset({"g"}), tuple(dot))


def names_of(text, dot=()):
    return [":".join(map(label, term)) for term in terms_of(text, dot).terms]


@pytest.mark.parametrize("text", R_TERMS)
def test_terms_are_those_of_r(text):
    intercept, *names = R_TERMS[text].split()
    assert names_of(text, "yabcde") == names
    assert terms_of(text, "yabcde").intercept == (intercept == "1")


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("y ~ x + x^2 + x**2 + I(x^2)", ["x", "I(x^2)"]),
        ("y ~ x^1 + x", ["x"]),
        ("y ~ log(x)^2 + I(x + 1)^3", ["I(log(x)^2)", "I((x + 1)^3)"]),
        ("y ~ x^-1 + x^(1/2) + (x^2)^3", ["I(x^-1)", "I(x^(1/2))", "I((x^2)^3)"]),
        ("y ~ x^2:g - 1", ["I(x^2):g"]),
        ("y ~ factor(x) + C(x) + C(g, base='b')", ["C(x)", "C(g)"]),
        ("y ~ poly(x, degree=2, raw=FALSE) + poly(x,2)", ["poly(x, 2)"]),
        ("y ~ poly(x, 2, raw=T)", ["poly(x, 2, raw=True)"]),
        ("y ~ cut(x, breaks=c(5, -Inf, 0))", ["cut(x, [-Inf, 0, 5])"]),
        ("y ~ `floor area` + log(`floor area`) + `x`", ["floor area", "log(`floor area`)", "x"]),
        (
            "y ~ Sepal.Length + größe + क़ीमत + C + log",
            ["Sepal.Length", "größe", "क़ीमत", "C", "log"],
        ),
        ("y ~ (a - a) * b", ["b"]),
        ("y ~ x - y", ["x"]),
    ],
)
def test_names_of_terms(text, names):
    assert names_of(text) == names


def test_offsets_and_response():
    terms = terms_of("y / n ~ x + offset(log(n)) + offset(z) + offset(z)")
    assert spell(terms.response) == "I(y/n)"
    assert [spell(offset) for offset in terms.offsets] == ["log(n)", "z"]
    assert terms.terms == ((Column("x"),),)


def test_what_a_formula_says_of_its_columns():
    formula = parse("log(y) ~ C(zip) + factor(x) + x + C(round > 1) + . - id")
    assert formula.names == ("y", "zip", "x", "round", "id")
    assert formula.as_labels == {"zip"}
    assert formula.has_dot
    assert not parse("y ~ a.b").has_dot
    assert {formula: 1}[pickle.loads(pickle.dumps(formula))] == 1


def test_thousands_of_terms():
    names = [f"x{i}" for i in range(5000)]
    text = "y ~ " + " + ".join(names)
    assert names_of(text) == names
    assert pickle.loads(pickle.dumps(terms_of(text))) == terms_of(text)


def test_the_deepest_expression_can_be_pickled_and_compared():
    node = parse_expression(" + ".join(["x"] * 65))
    assert pickle.loads(pickle.dumps(node)) == node


@pytest.mark.parametrize(
    ("text", "canonical"),
    [
        ("-x**2", "-x^2"),
        ("(-2)^x", "(-2)^x"),
        ("a^(b^c)", "a^b^c"),
        ("(a^b)^c", "(a^b)^c"),
        ("(a-b)-(c-d)", "a - b - (c - d)"),
        ("a/(b*c)*1e6", "a/(b * c) * 1000000"),
        ("a>1&(b<2|!c)", "a > 1 and (b < 2 or not c)"),
        ("(a or (b and c))", "a or b and c"),
        ("not (a = 1)", "not a == 1"),
        ("x<-1", "x < -1"),
        ("g %in% c('a', 'b')", 'g in ["a", "b"]'),
        ("x not in (1, -2.5,)", "not x in [1, -2.5]"),
        (r"""g == 'O\'Brien "Jr"'""", r'''g == "O'Brien \"Jr\""'''),
        ("`in` + `a``b` + `2x`", "`in` + `a``b` + `2x`"),
    ],
)
def test_spelling(text, canonical):
    assert spell(parse_expression(text)) == canonical
    assert parse_expression(canonical) == parse_expression(text)


def test_a_power_binds_tighter_than_a_minus():
    assert parse_expression("-2^2") == Call("-", (Call("^", (Literal(2.0), Literal(2.0))),))


def test_columns_and_categories():
    assert columns_of(parse_condition("b > a and fill(b, 0) < c")) == ("b", "a", "c")
    for text in ["g", "C(x)", "cut(x, [1, 2])", "I(fill(g, 'none'))"]:
        assert is_category(parse_expression(text), {"g"})
    for text in ["x", "fill(x, 0)", "I(g == 'a')", "missing(g)"]:
        assert not is_category(parse_expression(text), {"g"})


PIECES = [
    *'abgyx012.,(()))[]~=`"\\$é\x00',
    *["`x-z`", "2.5", "1e999", "'a'", "True", "Inf"],
    *["+", "+", "+", "-", "*", "/", ":", "^", "**", "<", "==", "&", "|", "!", "in", "not", "\n"],
    *["I(", "log(", "C(", "poly(", "cut(", "center(", "fill(", "offset(", "c(", "base=", "raw="],
]
SEEDS = [
    "y ~ ( a + b + x ) ^ 2 - a : b + g / x + offset( log( a ) ) - 1",
    "log( y ) ~ I( - a ^ - 2 * ( b - 1 ) > 2 & ! g in [ 'a' , 'b' ] ) + x ^ 2",
    "y ~ poly( x , 2 , raw= True ) * C( g , base= 'a' ) + cut( a , [ 0 , 1 , Inf ] ) + .",
    "y ~ center( a , 1 ) + fill( b , 2 ) + I( a - ( b - x ) / ( 2 * a ) )",
]


def test_any_text_gives_terms_or_a_refusal():
    rng = random.Random(0)
    accepted = 0
    for _ in range(12_000):
        pieces = rng.choice([*SEEDS, "", "y ~"]).split()
        for _ in range(rng.randint(1, 4)):
            at = rng.randint(0, len(pieces))
            pieces[at : at + rng.randint(0, 2)] = rng.choices(PIECES, k=rng.randint(0, 2))
        try:
            terms = terms_of(rng.choice([" ", " ", ""]).join(pieces), "abgy")
        except PlainfitError:
            continue
        accepted += 1
        for node in {terms.response, *terms.offsets}.union(*terms.terms):
            assert parse_expression(spell(node)) == node
    assert accepted > 500
