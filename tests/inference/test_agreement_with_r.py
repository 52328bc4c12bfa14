"""Nine digits of R's lm, anova, car, sandwich and lmtest, tiny p-values included."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import plainfit

FOLDER = Path(__file__).parents[1] / "r"
CASES = json.loads((FOLDER / "answers.json").read_text(encoding="utf-8"))
FIELDS = ["df", "sum_sq", "f", "p_value"]

pytestmark = pytest.mark.filterwarnings("ignore:The models were fitted to different rows")


def cases(needing="formula"):
    chosen = [case for case in CASES if case[needing] is not None]
    return pytest.mark.parametrize("case", chosen, ids=[case["formula"] for case in chosen])


@cache
def _fit(formula, table, weights):
    path = FOLDER / f"{table}.csv"
    return plainfit.fit(
        formula, path if path.exists() else plainfit.example(table), weights=weights
    )


def fitted(case, which="formula"):
    return _fit(case[which], case["table"], case["weights"])


def agree(ours, theirs):
    ours, theirs = np.array(ours, dtype=float), np.array(theirs, dtype=float)
    # Below the normal doubles, neither side has nine digits.
    np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-305)


def estimated(model):
    return model.coefficients().drop_nulls("estimate")


def hypotheses(model):
    before, last = estimated(model)["term"][-2:]
    result = model.test(f"{last} = 1", f"2 * {before} - {last} = 0")
    return [result.f, result.p_value]


def test_the_models_cover_enough():
    assert len(CASES) >= 25
    assert 0 < min(row[3] for case in CASES for row in case["coefficients"] if row[3]) < 1e-200


@cases()
def test_coefficients_and_stats(case):
    model = fitted(case)
    assert model.coefficients()["estimate"].is_not_null().to_list() == case["estimated"]
    agree(estimated(model).drop("term"), case["coefficients"])
    agree([getattr(model.stats, name) for name in case["stats"]], list(case["stats"].values()))


@cases()
def test_anova_type_1(case):
    table = fitted(case).anova(1)
    agree(table.filter(table["df"] > 0).select(FIELDS), case["anova1"])


@cases()
def test_anova_type_2(case):
    table = fitted(case).anova(2)
    assert table["df"].to_list() == [row[0] for row in case["anova2"]]
    agree(table.filter(table["df"] > 0).select(FIELDS), [r for r in case["anova2"] if r[0]])


@cases()
def test_linear_hypotheses(case):
    agree(hypotheses(fitted(case)), case["hypothesis"])


@cases()
def test_nested_models(case):
    table = plainfit.compare(fitted(case, "compact"), fitted(case))
    agree([*table["sse"], *table.select("df", "f", "p_value").row(1)], case["compare"])


@cases()
def test_robust_errors(case):
    for kind, errors in case["vcovHC"].items():
        agree(estimated(fitted(case).with_std_errors(kind))["std_error"], errors)


@cases()
def test_clustered_errors(case):
    model, cluster = fitted(case), case["cluster"]
    agree(estimated(model.with_std_errors("HC0", cluster))["std_error"], case["vcovCL"]["HC0"])
    table = estimated(model.with_std_errors("HC1", cluster))
    agree(table["std_error"], case["vcovCL"]["HC1"])
    agree(table["p_value"], case["clustered_p"])


@cases("robust")
def test_tests_under_robust_errors(case):
    model, answers = fitted(case).with_std_errors("HC3"), case["robust"]
    agree(hypotheses(model), answers["hypothesis"])
    agree([model.stats.f, model.stats.p_value], answers["overall"])
    agree(model.anova(2)["f"][:-1], answers["anova"])
    if answers["compare"]:
        table = plainfit.compare(fitted(case, "compact"), model)
        agree(table.select("f", "p_value").row(1), answers["compare"])


@cases()
def test_row_measures(case):
    answers = [row for row in case["rows"] if None not in row]
    rows = fitted(case).rows()[[row[0] - 1 for row in answers]]
    agree(rows.select("leverage", "studentized", "cooks_d"), [row[1:] for row in answers])


@cases("bptest")
def test_the_checks_statistics(case):
    found = {row["check"]: row for row in fitted(case).check().table().to_dicts()}
    variance = found["constant_variance"]
    agree([variance["statistic"], variance["p_value"]], case["bptest"])
    agree(found["independence"]["statistic"], case["dwtest"])
    if case["vif"] is not None:
        agree(found["collinearity"]["statistic"], case["vif"])
