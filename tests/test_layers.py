"""Imports point one way: each layer imports only those before it in LAYERS."""

import ast
from pathlib import Path

import pytest

import phenomix

ROOT = Path(__file__).parents[1]
LAYERS = [
    "_kernel",
    "io",
    "text",
    "records",
    "sources",
    "models",
    "charts",
    "report",
    "app",
    "simulate",
    "study",
    "cli",
]


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{path} has a relative import"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                package, _, rest = (prefix + alias.name).partition(".")
                if package == "phenomix" and rest:
                    yield phenomix._HOMES.get(rest, rest).split(".")[0]


@pytest.mark.parametrize("layer", [layer for layer in LAYERS if layer != "_kernel"])
def test_a_layer_imports_only_those_before_it(layer):
    paths = list((ROOT / "workflow_py" / "phenomix" / layer).rglob("*.py"))
    assert paths
    for path in paths:
        assert set(imported_parts(path)) <= set(LAYERS[: LAYERS.index(layer) + 1]), path


def test_only_the_bindings_know_of_python():
    knowing = {path.parent.name for path in (ROOT / "csrc").rglob("*.?pp") if "pybind11" in path.read_text()}
    assert knowing == {"bindings"}
