"""The summary, the table of models and the JSON record, with absorbed effects and instruments."""

import json
import re
import subprocess
import sys

import pytest
from panel_tables import FOLDER, number_after, table, with_dummies, words

import plainfit

DEATHS = table("Fatalities")


def fitted(right, **options):
    return plainfit.fit(f"rate ~ {right}", DEATHS, **options)


def cells(text, name):
    (line,) = (line for line in text.splitlines() if line.startswith(f"{name}  "))
    return re.split(r"  +", line.strip())[1:]


def test_the_order_of_the_lines():
    text = str(fitted("1 | state | beertax ~ unemp"))
    lines = text[text.index("Absorbed") :].split("\n\n")[0].splitlines()
    assert [line.split("  ")[0] for line in lines if line[0] != " "] == [
        *("Absorbed", "R²", "Within R²", "Residual SD", "RMSE", "Wald F"),
        *("Instruments", "First-stage F", "Arithmetic"),
    ]


def test_f_is_of_the_terms_alone():
    text = words(fitted("beertax | state"))
    full, left = (with_dummies(DEATHS, "rate", each, "state")[1] for each in (["beertax"], []))
    f = (left @ left / (full @ full) - 1) * (336 - 49)
    assert number_after(" F", text) == pytest.approx(f, rel=1e-3)
    assert "for the terms alone" in text
    assert "Absorbed state (48 levels)" in text


def test_the_setting_names_the_time_and_the_unit():
    text = words(fitted("lag(beertax) | state", time="year", unit="state"))
    assert "the time is year and the unit is state." in text


@pytest.fixture(scope="module")
def models():
    rights = "beertax", "beertax | state", "beertax | state + year", "1 | state | beertax ~ unemp"
    return list(map(fitted, rights))


def test_a_table_says_what_each_model_has(models):
    text = plainfit.table(*models)
    assert cells(text, "Effects of state") == ["no", "yes", "yes", "yes"]
    assert cells(text, "Effects of year") == ["no", "no", "yes", "no"]
    assert cells(text, "Instruments") == ["unemp"]
    full, left = (with_dummies(DEATHS, "beertax", each, "state")[1] for each in (["unemp"], []))
    f = (left @ left / (full @ full) - 1) * (336 - 49)
    assert cells(text, "First-stage F, beertax") == [f"{f:.2f}"]


def test_r2_is_comparable_and_within_r2_only_under_the_same_effects(models):
    text = plainfit.table(*models)
    assert cells(text, "R²") == [f"{model.stats.r2:.4f}" for model in models]
    assert [cell[-1] for cell in cells(text, "Within R²")] == ["–", "a", "b", "a"]
    assert "different letters" in text
    assert "different letters" not in plainfit.table(*models[:2])


@pytest.mark.parametrize("format", ["markdown", "latex", "html"])
def test_every_format_has_the_rows(models, format):
    text = plainfit.table(*models, format=format).replace("\\-", "-")
    for part in ("Effects of state", "Within R", "Instruments", "stage F, beertax"):
        assert part in text


def test_errors_that_the_models_share_are_named_once(models):
    clustered = [model.with_std_errors("HC1", "state") for model in models]
    assert plainfit.table(*clustered).count("clustered by state") == 1


def test_a_plain_table_has_none_of_them(models):
    assert not re.search("Effects|Within|Instruments", plainfit.table(models[0]))


def record(right):
    arguments = ["fit", str(FOLDER / "Fatalities.csv"), f"rate ~ {right}", "--json", "--quick"]
    return json.loads(subprocess.check_output([sys.executable, "-m", "plainfit", *arguments]))


def test_the_record_has_effects_and_first_stages_only_where_they_apply(models):
    found = record("1 | state | beertax ~ unemp")
    assert found["absorbed"] == [{"factor": "state", "levels": 48}]
    assert found["first_stage"] == [pytest.approx(models[3].first_stage().row(0, named=True))]
    assert record("beertax").keys() == {"coefficients", "stats", "notes"}
