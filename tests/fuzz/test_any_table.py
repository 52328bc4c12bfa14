"""Cells that are nearly numbers or dates, and files that are nearly tables."""

import pytest
from fuzz_support import filled, fuzz, garbled, mostly, or_refusal, words
from hypothesis import strategies as st

import plainfit

DIGITS = words(f"1  12  0  007  234  1234  9223372036854775808  {'9' * 40}  {'9' * 400}  １２  ٣")
NUMERALS = filled(
    """
    {n}  {n}.{n}  {n},{n}  {n},{n}.{n}  {n}.{n},{n}  {n} {n}  {n}'{n}  .{n}  {n}e{n}  {n}e-{n}
    -{n}  −{n}  +{n}  ({n})  ${n}  -${n}.{n}  {n},{n} €  {n}%  ({n}%)  {n}-  inf  NA  #N/A  true
    """,
    n=DIGITS,
)
DATES = filled(
    """
    {y}-{m}-{d}  {y}-{m}-{d}{t}  {d}/{m}/{y}  {m}/{d}/{y}{t}  {d}.{m}.{y}  {d} {name} {y}{t}
    {name} {d}th, {y}  {y}-{m}  {m}/{y}  {name}-{y}  {y}M{m}  {y}{m}{d}T143000
    """,
    y=mostly(words("2024  1999  24"), words("0000  0001  9999  1677  2263  45  69  10000"), 3),
    m=mostly(words("03  1  12"), words("0  00  13  02  ３")),
    d=mostly(words("05  25  1"), words("0  29  31  32  ５")),
    name=words("Mar  March  SEPT  may  Mai"),
    t=filled(
        "T{clock}{zone}  \t{clock}{zone}",
        clock=words("14:30  02:30:00  2:30 PM  24:00  23:59:60  0:00 am  01:02:03.1234567891"),
        zone=st.just("") | words("Z  +01:00  +02:00  -0530  +14  +24:00  -99:99  +00:01  UTC"),
    ).map(lambda text: text.replace("\t", " ")),
)
PIECES = st.sampled_from([*",;\t|\"' .-/:%$\n\r\0\ufeff\xa0", "\r\n", '""', "\n\n", "#"])
CELL_OPTIONS = {
    "decimal": words(".  ,"),
    "date_order": words("dmy  mdy  ymd"),
    "first_year": st.sampled_from([1930, 1, 9999]),
    "stray": st.just("missing"),
    "missing": st.sampled_from([1, "", "NA", "2024-03"]),
}
FILE_OPTIONS = {
    "separator": st.sampled_from([",", ";", " ", "tab", '"', "é"]),
    "header_row": st.integers(1, 4),
    "names": st.sampled_from([["y", "x"], ["y", "x", "g"], ["x"]]),
    "encoding": words("cp1252  utf-16  utf-8-sig"),
    "totals": words("drop  keep"),
}


def some_of(options):
    pairs = st.one_of([st.tuples(st.just(name), each) for name, each in options.items()])
    return st.lists(pairs, max_size=2).map(dict)


def column_of(cells):
    return st.lists(mostly(cells, garbled(cells, PIECES) | st.none()), min_size=1, max_size=4)


def use(data, formula, options):
    if source := or_refusal(plainfit.read, data, **options):
        or_refusal(source.table)
        if model := or_refusal(plainfit.fit, formula, source):
            str(model), or_refusal(model.predict, source)


@fuzz(80, column_of(NUMERALS) | column_of(DATES), words("y ~ x  y ~ C(x)"), some_of(CELL_OPTIONS))
def test_any_cells(cells, formula, options):
    use({"x": cells * 2, "y": list(range(2 * len(cells)))}, formula, options)


@st.composite
def layouts(draw):
    separator, end = draw(st.sampled_from(",;\t| ")), draw(st.sampled_from(["\n", "\r\n", "\r"]))
    cell = mostly(words("1  2  3.5  7"), st.just("") | words('a  "b,\tc"  Total  1,5  "4"  y'), 4)
    name = st.just("") | words('y  x  X  "x"  column_1  ^x$  *  x_duplicated_0')
    header = mostly(st.just(["y", "x", "g"]), st.lists(name, max_size=4), 4)
    row = mostly(st.lists(cell, min_size=3, max_size=3), st.lists(cell, max_size=5))
    title = draw(mostly(st.just([]), st.lists(st.lists(cell, max_size=2), max_size=2), 4))
    rows = [*title, draw(header), *draw(st.lists(row, max_size=6))]
    return end.join(map(separator.join, rows)) + draw(st.sampled_from([end, ""]))


FILES = st.builds(
    lambda text, encoding, tail: text.encode(encoding, "replace") + tail,
    layouts() | garbled(layouts(), PIECES),
    mostly(st.just("utf-8"), words("utf-8-sig  utf-16  utf-32  cp1252")),
    mostly(st.just(b""), st.binary(max_size=3)),
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("layouts") / "table.csv"


@fuzz(80, content=FILES, formula=words("y ~ x  y ~ ."), options=some_of(FILE_OPTIONS))
def test_any_layout(path, content, formula, options):
    path.write_bytes(content)
    use(path, formula, options)


def test_a_nul_does_not_stop_the_search_for_the_separator(path):
    path.write_bytes(b"y\tx\tg\n2\t1,5\ta\n7\t2,5\t\0b\n4\t3\tc\n")
    assert plainfit.read(path).table()["x"].to_list() == [1.5, 2.5, 3]


@pytest.mark.parametrize("cells", ["123", "abc"])
def test_a_name_is_never_taken_for_a_pattern(path, cells):
    path.write_text("y,z,^x$\n" + "".join(f"{k * k % 7},{k},{cells[k % 3]}\n" for k in range(12)))
    table = plainfit.read(path).table()
    model = plainfit.fit("y ~ z + `^x$`", table)
    groups = plainfit.fit_by("y ~ z", table, "^x$").coefficients()
    for each in (table, groups, model.effects("z", by="^x$"), model.means("z", by="^x$")):
        assert "^x$" in str(each)
    assert str(plainfit.correlation(table))
