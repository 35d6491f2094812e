"""Copying functions, with all that they refer to, into the text of a generated module."""

import ast
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from types import ModuleType
from typing import Any, cast

import numpy as np

from ...dialects.diagnostics import MsOptError
from ...support.arrays import Array, DType
from ...support.sources import source_of

Function = Callable[..., Any]


@dataclass
class Library:
    """The imports, the functions and the constants that a generated module starts with."""

    imports: set[str] = field(default_factory=set[str])
    definitions: list[str] = field(default_factory=list[str])
    _values: dict[str, object] = field(default_factory=dict[str, object])

    def add(self, function: Function, name: str | None = None) -> str:
        """Copies `function` unless it is there already, and returns its name in the module."""
        name, is_new = self._claim(name or function.__name__, function)
        if is_new:
            source, references = _untyped_source(function)
            names = {alias: self._refer(function, alias, x) for alias, x in references.items()}
            tree: Any = ast.parse(source)
            tree.body[0].name = name
            for node in ast.walk(tree):
                if isinstance(node, ast.Name):
                    node.id = names.get(node.id, node.id)
            self.definitions.append(ast.unparse(tree))
        return name

    def _refer(self, user: Function, alias: str, value: Any) -> str:
        """Makes a global of `user` available, and returns its name in the module."""
        if inspect.isfunction(value) and _package_of(value) in (_package_of(user), "ms_opt"):
            return self.add(value, alias)
        name, is_new = self._claim(alias, value)
        if isinstance(value, ModuleType):
            self.imports.add(f"import {_aliased(value.__name__, name)}")
        elif callable(value):
            self.imports.add(f"from {value.__module__} import {_aliased(value.__name__, name)}")
        elif is_new:
            self.definitions.append(f"{name} = {_literal(value, user)}")
        return name

    def _claim(self, name: str, value: object) -> tuple[str, bool]:
        """A name that nothing else has, and whether `value` is new under it."""
        while self._values.get(name, value) is not value:
            name += "_"
        is_new = name not in self._values
        self._values[name] = value
        return name, is_new


def _aliased(name: str, alias: str) -> str:
    return name if name == alias else f"{name} as {alias}"


def _package_of(function: Function) -> str:
    return function.__module__.partition(".")[0]


def _literal(value: Any, user: Function) -> str:
    """The generated module has `np`, `inf` and `nan`."""
    match value:
        case np.dtype():
            return f"np.dtype({cast(DType, value).name!r})"
        case np.ndarray() | np.generic():
            array: Array = np.asarray(cast(Any, value))
            return f"np.array({array.tolist()}, {array.dtype.name!r}).reshape({array.shape})[()]"
        case None | int() | float() | str():
            return ascii(value)
        case tuple() | list():
            items = "".join(f"{_literal(item, user)}, " for item in cast(Sequence[Any], value))
            return f"({items})" if isinstance(value, tuple) else f"[{items}]"
        case dict():
            pairs = cast(dict[Any, Any], value).items()
            return f"dict({_literal(list(pairs), user)})"
        case _:
            raise MsOptError(
                f"{user.__qualname__} uses a global {type(value).__name__}, but only numbers, "
                "strings, arrays, and tuples, lists and dicts of those can be copied with it"
            )


@cache
def _untyped_source(function: Function) -> tuple[str, dict[str, Any]]:
    """The source without annotations, and the globals that it mentions."""
    tree = _StripTypes().visit(ast.parse(source_of(function)))
    scope, nodes = inspect.unwrap(function).__globals__, list(ast.walk(tree))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    own = {node.arg for node in nodes if isinstance(node, ast.arg)}
    own.update(node.id for node in names if isinstance(node.ctx, ast.Store))
    mentioned = sorted(({node.id for node in names} - own) & scope.keys())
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
