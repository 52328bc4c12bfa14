"""From a file to coefficients: the public reference files, and the command's reading options."""

import gzip
import json
import subprocess
import sys

import pytest

import plainfit

# R's answer for y ~ x on these rows is 0.9285714286 + 1.6547619048 x.
ROWS = list(enumerate([3, 5, 4, 8, 9, 12, 11, 15], 1))
LINE = pytest.approx([0.9285714286, 1.6547619048], abs=1e-10)

# The data folder's README gives each result to this many decimals.
KNOWN = [
    ("houses/AmesHousing.txt", "SalePrice ~ `Bedroom AbvGr`", 2930, [13889.49527], 5),
    ("houses/airbnb-vancouver-2015.csv", "price ~ bedrooms", 4718, [38.99887761, 70.0740053], 7),
    (
        "as-saved/winequality-red.csv",
        "quality ~ alcohol + `volatile acidity`",
        1599,
        [3.0954712729, 0.3138125157, -1.3836357118],
        10,
    ),
    (
        "as-saved/worldbank_life_expectancy_fr.csv",
        "`2020` ~ `1990`",
        256,
        [28.66637615, 0.66949416],
        8,
    ),
    ("as-saved/kidiq.dta", "kid_score ~ mom_iq", 434, [25.799778, 0.609975], 6),
    ("as-saved/electric.sav", "DBP58 ~ WT58", 239, [68.055185, 0.119527], 6),
]


@pytest.mark.parametrize(("file", "formula", "n", "known", "decimals"), KNOWN)
def test_public_files_need_no_options(reference_data, file, formula, n, known, decimals):
    model = plainfit.fit(formula, reference_data / file)
    assert model.stats.n == n
    assert list(model.coef.values())[-len(known) :] == pytest.approx(known, abs=10**-decimals)


def test_a_public_file_with_no_header(reference_data):
    names = [f"c{number}" for number in range(1, 10)]
    source = plainfit.read(reference_data / "as-saved/auto-mpg.data", separator=" ", names=names)
    model = plainfit.fit("c1 ~ c4", source)
    assert model.stats.n == 392
    assert list(model.coef.values()) == pytest.approx([39.93586102, -0.15784473], abs=1e-8)


def test_an_export_with_a_title_currency_a_gap_and_a_total(tmp_path):
    body = "".join(f"{x};{y},00 €\r\n" for x, y in ROWS)
    path = tmp_path / "export.csv"
    path.write_bytes(f"Sales\r\n\r\nX;Y\r\n{body}9;?\r\nTotal;67,00 €\r\n".encode("utf-8-sig"))
    model = plainfit.fit("y ~ x", path)
    assert list(model.coef.values()) == LINE
    assert "Line 13 of export.csv is a totals row, and is left out." in model.notes


def test_a_dot_does_not_pass_over_a_stray_word(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("x,y,z\n" + "".join(f"{x},{y},{x * x if x > 1 else 'one'}\n" for x, y in ROWS))
    with pytest.raises(plainfit.PlainfitError, match="'one' in line 2"):
        plainfit.fit("y ~ .", path)
    assert list(plainfit.fit("y ~ x", path).coef.values()) == LINE


def test_a_dot_does_not_pass_over_ambiguous_dates():
    data = {"y": [y for _, y in ROWS], "day": [f"0{x}/09/2024" for x, _ in ROWS]}
    with pytest.raises(plainfit.PlainfitError, match="date_order"):
        plainfit.fit("y ~ .", data)


def test_labels_that_may_be_one_level_are_pointed_out():
    data = {"y": [y for _, y in ROWS], "g": ["St", "st", "St.", "None"] * 2}
    notes = " ".join(plainfit.fit("y ~ g", data).notes)
    assert "'St' / 'St.' / 'st'" in notes
    assert "'None' is kept as a level" in notes


def run(text, *arguments):
    command = [sys.executable, "-m", "plainfit", "fit", "-", "y ~ x", "--json", "--quick"]
    return subprocess.run([*command, *arguments], input=text, capture_output=True, check=False)


def test_the_command_takes_reading_options_and_standard_input():
    text = "".join(f"{x},000 {y} é\n" for x, y in [*ROWS, (9, "none")]).encode("cp1252")
    options = ["--separator", " ", "--decimal", ",", "--names", "x,y,g", "--missing", "none"]
    done = run(gzip.compress(text), *options, "--encoding", "cp1252")
    assert [row["estimate"] for row in json.loads(done.stdout)["coefficients"]] == LINE
