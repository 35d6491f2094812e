"""Reads the model files of other frameworks into the `ms` dialect."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from .common.graph import input_sizes
from .common.node import Converter, Converters, Node
from .readers import READERS, declared_inputs, reading

__all__ = ["EXTENSIONS", "Converter", "Converters", "Node", "import_model"]

EXTENSIONS: tuple[str, ...] = tuple(READERS)
"""The endings of the files that `import_model` reads, in lower case."""


def import_model(
    path: str | Path,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
    *,
    keep: Sequence[str] = (),
    dims: Mapping[str, int] | None = None,
) -> ModuleOp:
    """The model as `func.func @main`, node for node. Its large weights stay in its files.

    `input_shapes` fixes dynamic dimensions. Its keys are the inputs' names, or `input0`,
    `input1`... by position. `dims` fixes them by the names of axes. `keep` names tensors or nodes
    whose values follow the outputs. A model that cannot be imported raises `MsOptError`.
    """
    with reading(path := Path(path)) as reader:
        if dims:
            inputs = declared_inputs(path)
            shapes = input_sizes(inputs, input_shapes, dims)
            input_shapes = {each.name: shape for each, shape in zip(inputs, shapes, strict=True)}
        return reader.read_model(path, input_shapes, keep)
