"""`plainfit describe` and `plainfit compare`."""

import json
import shlex
from pathlib import Path

import pytest

import plainfit
from plainfit.cli import main

TABLE = """x,y,z,g,day
1,3,2,a,2024-03-01
2,5,,a,2024-03-02
3,4,1,b,2024-03-03
4,8,8,b,2024-03-04
5,9,,c,2024-03-05
6,12,8,\x1b[31mc,2024-03-06
7,11,1,\x1b[31mc,2024-03-07
8,15,9,\x1b[31mc,2024-04-08
"""


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    Path("a.csv").write_text(TABLE)

    def run(line, code=0):
        with pytest.raises(SystemExit) as ending:
            main(shlex.split(line))
        out, errors = capsys.readouterr()
        assert (ending.value.code, out if code else errors) == (code, "")
        return errors if code else out

    return run


def test_describe_prints_each_column_and_the_ranking(run):
    text = run("describe a.csv --response y")
    rows = [line.split() for line in text.splitlines()]
    assert ["x", "number", "0", "8", "4.5", "4.5", "2.449", "1", "8"] in rows
    assert ["x", "0.904", "0.928", "0"] in rows
    assert "2024-03-01 to 2024-04-08, median 2024-03-04" in text
    assert r"commonest: \x1b[31mc" in text


def test_describe_as_json(run):
    found = json.loads(run("describe a.csv --json --missing 15"))
    assert found["rows"] == 8
    assert [column["missing"] for column in found["columns"]] == [0, 1, 2, 0, 0]


def test_compare_says_that_it_used_the_shared_rows(run):
    text = " ".join(run("compare a.csv 'y ~ x' 'y ~ x + z'").split())
    assert "F(1, 3) = 9.349, p = 0.055" in text
    assert "the 6 rows that they share" in text
    found = json.loads(run("compare a.csv 'y ~ x' 'y ~ x + z' --json"))
    assert found["models"][1]["f"] == pytest.approx(9.34912)
    assert len(found["notes"]) == 1


def test_compare_points_to_the_table(run):
    assert "--table" in run("compare a.csv 'y ~ x' 'log(y) ~ x'", 2)
    assert "Leave-one-out RMSE" in run("compare a.csv 'y ~ x' 'log(y) ~ x' --table")
    assert "two formulas or more" in run("compare a.csv 'y ~ x'", 2)


def test_compare_and_score_take_the_flags_of_fit(run):
    filled = plainfit.fit("y ~ x + z", "a.csv", impute=True)
    models = json.loads(run("compare a.csv 'y ~ x' 'y ~ x + z' --impute --json"))["models"]
    assert models[1]["sse"] == pytest.approx(filled.stats.sse)

    by_group = plainfit.fit("y ~ x", "a.csv").score(folds=10, by="g")
    found = json.loads(run("score a.csv 'y ~ x' --cluster g --json"))
    assert found["rmse"] == pytest.approx(by_group.rmse)

    filled.save("m.json")
    assert "takes no --impute or --lags." in run("score m.json a.csv --lags 2 --impute", 2)
