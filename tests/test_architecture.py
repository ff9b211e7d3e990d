"""Imports point one way."""

import ast
import graphlib

import pytest

from tests.helpers import REPOSITORY

PACKAGE = REPOSITORY / "shardsmith"

# A part may import only those after it. docs/architecture.md has the same order.
LAYERS = [
    "__main__",
    "cli",
    "testing",
    "inspecting",
    "datasets",
    "builders",
    "comparing",
    "loading",
    "augment",
    "checksums",
    "layouts",
    "shards",
    "sources",
    "schema",
    "storage",
    "core",
    "options",
    "option_rules",
    "option_values",
    "upstream",
    "errors",
]


def module_name(path):
    parts = path.relative_to(REPOSITORY).with_suffix("").parts
    return ".".join(parts).removesuffix(".__init__")


MODULES = {module_name(path): path for path in sorted(PACKAGE.rglob("*.py"))}
del MODULES["shardsmith"]  # It is the front door, and loads the rest on demand.


def imports_of(module):
    """Returns the modules of the package that one imports, at its top or within functions."""
    names = set()
    for node in ast.walk(ast.parse(MODULES[module].read_text())):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                names.add(submodule if submodule in MODULES else node.module)
    return names & MODULES.keys()


def layer_of(module):
    return module.split(".")[1]


def test_every_part_has_a_layer():
    assert {layer_of(module) for module in MODULES} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_those_below_it(layer):
    above = LAYERS[: LAYERS.index(layer)]
    upward = [
        f"{module} imports {imported}"
        for module in MODULES
        if layer_of(module) == layer
        for imported in imports_of(module)
        if layer_of(imported) in above
    ]
    assert upward == []


def test_no_modules_import_each_other():
    graph = {module: imports_of(module) for module in MODULES}
    order = graphlib.TopologicalSorter(graph).static_order()  # A cycle raises, and is named.
    assert set(order) == MODULES.keys()
