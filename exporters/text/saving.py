"""Saving a module as a pair of files that can be moved: its text, and its weights."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from math import prod
from pathlib import Path
from typing import TypeGuard

from xdsl.dialects.builtin import IntegerAttr, ModuleOp, i64

from ...dialects import ms
from ...dialects.diagnostics import MsOptError, verify_module
from ...dialects.ms.constants.data import INLINE_LIMIT
from ...dialects.ms.constants.derived import derived, narrowed
from ...dialects.ms.constants.quantized import bits_of, packed_integers, sole_value
from ...dialects.ms.constants.weights import weights_paths
from ...importers import EXTENSIONS
from ...importers.text.reading import VERSION, VERSION_ATTRIBUTE, module_text
from ...support.outputs import spare_weights, staged_file
from .safetensors import WeightTable, was_written_by_us, write_safetensors


def save_module(module: ModuleOp, path: str | os.PathLike[str]) -> None:
    """Writes `NAME.mlir`, and beside it the large constants, if any, as `NAME.safetensors`.

    Both files are written whole, or neither is. The module is not modified, unless this replaces
    the very file that its weights were in: then it is pointed at the new one.
    """
    check_text_name(path := Path(path))
    spare_weights("the module", weights_paths(module), path)
    verify_module(module)
    save_modules([module], path, lambda saved: module_text(saved[0]))


def check_text_name(path: Path) -> None:
    """Text under such a name could not be read again, and would likely replace a model."""
    if path.suffix.lower() in (*EXTENSIONS, ".safetensors"):
        raise MsOptError(f"cannot write {path}: the output is text, so name it NAME.mlir")


def save_modules(
    modules: Sequence[ModuleOp], path: Path, render: Callable[[Sequence[ModuleOp]], str]
) -> None:
    """Saves modules that share one text, which `render` prints, and one weights file."""
    copies = [module.clone() for module in modules]
    table = WeightTable()
    have_weights = [_externalise(copy, table) for copy in copies]
    files: list[ms.WeightsFile] = []
    with staged_file(path) as text:
        target = weights_path(path)
        if table.weights:
            if target.is_file() and not was_written_by_us(target):
                raise MsOptError(
                    f"cannot write {path}: its weights would replace {target}, "
                    "which ms-opt did not write; choose another name"
                )
            fingerprint = write_safetensors(weights_path(text), table.weights)
            files.append(ms.WeightsFile(Path(target.name), fingerprint))
        for copy, has_weights in zip(copies, have_weights, strict=True):
            if not _is_linalg(copy):
                copy.attributes[VERSION_ATTRIBUTE] = IntegerAttr(VERSION, i64)
            ms.set_weights_files(copy, files if has_weights else ())
        text.write_text(render(copies), encoding="utf-8")
    for module, copy in zip(modules, copies, strict=True):
        if files and any(file.path.resolve() == target for file in ms.weights_files(module)):
            _adopt(module, copy, ms.WeightsFile(target, files[0].fingerprint))


def weights_path(text: Path) -> Path:
    """Only `.mlir` is dropped, so that `a.mlir` and `a.txt` do not share a file."""
    text = Path(os.path.realpath(text))
    return text.with_name(text.name.removesuffix(".mlir") + ".safetensors")


def _is_linalg(module: ModuleOp) -> bool:
    """Such a module is for other tools, and its format is not ours."""
    dialects = {op.dialect_name() for op in module.walk()}
    return "linalg" in dialects and dialects.isdisjoint(("ms", "nnrt", "kernel"))


def _constants(module: ModuleOp) -> list[ms.ConstantOp]:
    return [op for op in module.walk() if isinstance(op, ms.ConstantOp)]


def _externalise(module: ModuleOp, table: WeightTable) -> bool:
    """Makes each constant inline or of entries of `table`. Returns whether any has an entry."""
    entries: list[str] = []

    def stored(op: ms.ConstantOp, data: ms.TensorData) -> ms.TensorData:
        if prod(data.shape) <= INLINE_LIMIT:
            return ms.Inline.of(data.array(ms.weights_files(op)))
        if isinstance(data, ms.Inline) and data.element is not None:
            return data
        entries.append(table.add(op, data))
        return ms.Stored(data.shape, data.dtype, entries[-1])

    for op in _constants(module):
        op.value = ms.DataAttr(_kept_small(op.data, partial(stored, op)))
    _forget_files(module)
    return bool(entries)


def _kept_small(
    data: ms.TensorData, store: Callable[[ms.TensorData], ms.TensorData]
) -> ms.TensorData:
    """What is derived from quantised weights stays so, and their integers and scales are stored."""
    if not _dequantizes(data) or prod(data.shape) <= INLINE_LIMIT:
        return store(data)
    if data.op_type is not ms.DequantizeOp:
        return replace(data, operands=tuple(_kept_small(x, store) for x in data.operands))

    def compact(x: ms.TensorData) -> ms.TensorData:
        if prod(x.shape) <= INLINE_LIMIT or sole_value(x) is not None:
            return store(x)
        if x.dtype.itemsize == 1 and bits_of(x) <= 4:
            return packed_integers(x, store)
        if (narrow := narrowed(x)) is None:
            return store(x)
        return derived(partial(ms.CastOp, to=x.dtype), store(narrow))

    return replace(data, operands=tuple(map(compact, data.operands)))


def _dequantizes(data: ms.TensorData) -> TypeGuard[ms.Derived]:
    if not isinstance(data, ms.Derived):
        return False
    if data.op_type is ms.DequantizeOp:
        return data.operands[0].dtype.itemsize <= 2
    return any(map(_dequantizes, data.operands))


def _forget_files(module: ModuleOp) -> None:
    for op in module.walk():
        if isinstance(op, ModuleOp):
            ms.set_weights_files(op, ())


def _adopt(module: ModuleOp, saved: ModuleOp, file: ms.WeightsFile) -> None:
    for op, saved_op in zip(_constants(module), _constants(saved), strict=True):
        op.value = saved_op.value
    _forget_files(module)
    ms.set_weights_files(module, [file])
