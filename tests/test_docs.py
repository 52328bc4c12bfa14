"""Every Python block in the README and the docs runs: a page at a time, from top to bottom."""

import os
import re
import subprocess
import sysconfig
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^ *```python *\n(.*?)^ *```", re.MULTILINE | re.DOTALL)


def run_page(page):
    text = page.read_text(encoding="utf-8")
    names = {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        # Blank lines in front make a traceback give the line in the page.
        code = "\n" * text.count("\n", 0, block.start(1)) + textwrap.dedent(block[1])
        exec(compile(code, str(page), "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    run_page(page)


@pytest.mark.skipif(os.name != "posix", reason="the lines are for a POSIX shell")
def test_the_shell_lines_of_the_readme_run_as_typed_in_an_empty_folder(tmp_path):
    blocks = re.findall(r"^```sh\n(.*?)^```", PAGES[0].read_text(encoding="utf-8"), re.M | re.S)
    lines = [line for line in "".join(blocks).splitlines() if not line.startswith(("uv ", "pip "))]
    assert len(lines) >= 3
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    script = "\n".join(lines)
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True)


def test_blocks_share_names_and_a_failure_gives_its_line(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "```python\nx = 0\n```\n```sh\nno python\n```\n- a\n  ```python\n  1 / x\n  ```"
    )
    with pytest.raises(ZeroDivisionError) as failure:
        run_page(page)
    assert failure.tb.tb_next.tb_next.tb_lineno == 9
