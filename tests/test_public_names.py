"""What was released stays, and the manual and the examples use nothing else."""

import ast
import re
import runpy
from importlib import import_module

import pytest

from tests.support.paths import ROOT, TESTS
from tests.support.public_names import of_modules, of_the_tools

PUBLIC = runpy.run_path(ROOT / "docs/reference.py")["PUBLIC_MODULES"]


@pytest.mark.parametrize("release", sorted((TESTS / "released").iterdir()), ids=lambda p: p.stem)
def test_no_released_name_is_gone(release):
    released = {key: parts for key, *parts in map(str.split, release.read_text().splitlines())}
    modules = {key.partition(":")[0] for key in released if key.startswith("ms_opt")}
    now = dict([*of_modules(modules), *of_the_tools()])
    assert not released.keys() - now.keys()
    assert not [(key, x) for key, parts in released.items() for x in parts if x not in now[key]]


def sources():
    yield from (path.read_text() for path in (ROOT / "examples").rglob("*.py"))
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        yield from re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def is_public(module, name):
    return f"{module}.{name}" in PUBLIC or (
        module in PUBLIC and name in import_module(module).__all__
    )


def test_pages_and_examples_use_only_public_names():
    used = set()
    for tree in map(ast.parse, sources()):
        modules = {}
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("ms_opt"):
                used.update((node.module, x.name) for x in node.names)
                modules |= {x.asname or x.name: f"{node.module}.{x.name}" for x in node.names}
            elif isinstance(node, ast.Import):
                used.update(x.name.rpartition(".")[::2] for x in node.names if "ms_opt" in x.name)
        for node in ast.walk(tree):
            if isinstance(node, ast.Attribute) and modules.get(ast.unparse(node.value)) in PUBLIC:
                used.add((modules[node.value.id], node.attr))
    assert ("ms_opt.transforms.rewrite", "Fusion") in used
    assert not [each for each in used if not is_public(*each)]
