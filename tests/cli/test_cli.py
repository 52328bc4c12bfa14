"""The command, as a shell sees it: its output, its errors and its exit codes."""

import json
import os
import shlex
import signal
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from pytest import approx

import plainfit
from plainfit.cli import main
from plainfit.examples import example_path

X = [1, 2, 3, 4, 5, 6, 7, 8]
Y = [3, 5, 4, 8, 9, 12, 11, 15]
ROWS = [f"{x},{y},{2 * x},{int(x <= 5)},{g}\n" for x, y, g in zip(X, Y, "aabbccab", strict=True)]
HEADER = "x,y,double,early,g\n"
TABLE = HEADER + "".join(ROWS)
SLOPE = 1.6547619048
PROGRAM = [sys.executable, "-m", "plainfit"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    Path("a.csv").write_text(TABLE)


@pytest.fixture
def run(capsys):
    def run(line, code=0):
        """Standard output on success; standard error, with nothing beside it, on a refusal."""
        with pytest.raises(SystemExit) as ending:
            main(shlex.split(line))
        out, errors = capsys.readouterr()
        assert ending.value.code == code, errors
        assert (out if code else errors) == ""
        return errors if code else out

    return run


@pytest.fixture
def fitted(run):
    return lambda line: json.loads(run(f"fit {line} --json --quick"), parse_constant=pytest.fail)


def slope(result):
    return result["coefficients"][1]["estimate"]


def test_fit_prints_the_summary(run):
    summary = str(plainfit.fit("y ~ x", "a.csv"))
    assert "1.655" in summary
    assert run("fit a.csv 'y ~ x' --quick") == summary + "\n"
    assert run("fit a.csv 'y ~ x'").startswith(summary)


def test_json_has_every_digit_and_null_for_what_does_not_exist(fitted):
    result, model = fitted("a.csv 'y ~ x + double'"), plainfit.fit("y ~ x + double", "a.csv")
    assert list(result) == ["coefficients", "stats", "notes"]
    assert result["coefficients"] == model.coefficients().to_dicts()
    assert result["coefficients"][2]["estimate"] is None
    assert result["stats"]["r2"] == model.stats.r2
    assert result["notes"] == list(model.notes)
    assert fitted("a.csv 'y ~ 1'")["stats"]["f"] is None


@pytest.mark.parametrize("option", ["--where 'x <= 5'", "--weights early"])
def test_where_and_weights(fitted, option):
    result = fitted(f"a.csv 'y ~ x' {option}")
    assert (result["stats"]["n"], slope(result)) == approx((5, 1.5))


# R's sandwich: vcovHC(m, "HC3") and vcovCL(m, ~g, type = "HC1").
@pytest.mark.parametrize(
    ("option", "error"),
    [("--std-errors HC3", 0.21508485012757), ("--cluster g --std-errors HC1", 0.28901988029226)],
)
def test_other_standard_errors(fitted, option, error):
    assert fitted(f"a.csv 'y ~ x' {option}")["coefficients"][1]["std_error"] == approx(error)


@pytest.mark.parametrize("files", ["'part*.csv'", "part1.csv part~2.csv"])
def test_a_glob_is_read_whether_or_not_the_shell_expands_it(fitted, files):
    Path("part1.csv").write_text(HEADER + "".join(ROWS[:3]))
    Path("part~2.csv").write_text(HEADER + "".join(ROWS[3:]))
    assert slope(fitted(f"{files} 'y ~ x'")) == approx(SLOPE)


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        (TABLE.replace(",", "\t").encode(), "--separator tab"),
        (TABLE.replace(",", "\t").encode(), r"--separator '\t'"),
        (TABLE.replace(",", "   ").encode(), "--separator ' '"),
        (TABLE.encode("utf-16"), "--encoding utf-16"),
        ("".join(ROWS).encode(), "--names 'x, y,double,early,g'"),
        (f"{TABLE}9,-999,0,0,a\nlost,1,0,0,a\n".encode(), "--missing -999 --missing lost"),
        (f"x,y,old,older,oldest\n{TABLE}".encode(), "--header-row 2"),
        (
            "".join(["x;y\n", *(f"{x},000;{y}\n" for x, y in zip(X, Y, strict=True))]).encode(),
            "--decimal ,",
        ),
        (
            "".join(
                ["x,y\n", *(f"0{x}/01/2020,{y}\n" for x, y in zip(X, Y, strict=True))]
            ).encode(),
            "--date-order dmy",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_reading_flags(fitted, content, flags):
    Path("odd.txt").write_bytes(content)
    assert slope(fitted(f"odd.txt 'y ~ x' {flags}")) == approx(SLOPE)


def test_the_sheet_flag(fitted):
    import xlsxwriter

    with xlsxwriter.Workbook("book.xlsx") as book:
        for name, y in (("old", X), ("new", Y)):
            sheet = book.add_worksheet(name)
            sheet.write_column(0, 0, ["x", *X])
            sheet.write_column(0, 1, ["y", *y])
    assert slope(fitted("book.xlsx 'y ~ x' --sheet new")) == approx(SLOPE)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("fit a.csv 'y ~ doubel'", "Did you mean 'double'?"),
        ("fit absent.csv 'y ~ x'", "absent.csv"),
        ("fit a.csv", "formula"),
        ("fit 'y ~ x' a.csv", "a file and then a formula"),
        ("fit a.csv y ~ x", "quotes"),
        ("fit a.csv 'y ~ x' --std-errors HC9", "HC9"),
        ("fit a.csv 'y ~ x' --header-row first", "--header-row"),
        ("fit a.csv 'y ~ x' --wieghts early", "--weights"),
        ("fti", "fit"),
    ],
)
def test_a_refusal_goes_to_standard_error_and_exits_with_2(run, line, words):
    assert words in run(line, code=2)


def test_control_characters_never_reach_the_terminal(run):
    Path("odd.csv").write_text(TABLE.replace(",b\n", ",b\x1b[2J\n"))
    assert r"g[b\x1b[2J]" in run("fit odd.csv 'y ~ g'")
    assert "\x1b" not in run("fit odd.csv 'y ~ g'") + run("fit a.csv 'y ~ `\x1b[2J`'", code=2)


def test_an_example_is_written_with_its_credit_and_replaces_no_other_file(run):
    for _ in range(2):
        assert "De Cock" in run("example houses")
    assert Path("houses.csv").read_bytes() == example_path("ames").read_bytes()
    assert "not replaced" in run("example castle --out a.csv", 2)
    assert Path("a.csv").read_text() == TABLE
    assert "Cannot write" in run("example castle --out nowhere/b.csv", 2)
    assert "Did you mean 'houses'" in run("example house", 2)
    assert "needs a table's name" in run("example --out b.csv", 2)
    names = {line.split()[0] for line in run("example").splitlines()}
    assert names == {"houses", *(path.stem for path in example_path("ames").parent.glob("*.csv"))}
    assert sorted(os.listdir()) == ["a.csv", "houses.csv"]


def test_an_example_in_a_pipe_keeps_its_credit_apart(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["example", "castle", "--out", "-"])
    out, errors = capsys.readouterr()
    assert out == example_path("castle").read_text() and "Hoekstra" in errors


def test_the_demo_ends_with_a_command_that_works(run):
    out = run("demo")
    assert "2,930 rows" in out
    assert "neighborhood[Edwards]" in run(out.splitlines()[-1].strip().removeprefix("plainfit"))


def test_version_and_help(run):
    assert run("--version") == f"plainfit {version('plainfit')}\n"
    assert "Fit a formula to a file" in run("--help")
    assert "--date-order" in run("fit --help")


def test_ames_as_published_gives_rs_answer(fitted, reference_data):
    path = shlex.quote(str(reference_data / "houses" / "AmesHousing.txt"))
    result = fitted(f"{path} 'SalePrice ~ `Bedroom AbvGr` + `Gr Liv Area` + Neighborhood'")
    estimates = [row["estimate"] for row in result["coefficients"]]
    assert len(estimates) == 30
    assert estimates[:4] == approx(
        [94134.924568475, -14175.665815022, 92.077672427457, -30393.636234055], rel=1e-11
    )


@pytest.mark.parametrize("flag", ["--help", "--version"])
def test_help_and_version_import_no_numerical_library(flag):
    command = [sys.executable, "-X", "importtime", "-m", "plainfit", flag]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "polars", "scipy"}


def test_a_quick_fit_imports_nothing_slow_that_it_does_not_use():
    command = [sys.executable, "-X", "importtime", "-m", "plainfit", "fit", "a.csv", "y ~ x"]
    log = subprocess.run([*command, "--quick"], capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    slow = {"matplotlib", "pandas", "rich", "scipy.sparse", "unittest", "numpy.f2py.rules"}
    if version("scipy") < "1.17":  # its `linalg` imports `sparse`
        slow.remove("scipy.sparse")
    assert "polars" in imported and not imported & {*slow, "plainfit.present.prose"}


def test_standard_input_and_a_locale_that_knows_only_ascii():
    done = subprocess.run(
        [*PROGRAM, "fit", "-", "y ~ x", "--quick"],
        input=TABLE.encode(),
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
    )
    assert (done.returncode, done.stderr) == (0, b"")
    assert b"1.655" in done.stdout
    assert "R²" in done.stdout.decode()


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        command = [*PROGRAM, "fit", "a.csv", "y ~ x", "--quick"]
        assert subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE).stderr == b""


def test_ctrl_c_is_quiet(run, monkeypatch):
    monkeypatch.setattr(plainfit, "fit", lambda *_, **__: signal.raise_signal(signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert run("fit a.csv 'y ~ x'", code=130) == ""
    finally:
        signal.signal(signal.SIGINT, previous)
