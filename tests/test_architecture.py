"""Imports go one way, so that a dialect or a pass can be used without the rest."""

import ast

import pytest

from tests.support.paths import ROOT

MAY_IMPORT = {
    "support": set(),
    "dialects": {"support"},
    "importers": {"support", "dialects"},
    "transforms": {"dialects"},
    "lowering": {"support", "dialects", "transforms"},
    "runtime": {"support", "dialects", "importers", "transforms", "lowering"},
    "tools": {"support", "dialects", "importers", "transforms", "lowering", "runtime"},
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
