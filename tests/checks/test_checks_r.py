"""rows() and check() against R, car and lmtest. scripts/make_check_answers.R wrote the answers."""

import json
from pathlib import Path

import pytest

import plainfit

CASES = json.loads((Path(__file__).parents[1] / "check_answers.json").read_text())


@pytest.fixture(scope="module", params=CASES, ids=lambda case: case["formula"])
def fitted(request):
    case = request.param
    options = {name: case[name] for name in ("weights", "where")}
    return plainfit.fit(case["formula"], plainfit.example(case["table"]), **options), case


def close(expected):
    return pytest.approx(expected, rel=1e-9, abs=0)


def test_rows(fitted):
    model, case = fitted
    table = model.rows()
    for expected in case["rows"]:
        found = table.row(expected["row"] - 1, named=True)
        if expected["leverage"] == 1:
            assert (found["leverage"], found["residual"], found["cooks_d"]) == (1, 0, None)
        else:
            assert found == close({name: expected[name] for name in found})


def test_statistics_and_p_values(fitted):
    model, case = fitted
    found = {row["check"]: row for row in model.check().records()}
    for name in ("constant_variance", "normality"):
        assert [found[name]["statistic"], found[name]["p_value"]] == close(case[name]), name
    outlier = found["influence"]
    assert [outlier["statistic"], outlier["p_value"]] == close(case["influence"])
    assert found["independence"]["statistic"] == close(case["independence"][0])
    if case["collinearity"] is not None:
        assert found["collinearity"]["statistic"] == close(case["collinearity"])
    if "~ 0 +" in case["formula"]:
        # anova(lm(height ~ 0 + father + mother), lm(height ~ father + mother))
        case = case | {"linearity": [26.83235232698]}
    # The F of one predictor's next power, or RESET's.
    assert found["linearity"]["statistic"] in [close(f) for f in case["linearity"]]
