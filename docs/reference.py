"""Writes the reference pages of the dialects from the ops' definitions: `make docs`."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from xdsl.irdl import IRDLOperation, OptionalDef, VariadicDef

from ms_opt.dialects import ms, nnrt

NOTICE = "<!-- Generated from the ops' definitions by `make docs`. -->"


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


def pages() -> dict[Path, str]:
    folder = Path(__file__).parent
    return {
        folder / name: "\n".join(page()).rstrip() + "\n"
        for name, page in (("ms-ops.md", ms_page), ("nnrt-ops.md", nnrt_page))
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
