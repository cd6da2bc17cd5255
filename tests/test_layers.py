"""Imports point down the table of layers in docs/architecture.rst."""

import ast
import graphlib
from pathlib import Path

import gp

ROOT = Path(gp.__file__).parent

# From the bottom up. Every name that starts with an underscore is a leaf, below them all.
LAYERS = [
    "parameters kernels bases means noise likelihoods datasets",
    "solvers fitting",
    "inference",
    "models gp evidence",
    "regression sklearn plotting storage",
]
LEVEL = {name: level for level, names in enumerate(LAYERS, 1) for name in names.split()}


def imports():
    """For each module or package in gp, those that loading it imports."""
    graph = {}
    for path in set(ROOT.rglob("*.py")) - {ROOT / "__init__.py"}:
        name = path.relative_to(ROOT).parts[0].removesuffix(".py")
        found = graph.setdefault(name, set())
        for node in ast.parse(path.read_text(encoding="utf-8")).body:
            if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "gp":
                inner = node.module.split(".")[1:2]
                found.update(inner or [alias.name for alias in node.names])
        found.discard(name)
    return graph


def level(name):
    return 0 if name.startswith("_") else LEVEL[name]


def test_no_module_imports_from_a_higher_layer():
    pairs = [(name, other) for name, others in imports().items() for other in others]
    assert ("gp", "solvers") in pairs
    assert [(name, other) for name, other in pairs if level(other) > level(name)] == []


def test_imports_form_no_cycle():
    order = list(graphlib.TopologicalSorter(imports()).static_order())
    assert order.index("kernels") < order.index("solvers") < order.index("gp")


def test_only_modules_with_public_paths_stand_at_the_top():
    assert {path.stem for path in ROOT.glob("*.py")} == {"__init__", "gp", "regression", "sklearn"}
