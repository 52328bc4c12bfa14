"""What is written never costs the user a file, and a failure to write leaves nothing behind."""

import io
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import plainfit
from plainfit import PlainfitError
from plainfit.checks import Advice
from plainfit.cli import main
from plainfit.errors import shell_word
from plainfit.present.text.checks import pasted

TABLE = "x,y\n1,3\n2,5\n3,4\n4,8\n5,9\n6,12\n7,11\n8,15\n"
PROGRAM = [sys.executable, "-m", "plainfit"]
RELEASED = Path(__file__).parents[1] / "model_files"


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("d1.csv", "d2.csv"):
        Path(name).write_text(TABLE)
    fitted = plainfit.fit("y ~ x", "d1.csv")
    fitted.save("m.json")
    return fitted


def files():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def exit_code(line):
    with pytest.raises(SystemExit) as ending:
        main(shlex.split(line))
    return ending.value.code


@pytest.mark.parametrize("method", ["save", "report"])
@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        '{"x": [1, 2], "y": [3, 5]}',
        '{"note": "plainfit model", "x": 1}\n{"note": "b", "x": 2}\n',
        '<!doctype html>\n<html lang="en">\n<title>On plainfit</title>',
    ],
)
def test_a_result_does_not_replace_another_kind_of_file(model, method, content):
    Path("mine").write_text(content)
    Path("link").symlink_to("mine")
    for name in ("mine", "link"):
        with pytest.raises(PlainfitError, match=f"{name} already exists and is not a plainfit"):
            getattr(model, method)(name)
    assert Path("mine").read_text() == content


def test_a_model_replaces_a_model_however_old_or_damaged(model):
    text = Path("m.json").read_text()
    released = next(RELEASED.glob("version_1_*.json")).read_text()
    for content in ("", released, text[:200], json.dumps(json.loads(text), sort_keys=True)):
        Path("old.json").write_text(content)
        model.save("old.json")
        assert Path("old.json").read_text() == text


def test_a_report_replaces_a_report_but_no_model(model):
    shutil.copy(RELEASED / "report_opening.html", "r.html")
    for _ in range(2):
        model.report("r.html")
    assert "y ~ x" in Path("r.html").read_text(encoding="utf-8")
    with pytest.raises(PlainfitError, match="not a plainfit model"):
        model.save("r.html")
    with pytest.raises(PlainfitError, match="not a plainfit report"):
        model.report("m.json")


@pytest.mark.parametrize(
    "line",
    [
        "fit --save d1.csv d2.csv 'y ~ x'",
        "fit --report d1.csv d2.csv 'y ~ x'",
        "fit 'd?.csv' 'y ~ x' --save d2.csv",
        "fit d1.csv 'y ~ x' --save new.json --report d2.csv",
        "fit d1.csv 'y ~ x' --save new --report ./new",
        "fit d1.csv 'y ~ x' --save nowhere/new.json",
        "fit d1.csv 'y ~ x' --report .",
        "demo --report d1.csv",
        "predict m.json --out d1.csv d2.csv",
        "predict m.json d1.csv --out hard.csv",
        "predict m.json d1.csv --out m.json",
        "predict m.json x=3 --out d1.csv",
        "predict m.json x=3 --similar d1.csv --out d1.csv",
        "predict m.json - --out d1.csv",
    ],
)
def test_the_command_refuses_before_it_works(line, monkeypatch):
    os.link("d1.csv", "hard.csv")
    monkeypatch.setattr(plainfit, "fit", lambda *_, **__: pytest.fail("fitted first"))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(TABLE.encode())))
    before = files()
    assert exit_code(line) == 2
    assert files() == before


def test_predictions_replace_predictions_unless_they_are_being_read(monkeypatch):
    for _ in range(2):
        assert exit_code("predict m.json d1.csv --keep x --out p.csv") == 0
    before = files()
    with Path("p.csv").open() as redirected:
        monkeypatch.setattr(sys, "stdin", redirected)
        for source in ("-", "p.csv", "'p*.csv'"):
            assert exit_code(f"predict m.json {source} --out p.csv") == 2
    assert files() == before


def test_an_empty_folder_is_filled_without_renaming_onto_it(model, monkeypatch):
    def as_on_windows(source, target, rename=os.rename):
        if os.path.isdir(target):
            raise PermissionError(13, "Access is denied")
        rename(source, target)

    for name in ("rename", "replace"):
        monkeypatch.setattr(os, name, as_on_windows)
    os.mkdir("rows")
    model.write_rows("rows")
    assert len(os.listdir("rows")) == 1


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such signals")
@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("SIGTERM", "predict m.json d1.csv --out p.parquet"),
        ("SIGHUP", "fit d1.csv 'y ~ 1' --save m.json"),
    ],
)
def test_a_signal_in_the_middle_of_a_write_leaves_nothing(name, line, tmp_path):
    script = (
        "import os, signal, plainfit.cli\n"
        f"signal.signal(signal.{name}, signal.SIG_DFL)\n"
        f"os.fsync = lambda _: signal.raise_signal(signal.{name})\n"
        "plainfit.cli.main()"
    )
    before = files()
    done = subprocess.run(
        [sys.executable, "-c", script, *shlex.split(line)],
        capture_output=True,
        env=os.environ | {"TMPDIR": str(tmp_path)},
    )
    assert (done.returncode, done.stderr) == (-getattr(signal, name), b"")
    assert files() == before


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize("line", ["--help", "fit d1.csv 'y ~ x' --quick", "predict m.json d1.csv"])
def test_a_full_disk_is_one_line(line):
    with open("/dev/full", "w") as full:
        done = subprocess.run([*PROGRAM, *shlex.split(line)], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 2
    assert done.stderr == b"Cannot write the output: No space left on device.\n"


@pytest.mark.parametrize("encoding", ["cp1252", "ascii", "cp437"])
def test_everything_prints_whatever_the_encoding(encoding, monkeypatch):
    data = {"价": [1, 2, 3, 4, 5, 6, 7, 8], "é": [3, 5, 4, 8, 9, 12, 11, 15], "z": [2, 7] * 4}
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding))
    for formula in ("é ~ 价", "é ~ 价 + z"):
        model = plainfit.fit(formula, data)
        print(model, model.check(), model.explain(), model.steps(), model.score(), model.notes)
        print(model.test("价 = 0"), plainfit.table(model))
    with pytest.raises(PlainfitError) as refusal:
        plainfit.fit("é ~ 格", data)
    print(refusal.value, flush=True)
    printed = sys.stdout.buffer.getvalue().decode(encoding)
    assert ("R^2" if encoding == "ascii" else "R²") in printed
    assert ("\\xe9" if encoding == "ascii" else "é") + " ~ \\u4ef7" in printed
    assert "1.655" in printed


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("HC3", "HC3"),
        ("-999", "-999"),
        (",", '","'),
        ("y ~ x + x^2", '"y ~ x + x^2"'),
        ("g != 'a'", "\"g != 'a'\""),
        (r"C:\data\a.csv", r'"C:\data\a.csv"'),
        ("", '""'),
    ],
)
def test_an_argument_is_quoted_for_every_shell(text, word):
    assert shell_word(text) == word


@pytest.mark.skipif(os.name == "nt", reason="needs a POSIX shell")
@pytest.mark.parametrize("text", ["y ~ `a b`", "$12", 'g == "a"', "a\\", "a\\\\b", "*", "it's"])
def test_a_quoted_argument_reaches_the_command_whole(text):
    echoed = subprocess.run(f"printf %s {shell_word(text)}", shell=True, capture_output=True)
    assert echoed.stdout.decode() == text


@pytest.mark.parametrize("command", ["", "fit", "compare", "predict", "serve", "steps"])
def test_the_examples_in_the_help_have_no_single_quotes(command, capsys):
    exit_code(f"{command} --help")
    lines = [line.strip() for line in capsys.readouterr().out.splitlines()]
    examples = [line for line in lines if line.startswith("plainfit ")]
    assert examples
    assert not any("'" in line for line in examples)


def test_advice_with_text_in_it_still_fits_in_double_quotes():
    advice = Advice("", "where", 'g != "a"')
    assert pasted(advice, command_line=True) == "--where \"g != 'a'\""


@pytest.mark.parametrize(
    ("content", "flags"),
    [(b"x,drink\n1,caf\xe9\n2,th\xe9\n", "--encoding cp1252"), (b"1,5\n2,6\n", "--names x,z")],
)
def test_predictions_do_not_replace_data_that_takes_flags_to_read(content, flags):
    for name in ("e1.csv", "e2.csv"):
        Path(name).write_bytes(content)
    assert exit_code(f"predict m.json {flags} --out e1.csv e2.csv") == 2
    assert Path("e1.csv").read_bytes() == content
    for _ in range(2):
        assert exit_code(f"predict m.json {flags} --out p.csv e2.csv") == 0
