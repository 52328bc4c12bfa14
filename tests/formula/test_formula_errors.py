import pytest

import plainfit
from plainfit.errors import PlainfitError
from plainfit.formula import expand, missing_column, parse, parse_condition, refuse_unquoted


def marked(error):
    """The text that the carets are under."""
    _, text, carets, *_ = str(error).splitlines()
    return text[carets.index("^") : len(carets)]


def many(separator, count):
    return separator.join(f"x{i}" for i in range(count))


REFUSED = [
    ("", None, "needs a response"),
    ("~ x", "~ x", "needs a response"),
    ("y = x", "y = x", "then '~'"),
    ("y ~ x +", "", "the text ends"),
    ("y ~ x ~ z", "~", "only after a bar"),
    ("y ~ log(x", "(", "never closed"),
    ("y ~ x)", ")", "found ')'"),
    ("y ~ `floor area", "`floor area", "never closed"),
    ("y ~ x + floor area + z", "floor area", "`floor area`"),
    ("sale price ~ x", "sale price", "`sale price`"),
    ("y ~ log(Gr Liv Area)", "Gr Liv Area", "`Gr Liv Area`"),
    ("y ~ 1st Flr SF", "1st Flr SF", "`1st Flr SF`"),
    ("y ~ growth% + x", "growth%", "`growth%`"),
    ("y ~ time in years", "time in years", "`time in years`"),
    ("price in usd ~ x", "price in usd", "`price in usd`"),
    ("y ~ 'floor area'", "'floor area'", "`floor area`"),
    ("y ~ area (m2)", "area", "`area (m2)`"),
    ("y ~ 2020", "2020", "`2020`"),
    ("y ~ x/1000", "1000", "I(x/1000)"),
    ("y ~ x:1", "1", "inside I()"),
    ("y ~ x^z", "x^z", "inside I()"),
    ("y ~ x > 5", ">", "I(x > 5)"),
    ("y ~ x + (1 | g)", "|", "y ~ x | group"),
    ("y ~ x, z", ",", "'+'"),
    ("y ~ g^2", "g^2", "category"),
    ("y ~ C(x)**2", "C(x)**2", "category"),
    ("y ~ (a + b)^0.5", "(a + b)^0.5", "whole degree"),
    ("y ~ (a:b)^2", "(a:b)^2", "I((a * b)^2)"),
    ("y ~ __import__('os')", "__import__", "no function"),
    ("y ~ C(g, base=b)", "b", "in quotes"),
    ("y ~ exp(x, 2)", "2", "too many"),
    ("y ~ poly(x)", "poly(x)", "poly(x, 2)"),
    ("y ~ poly(x, 2.5)", "2.5", "whole degree"),
    ("y ~ poly(x, 26)", "26", "1 to 25"),
    ("y ~ log(poly(x, 2))", "poly(x, 2)", "term of its own"),
    ("y ~ cut(x, z)", "z", "list of numbers"),
    ("y ~ cut(x, [1, 1])", "[1, 1]", "all different"),
    ("y ~ fill(x, z)", "z", "one value"),
    ("y ~ mean(x)", "mean(x)", "same in every row"),
    ("y ~ x * offset(z)", "offset(z)", "only be added"),
    ("y ~ x - offset(z)", "offset(z)", "only be added"),
    ("y ~ C(x) + C(x, base=2)", "C(x, base=2)", "same name"),
    ("1 ~ x", "1", "names no column"),
]


@pytest.mark.parametrize(("text", "place", "words"), REFUSED)
def test_a_refusal_points_at_the_place(text, place, words):
    with pytest.raises(PlainfitError) as caught:
        expand(parse(text), frozenset({"g"}))
    assert words in str(caught.value)
    assert place is None or marked(caught.value) == place


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("x > mean(x)", "mean(x)", "in where"),
        ("1 < x < 5", "<", "'and'"),
        ("x > 1 and floor area < 9 or z", "floor area", "`floor area`"),
        ("'floor area' > 9", "'floor area' > 9", "names no column"),
        ("g in [a, b]", "a", "in quotes"),
        ("g == ['a']", "['a']", "after 'in'"),
        ("~missing(x)", "~", "'not'"),
        ("x > 1e999", "1e999", "too large"),
    ],
)
def test_refused_conditions(text, place, words):
    with pytest.raises(PlainfitError) as caught:
        parse_condition(text)
    assert words in str(caught.value)
    assert marked(caught.value) == place


LIMITS = {
    "brackets": ("(" * 5000 + "x" + ")" * 5000, "more than 64"),
    "calls": ("log(" * 5000 + "x" + ")" * 5000, "more than 64"),
    "signs": ("I(" + "-" * 5000 + "x)", "more than 64"),
    "arithmetic": (f"I({many('+', 5000)})", "more than 64"),
    "product": (many("*", 60), "20,000"),
    "crossing": (f"({many('+', 500)})^9", "20,000"),
    "degree": (many(":", 5000), "more than 20 variables"),
}


@pytest.mark.parametrize("limit", LIMITS)
def test_limits(limit):
    right, words = LIMITS[limit]
    with pytest.raises(PlainfitError, match=words) as caught:
        expand(parse(f"y ~ {right}"), frozenset())
    assert max(map(len, str(caught.value).splitlines())) < 100


def test_a_missing_column():
    error = missing_column(
        "bedroms", ["area", "bedrooms"], "houses.csv", ["price ~ bedroms + area"]
    )
    assert str(error).splitlines() == [
        "No column named 'bedroms' in houses.csv.",
        "    price ~ bedroms + area",
        "            ^^^^^^^",
        "Did you mean 'bedrooms'?",
    ]


def test_a_missing_column_deep_in_a_long_formula():
    error = missing_column("x250", ["y"], "the data", [f"y ~ {many(' + ', 500)}"])
    assert marked(error) == "x250"
    assert "Its columns are 'y'" in str(error)


def test_a_missing_column_that_was_meant_otherwise():
    assert "`x-z`" in str(missing_column("x", ["y", "x-z"], "the data", ["y ~ x-z"]))
    error = missing_column("Bath", ["y", "town"], "the data", ["y ~ 1", "town == Bath"])
    assert marked(error) == "Bath"
    assert '"Bath"' in str(error)


def test_carets_line_up_and_control_characters_are_not_printed():
    error = missing_column("q", [], "the data", ["价格 ~\n`\x1b[2J` + q"])
    assert str(error).splitlines()[1:] == ["    价格 ~ `\ufffd[2J` + q", " " * 20 + "^"]


@pytest.mark.parametrize("name", ["x-z", "x/z", "x:z", "log(x)", "x + z"])
def test_unquoted_text_that_is_a_columns_name(name):
    with pytest.raises(PlainfitError) as caught:
        refuse_unquoted(f"y ~ a + {name}", ["y", "a", "x", "z", name])
    assert f"`{name}`" in str(caught.value)
    assert marked(caught.value) == name


@pytest.mark.parametrize(
    "text", ["y ~ `x-z`", "y ~ x - z", "y ~ xx-z", "g == 'x-z'", "y ~ 0 + a.b"]
)
def test_text_that_only_resembles_a_columns_name(text):
    assert refuse_unquoted(text, ["x", "z", "x-z", "0", "a.b", "", " "]) is None


CIRCULAR = {"y": [3, 5, 4, 8, 9, 12], "x": [1, 2, 3, 4, 5, 7], "pre": [2, 7, 1, 3, 2, 8]}


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("y ~ x + x:y", "y"),
        ("log(y) ~ I(log(y))", "I(log(y))"),
        ("y ~ x + log(y)", "log(y)"),
        ("log(y) ~ x + y", "y"),
        ("y ~ x + I(y / x)", "I(y / x)"),
        ("y ~ x + I(y > 5)", "I(y > 5)"),
        ("y ~ x + offset(sqrt(y))", "sqrt(y)"),
        ("I(y - pre) ~ I(2 * (y - pre))", "I(2 * (y - pre))"),
    ],
)
def test_a_predictor_made_from_the_response_is_refused(text, place):
    with pytest.raises(PlainfitError, match="also among the predictors") as caught:
        plainfit.fit(text, CIRCULAR)
    assert marked(caught.value) == place


@pytest.mark.parametrize("text", ["I(y - pre) ~ pre", "log(y / x) ~ log(x)", "y ~ I(x - mean(y))"])
def test_a_predictor_may_share_part_of_the_response(text):
    assert plainfit.fit(text, CIRCULAR).stats.n == 6
