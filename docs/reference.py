"""Writes the reference pages from the source: `make docs`."""

import inspect
import re
import textwrap
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from xdsl.irdl import IRDLOperation, OptionalDef, VariadicDef

from ms_opt import transforms
from ms_opt.dialects import ms, nnrt
from ms_opt.importers.lite import model as lite
from ms_opt.importers.lite import version0
from ms_opt.importers.mindir import model as mindir
from ms_opt.importers.onnx import model as onnx

PUBLIC_MODULES = [
    f"ms_opt.{name}"
    for name in (
        *("runtime", "importers", "importers.nnrt", "exporters.onnx", "exporters.lite"),
        *("lowering", "lowering.c", "lowering.numpy", "lowering.kernels"),
        *("lowering.generation", "lowering.linalg"),
        *("dialects", "dialects.diagnostics", "dialects.ms", "dialects.nnrt", "dialects.kernel"),
        *("transforms", "transforms.rewrite", "transforms.specialize"),
    )
] + sorted({load().__module__ for load in transforms.get_all_passes().values()})

NOTICE = "<!-- Generated from the source by `make docs`. -->"


def prose(cls: type) -> str:
    """A class's own docstring, as Markdown."""
    text = inspect.cleandoc(vars(cls).get("__doc__") or "")
    return re.sub(r"`[^`]*`|(<)", lambda found: "&lt;" if found[1] else found[0], text)


def describe_attribute(name: str, field: Any) -> str:
    default = "" if field.default is None else f", default `{field.kind.format(field.default)}`"
    return f"`{name}` ({field.kind.description}{default})"


def ms_entry(op: type[IRDLOperation]) -> Iterator[str]:
    yield f"### `{op.name}`\n\n{prose(op)}\n"
    operands = [
        f"`{name}`"
        + (" (optional)" if isinstance(field, OptionalDef) else "")
        + (
            " (a list)"
            if isinstance(field, VariadicDef) and not isinstance(field, OptionalDef)
            else ""
        )
        for name, field in op.get_irdl_definition().operands
    ]
    attrs = op.declared_attributes() if issubclass(op, ms.InferredOp) else {}
    facts = {
        "Operands": operands,
        "Attributes": [describe_attribute(*item) for item in attrs.items()],
        "Element types": [element_types(op.DTYPES)] if hasattr(op, "DTYPES") else [],
    }
    yield "".join(f"- {title}: {', '.join(items)}\n" for title, items in facts.items() if items)


def element_types(dtypes: frozenset[ms.DType]) -> str:
    kinds = {
        {"b": "booleans", "i": "integers", "u": "integers"}.get(t.kind, "floats") for t in dtypes
    }
    return ", ".join(sorted(kinds))


def ms_page() -> Iterator[str]:
    yield f"# `ms` ops\n\n{NOTICE}\n\n[The `ms` dialect](ir.md) explains the syntax.\n"
    modules = dict.fromkeys(sorted(op.__module__ for op in ms.Ms.operations))
    described: set[type] = {ms.PrimitiveOp, ms.CompositeOp, *ms.TensorOp.__mro__}
    for name in modules:
        ops = [op for op in ms.Ms.operations if op.__module__ == name]
        title = name.removesuffix(".op").rpartition(".")[2].replace("_", " ").capitalize()
        yield f"## {title}\n\n{inspect.getdoc(inspect.getmodule(ops[0]))}\n"
        for family in dict.fromkeys(base for op in ops for base in op.__mro__[:0:-1]):
            if family not in described and prose(family):
                members = ", ".join(
                    f"`{op.name}`" for op in ms.Ms.operations if issubclass(op, family)
                )
                yield f"Common to {members}:\n\n{prose(family)}\n"
            described.add(family)
        for op in ops:
            yield from ms_entry(op)


def nnrt_page() -> Iterator[str]:
    yield f"# `nnrt` ops\n\n{NOTICE}\n"
    yield "[NNRt](nnrt.md) explains the builder. A parameter's number is its `TensorType`.\n"
    for op in sorted(nnrt.Nnrt.operations, key=lambda op: op.TYPE):
        yield f"## `{op.name}` ({int(op.TYPE)})\n\n{prose(op)}\n"
        counts = [
            str(allowed[0]) if len(allowed) == 1 else f"{allowed[0]} to {allowed[-1]}"
            for allowed in (op.input_counts(), op.OUTPUT_COUNTS)
        ]
        yield f"Inputs: {counts[0]} ({', '.join(op.OPERANDS)}). Outputs: {counts[1]}.\n"
        if parameters := op.parameters():
            yield "| Parameter | Number | Tensor | Values | Default |\n|---|---|---|---|---|"
            for key, field in parameters.items():
                words = ", ".join(
                    f"{number} {word}" for number, word in enumerate(field.form.words)
                )
                default = field.if_absent or "required"
                default = (
                    default if field.default is None else f"`{field.kind.format(field.default)}`"
                )
                cells = [f"`{field.name}`", int(key), field.form.data_type.name]
                cells += [words or field.kind.description, default]
                yield f"| {' | '.join(map(str, cells))} |"
            yield ""


def api_entry(name: str, value: Any) -> str:
    if inspect.isfunction(value):
        signature = inspect.signature(value)
        bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
        name += str(inspect.Signature(bare))
    return f"| `{name}` | {summary(value)} |"


def summary(value: Any) -> str:
    """The first paragraph of a docstring that was written for it."""
    text = vars(value).get("__doc__") if inspect.isclass(value) else value.__doc__
    if not text or text.startswith(f"{value.__name__}("):
        return ""
    return " ".join(text.split("\n\n")[0].split()).replace("|", "\\|")


def api_page() -> Iterator[str]:
    yield f"# Python API\n\n{NOTICE}\n"
    yield "These names are public, and stay in later releases. Any other may change.\n"
    for module in map(import_module, PUBLIC_MODULES):
        yield f"## `{module.__name__}`\n\n{summary(module)}\n"
        values = {name: getattr(module, name) for name in module.__all__}
        described = {
            name: x
            for name, x in values.items()
            if (inspect.isfunction(x) or inspect.isclass(x))
            and x.__module__.startswith("ms_opt")
            and x not in (*ms.Ms.operations, *nnrt.Nnrt.operations)
        }
        if described:
            yield "| Name | Is |\n| --- | --- |"
            yield "".join(f"{api_entry(*item)}\n" for item in described.items())
        if others := [f"`{name}`" for name in values if name not in described]:
            yield textwrap.fill(f"{'Also: ' if described else ''}{', '.join(others)}.", 100) + "\n"


def supported_page() -> Iterator[str]:
    yield f"# Supported ops\n\n{NOTICE}\n\n[Importing models](importers.md) gives their limits.\n"
    for title, names in (
        ("ONNX", onnx.OWN_CONVERTERS),
        ("MindIR", mindir.OWN_CONVERTERS),
        ("Lite", lite.CONVERTERS),
        ("Lite, version 0", version0.SUCCESSORS),
    ):
        yield f"## {title}\n\n{textwrap.fill(', '.join(sorted(names, key=str.lower)), 100)}.\n"


def pages() -> dict[Path, str]:
    folder = Path(__file__).parent
    makers = {
        "api": api_page,
        "ms-ops": ms_page,
        "nnrt-ops": nnrt_page,
        "supported-ops": supported_page,
    }
    return {
        folder / f"{name}.md": "\n".join(page()).rstrip() + "\n" for name, page in makers.items()
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
