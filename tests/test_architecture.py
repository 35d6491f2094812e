"""Imports go one way, so that a dialect or a pass can be used without the rest."""

import ast
import re

import pytest

from tests.support.paths import ROOT

MAY_IMPORT = {
    "support": set(),
    "dialects": {"support"},
    "importers": {"support", "dialects"},
    "exporters": {"support", "dialects", "importers", "transforms"},
    "transforms": {"support", "dialects"},
    "lowering": {"support", "dialects", "exporters", "transforms"},
    "runtime": {"support", "dialects", "importers", "exporters", "transforms", "lowering"},
    "tools": {"support", "dialects", "importers", "exporters", "transforms", "lowering", "runtime"},
}


def packages_imported_by(path):
    depth = len(path.relative_to(ROOT).parts)
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level == depth:
            names = [node.module] if node.module else [alias.name for alias in node.names]
            yield from (name.partition(".")[0] for name in names)


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_a_package_knows_only_those_below_it(package):
    found = {name for path in (ROOT / package).rglob("*.py") for name in packages_imported_by(path)}
    assert found - {package} == MAY_IMPORT[package]


def test_only_the_released_paths_have_an_underscore():
    """A name is public if `docs/api.md` lists it, so no other module needs one."""
    paths = (path for package in MAY_IMPORT for path in (ROOT / package).rglob("*.py"))
    found = {name for path in paths if re.search("/_[a-z]", name := str(path.relative_to(ROOT)))}
    assert found == {"importers/_node.py", "transforms/_rewriting.py"}


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_no_name_with_an_underscore_leaves_its_module(package):
    trees = (ast.parse(path.read_text("utf-8")) for path in (ROOT / package).rglob("*.py"))
    imports = (
        node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)
    )
    assert not [x.name for node in imports for x in node.names if x.name.startswith("_")]
