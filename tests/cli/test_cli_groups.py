"""`plainfit fit --by`."""

import json
import shlex
from pathlib import Path

import pytest

import plainfit
from plainfit.cli import main

TABLE = """x,y,shop name,day
1,3,a,2024-03-01
2,5,a,2024-03-01
3,4,a,2024-03-01
4,8,a,2024-03-02
5,9,\x1b[31mc,2024-03-01
6,12,\x1b[31mc,2024-03-01
7,11,\x1b[31mc,2024-03-01
8,15,,2024-03-01
"""


def run(line, capsys):
    with pytest.raises(SystemExit) as ending:
        main(shlex.split(line))
    return ending.value.code, *capsys.readouterr()


@pytest.fixture(autouse=True)
def shops(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text(TABLE)


def test_the_summary(capsys):
    code, out, _ = run("fit a.csv 'y ~ x' --by 'shop name' --std-errors HC1", capsys)
    assert code == 0
    assert out == f"{plainfit.fit_by('y ~ x', 'a.csv', 'shop name', std_errors='HC1')}\n"
    assert r"\x1b[31mc" in out
    assert "\x1b" not in out


def test_json_by_two_columns(capsys):
    found = json.loads(run("fit a.csv 'y ~ x' --by day --by 'shop name' --json", capsys)[1])
    assert [(row["day"], row["shop name"], row["n"]) for row in found["stats"]] == [
        ("2024-03-01", "\x1b[31mc", 3),
        ("2024-03-01", "a", 3),
        ("2024-03-02", "a", 1),
    ]
    slopes = [row["estimate"] for row in found["coefficients"] if row["term"] == "x"]
    assert slopes == [pytest.approx(1), pytest.approx(0.5), None]
    assert found["notes"][0] == "Left out 1 row with a missing value in day or shop name."


@pytest.mark.parametrize("flag", ["--save m.json", "--report r.html"])
def test_files_are_for_one_group(capsys, flag):
    code, _, error = run(f"fit a.csv 'y ~ x' --by 'shop name' {flag}", capsys)
    assert code != 0
    advice = error[error.index("--where") : error.index(" in place of")].replace("VALUE", "a")
    assert run(f"fit a.csv 'y ~ x' --quick {advice} {flag}", capsys)[0] == 0
    assert Path(flag.split()[1]).exists()
