"""The tutorial, and then the ways to show a plot or a refusal, in a real Jupyter kernel."""

import os
import re
from pathlib import Path

import pytest

nbclient = pytest.importorskip("nbclient")
v4 = pytest.importorskip("nbformat").v4

TUTORIAL = Path(__file__).resolve().parents[1] / "docs" / "tutorial.md"
REFUSED = "def mine():\n    plainfit.fit('price ~ bedroms', ames)\nmine()"
PLOTS = {
    "three.plot()": 1,
    "three.plot().show()": 1,
    "kept = three.plot(); kept.show(); kept": 1,
    "kept": 1,
    "kept.show()": 1,
    "for _ in range(2): three.plot()": 2,
    "three.plot().savefig('a.png')": 0,
    "display(three.plot())": 1,
    "from matplotlib.figure import Figure; three.plot(ax=Figure().subplots())": 1,
    "import sys; assert 'matplotlib.pyplot' not in sys.modules; from matplotlib import pyplot": 0,
    "three.plot(ax=pyplot.subplots()[1])": 1,
    "for ax in pyplot.subplots(1, 2)[1]: three.plot(ax=ax)": 1,
    "three.plot(ax=pyplot.subplots()[1]); pyplot.show()": 1,
    "three.plot(ax=pyplot.subplots()[1]).show()": 1,
    "closed = three.plot(ax=pyplot.subplots()[1]); pyplot.close(closed); closed": 1,
    "three.plot().show(); three.plot('qq')": 2,
    "three.plot(); three.plot('qq')": 2,
}


def tutorial_cells():
    pieces = re.split(r"^```(?:python)?\n", TUTORIAL.read_text(encoding="utf-8"), flags=re.M)
    kinds = (v4.new_markdown_cell, v4.new_code_cell)
    return [kinds[at % 2](piece.strip()) for at, piece in enumerate(pieces)]


def executed(cells, folder):
    notebook = v4.new_notebook(cells=cells)
    client = nbclient.NotebookClient(notebook, timeout=120, allow_errors=True)
    settings = {name: value for name, value in os.environ.items() if name != "MPLBACKEND"}
    return client.execute(cwd=str(folder), env=settings | {"IPYTHONDIR": str(folder)})


def shown(cell, kind):
    return [each.data[kind] for each in cell.outputs if kind in each.get("data", ())]


def test_the_tutorial_as_a_notebook(tmp_path):
    tutorial = tutorial_cells()
    plots, refused = list(map(v4.new_code_cell, PLOTS)), v4.new_code_cell(REFUSED)
    executed([*tutorial, *plots, refused], tmp_path)
    code = [cell for cell in tutorial if cell.cell_type == "code"]

    for cell in code + plots:
        assert not [o for o in cell.outputs if "ename" in o or o.get("name") == "stderr"]
    for cell in code:
        assert len(shown(cell, "image/png")) == cell.source.count(".plot("), cell.source
    assert shown(plots[-1], "image/png") == shown(plots[-2], "image/png"), "out of order"
    assert {cell.source: len(shown(cell, "image/png")) for cell in plots} == PLOTS

    page = "".join(html for cell in code for html in shown(cell, "text/html"))
    assert "shape:" not in page and "p_value</th>" in page and "Typical miss" in page
    assert "area is above the range of the data (334 to 5642)" in page
    assert page.index("What to try") < page.index("<pre><code>log(price) ~")

    (error,) = refused.outputs
    lines = "\n".join(error.traceback).splitlines()
    assert re.fullmatch(r"Cell In\[\d+\], line 3", lines[0]) and len(lines) < 12
    assert lines[3].strip() == "plainfit.fit('price ~ bedroms', ames)"
    assert lines[-1] == "Did you mean 'bedrooms' or 'bathrooms'?"
