"""Each layer imports only from the layers above it, wherever in a file the import is written."""

import ast
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[1] / "src" / "plainfit"

LAYERS = [
    {"console", "displayed", "lazy", "notebook", "notes"},
    {"errors", "blocks", "dates", "examples", "files", "formatting", "integers", "tables"},
    {"formula", "linalg"},
    {"data", "summaries"},
    {"design"},
    {"fitting"},
    {"covariance", "description"},
    {"selection"},
    {"estimators"},
    {"inference"},
    {"predict"},
    {"checks", "groups"},
    {"effects"},
    {"present", "storage"},
    {"model", "models", "api", "__init__"},
    {"cli", "serve", "sklearn", "__main__"},
]
DEPTH = {part: depth for depth, parts in enumerate(LAYERS) for part in parts}

# The only imports allowed between two parts of one layer.
BESIDE = {
    ("formula", "linalg"),
    ("blocks", "integers"),
    ("data", "summaries"),
    ("examples", "errors"),
    ("files", "errors"),
    ("models", "model"),
    ("api", "model"),
    ("api", "models"),
    ("__init__", "api"),
    ("__init__", "model"),
    ("__init__", "models"),
    ("cli", "serve"),
    ("__main__", "cli"),
}


def imported_parts(code, package):
    """The parts of plainfit that `code`, which lies in `package`, imports."""
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import):
            names = [alias.name.split(".") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) - node.level + 1] if node.level else []
            module = node.module.split(".") if node.module else []
            names = [[*start, *module, alias.name] for alias in node.names]
        else:
            continue
        for top, *rest in names:
            if top == "plainfit":
                yield rest[0] if rest and rest[0] in DEPTH else "__init__"


def forbidden_imports(path, code):
    part = Path(path.parts[0]).stem
    assert part in DEPTH, f"give {part} a place in LAYERS"
    return {
        other
        for other in imported_parts(code, ["plainfit", *path.parts[:-1]])
        if other != part and DEPTH[other] >= DEPTH[part] and (part, other) not in BESIDE
    }


def test_each_layer_imports_only_from_those_above():
    paths = [path.relative_to(SOURCE) for path in SOURCE.rglob("*.py")]
    assert Path("errors.py") in paths
    found = {str(p): forbidden_imports(p, (SOURCE / p).read_text(encoding="utf-8")) for p in paths}
    assert {path: parts for path, parts in found.items() if parts} == {}


@pytest.mark.parametrize(
    ("code", "forbidden"),
    [
        ("from plainfit.errors import PlainfitError", set()),
        ("from . import moments", set()),
        ("import sklearn", set()),
        ("import plainfit.model", {"model"}),
        ("from plainfit import present", {"present"}),
        ("from plainfit import fit", {"__init__"}),
        ("from ..formula import nodes", {"formula"}),
        ("def late():\n    from plainfit.data.base import Source", {"data"}),
    ],
)
def test_the_rule_sees_every_way_of_importing(code, forbidden):
    assert forbidden_imports(Path("linalg/solve.py"), code) == forbidden
