"""The README and the docs: their examples run and print what is shown, and their links resolve.

A page's `python` and `sh` blocks run from top to bottom, in one folder. A `text` block straight
after one is its output, in which … stands for what was cut.
"""

import ast
import contextlib
import io
import os
import re
import subprocess
import sysconfig
import textwrap
from pathlib import Path
from typing import NamedTuple

import pytest

import plainfit

ROOT = Path(__file__).resolve().parents[1]
README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").rglob("*.md"))]
FENCE = r"^ *```{} *\n((?:(?! *```).*\n)*) *```"
EXAMPLE = re.compile(FENCE.format("(python|sh)") + rf"(?:\n\n{FENCE.format('text')})?", re.M)
ANY_BLOCK = re.compile(FENCE.format(r"\w*"), re.M)
# These install, or start or need a server. tests/serve and the tests of Dask cover the servers.
NOT_RUN = re.compile(r"^(uv|pip|curl|plainfit serve) |\bdask |--scheduler ")
FOR_MAINTAINERS = {"architecture.md", "performance.md"}


class Example(NamedTuple):
    language: str
    code: str
    line: int
    shown: str | None


def each_of(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda p: p.relative_to(ROOT).as_posix())


def examples(page):
    text = page.read_text(encoding="utf-8")
    for found in EXAMPLE.finditer(text):
        line = text.count("\n", 0, found.start(2))
        yield Example(found[1], textwrap.dedent(found[2]), line, found[3])


def run_python(example, page, names):
    # Blank lines in front make a traceback give the line in the page.
    tree = ast.parse("\n" * example.line + example.code)
    last = tree.body.pop() if isinstance(tree.body[-1], ast.Expr) else None
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(compile(tree, str(page), "exec"), names)
        # A notebook displays the last value.
        value = last and eval(compile(ast.Expression(last.value), str(page), "eval"), names)
        if value is not None:
            print(value)
    return printed.getvalue()


def run_shell(example):
    if os.name != "posix":
        pytest.skip("the rest of the page needs a POSIX shell")
    script = "\n".join(line for line in example.code.splitlines() if not NOT_RUN.search(line))
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    settings = os.environ | {"PATH": path, "PYTHONUTF8": "1"}
    done = subprocess.run(["sh", "-ec", script], env=settings, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


def first_unprinted(shown, printed):
    """The first shown piece that does not come in its turn, whitespace aside."""
    rest = "".join(printed.split())
    for piece in re.split("[…\n]", shown):
        if bare := "".join(piece.split()):
            _, found, rest = rest.partition(bare)
            if not found:
                return piece
    return None


def run_page(page):
    names = {"__name__": "__main__"}
    for example in examples(page):
        in_python = example.language == "python"
        printed = run_python(example, page, names) if in_python else run_shell(example)
        unprinted = first_unprinted(example.shown or "", printed)
        assert unprinted is None, f"{page}:{example.line} prints\n{printed}"
    return names


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    monkeypatch.setenv("COLUMNS", "100")
    return tmp_path


@each_of(PAGES)
def test_the_examples_run_and_print_what_is_shown(page, folder):
    # The README starts from an empty folder. The other pages take its houses.csv for granted.
    if page != README:
        plainfit.example("houses").write_csv("houses.csv")
    names = run_page(page)
    if page.name == "teaching.md":
        calls = re.findall(r"\| `([^`]+)` \|$", page.read_text(encoding="utf-8"), re.M)
        assert len(calls) > 30
        for call in calls:
            str(eval(call, names))


@each_of([page for page in PAGES if page.name not in FOR_MAINTAINERS])
def test_a_page_opens_with_an_example_and_its_output(page):
    opening = "\n".join(page.read_text(encoding="utf-8").splitlines()[:40])
    assert re.search(r"^```\n\n(```text|!\[)", opening, re.M)


def prose(page):
    return ANY_BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        if "://" not in link:
            path, _, anchor = link.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


@each_of([*PAGES, ROOT / "CHANGELOG.md"])
def test_links_and_anchors_resolve(page):
    for target, anchor in links(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{target}#{anchor}"


def test_every_page_is_in_an_index_and_every_picture_is_small_and_used():
    indexes = [page for page in PAGES if page.name == "README.md"]
    assert set(PAGES) - {README} <= {target for page in indexes for target, _ in links(page)}
    used = {target for page in PAGES for target, _ in links(page)}
    for picture in (ROOT / "docs" / "images").iterdir():
        assert picture in used and picture.stat().st_size < 150_000


def test_pages_that_the_code_names_exist():
    for source in [*(ROOT / "src").rglob("*.py"), *(ROOT / "tests").rglob("*.py")]:
        for name in re.findall(r"\bdocs/[\w/-]+\.md", source.read_text(encoding="utf-8")):
            assert (ROOT / name).exists(), source


def test_blocks_share_names_and_a_failure_gives_its_line(folder):
    page = folder / "page.md"
    page.write_text("```python\nx = 0\n```\n```r\nno python\n```\n- a\n  ```python\n  1 / x\n  ```")
    with pytest.raises(ZeroDivisionError) as failure:
        run_page(page)
    assert failure.traceback[-1].lineno + 1 == 9


@pytest.mark.parametrize("shown", ["1 2 4", "3 … 1"])
def test_output_that_was_not_printed_fails(folder, shown):
    page = folder / "page.md"
    page.write_text(f"```python\nprint(1, 2, 3)\n```\n\n```text\n{shown}\n```\n", encoding="utf-8")
    with pytest.raises(AssertionError, match="prints"):
        run_page(page)
