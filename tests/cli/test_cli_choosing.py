"""`plainfit fit` with `--select`, `--lasso` and `--ridge`."""

import json
import shlex
from dataclasses import asdict
from pathlib import Path

import pytest

import plainfit
from plainfit.cli import main

CARS, FORMULA = Path(__file__).parents[1] / "r" / "mtcars.csv", "mpg ~ wt + hp + qsec + drat"


def run(flags, capsys):
    with pytest.raises(SystemExit) as ending:
        main(["fit", str(CARS), FORMULA, *shlex.split(flags)])
    return ending.value.code, *capsys.readouterr()


def test_json_has_the_formula_the_score_and_the_path(capsys):
    code, out, _ = run("--select forward --criterion cv --folds 4 --by carb --json", capsys)
    model = plainfit.select(FORMULA, CARS, method="forward", criterion="cv", folds=4, by="carb")
    record = json.loads(out)
    assert code == 0 and record["formula"] == model.formula
    assert record["score"] == asdict(model.score()) and record["path"] == model.path().to_dicts()
    assert {each["p_value"] for each in record["coefficients"]} == {record["stats"]["f"]} == {None}


def test_the_reason_for_no_tests_is_given_once(capsys):
    code, out, _ = run("--select best", capsys)
    assert code == 0 and out.count("no p-values") == 1 and "Checks" in out


@pytest.mark.parametrize(
    ("flags", "function", "expected"),
    [
        ("--lasso --l1-ratio 0.5 --rule 1se", "lasso", {"l1_ratio": 0.5, "rule": "1se"}),
        ("--ridge --strength 2 --folds cyl", "ridge", {"strength": 2, "folds": "cyl"}),
    ],
)
def test_a_penalty_gets_its_arguments(flags, function, expected, capsys, monkeypatch):
    def record(formula, data, **options):
        assert {name: value for name, value in options.items() if value} == expected
        return plainfit.fit(formula, data)

    monkeypatch.setattr(plainfit, function, record, raising=False)
    assert run(f"{flags} --quick", capsys)[0] == 0


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--lasso --select best", "--select and --lasso each choose"),
        ("--criterion aic", "--criterion is for --select."),
        ("--folds 5", "--folds is for --select, --lasso or --ridge."),
        ("--select best --strength 0", "--strength is for --lasso or --ridge."),
        ("--ridge --l1-ratio 0.5", "--l1-ratio is for --lasso."),
        ("--lasso --quantile 0.5 --std-errors HC1", "Leave out --std-errors and --quantile."),
        ("--select best --by cyl --by am", "Give it once."),
        ("--select all", "'best', 'forward' or 'backward'"),
    ],
)
def test_clashes_are_refused(flags, words, capsys):
    code, out, error = run(flags, capsys)
    assert (code, out) == (2, "") and words in error
