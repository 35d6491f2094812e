"""Copying functions, with all that they refer to, into the text of a generated module."""

import ast
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from types import ModuleType
from typing import Any

from .sources import source_of

Function = Callable[..., Any]


@dataclass
class Library:
    """The imports and the functions that a generated module starts with."""

    imports: set[str] = field(default_factory=set[str])
    definitions: list[str] = field(default_factory=list[str])
    _functions: dict[str, Function] = field(default_factory=dict[str, Function])

    def add(self, function: Function, name: str | None = None) -> str:
        """Copies `function` unless it is there already, and returns its name in the module."""
        name = name or function.__name__
        if name in self._functions:
            if self._functions[name] is not function:
                raise ValueError(f"two functions are named {name}")
            return name
        self._functions[name] = function
        source, references = _untyped_source(function, name)
        for alias, value in references.items():
            if isinstance(value, ModuleType):
                renamed = "" if alias == value.__name__ else f" as {alias}"
                self.imports.add(f"import {value.__name__}{renamed}")
            elif _package_of(value) == _package_of(function):
                self.add(value, alias)
            else:
                self.imports.add(f"from {value.__module__} import {alias}")
        self.definitions.append(source)
        return name


def _package_of(function: Function) -> str:
    return function.__module__.partition(".")[0]


@cache
def _untyped_source(function: Function, name: str) -> tuple[str, dict[str, Any]]:
    """The source without annotations, and the globals that it mentions."""
    tree = ast.parse(source_of(function))
    tree = _StripTypes().visit(tree)
    tree.body[0].name = name
    scope = inspect.unwrap(function).__globals__
    names = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
    mentioned = sorted({node.id for node in names} & scope.keys())
    return ast.unparse(tree), {alias: scope[alias] for alias in mentioned}


class _StripTypes(ast.NodeTransformer):
    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        node.decorator_list = [d for d in node.decorator_list if ast.unparse(d) != "staticmethod"]
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        return node.value and ast.copy_location(ast.Assign([node.target], node.value), node)
