"""A `.ms` file of either schema as a list of current primitives, or the reason to refuse it."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from ...dialects.diagnostics import MsOptError
from ...dialects.ms.core.base import require
from ...support.places import place
from ..common.files import ModelFiles
from ..common.graph import Input, Value
from ..common.node import require_supported
from . import schema, version0
from .records import DAMAGED, Record, defaults
from .tensors import Tensor

_OPTIMISERS = ("Adam", "AdamWeightDecay", "ApplyMomentum", "SGD", "Sgd")
_WEIGHT_QUANTISATIONS = (2, 4)


@dataclass(frozen=True)
class Step:
    """One node of the graph."""

    op: str
    name: str
    place: str
    inputs: list[Tensor]
    outputs: list[Tensor]
    attrs: dict[str, Value]
    untouched: set[str]
    """The attributes that have their defaults."""
    has_quantised_weights: bool


class _Entry(NamedTuple):
    """A node whose primitive is as the file calls it, and whose attributes are not read yet."""

    op: str
    name: str
    record: Record


class LiteFile:
    def __init__(self, files: ModelFiles) -> None:
        content = files.model.content()
        identifier = content[4:8]
        require(
            identifier == b"MSL2" or not identifier.isalnum(),
            f'{DAMAGED}: its identifier is "{identifier.decode(errors="replace")}", not "MSL2"',
        )
        self._is_version0 = identifier != b"MSL2"
        self._root = root = Record.root(content, schema.MODEL)
        require(not root.number("obfuscated"), "the model is obfuscated; use the original")
        # OpenHarmony flags encryption in the slot where MindSpore keeps what undoes obfuscation.
        require(
            not root.has("protection"), "the model is encrypted or obfuscated; use the original"
        )
        root.require_known()
        records = root.records("tensors", schema.TENSOR)
        self.tensors = [Tensor(index, record) for index, record in enumerate(records)]
        self.inputs, self.outputs = self._tensors(root, "inputs"), self._tensors(root, "outputs")
        require(bool(self.outputs), f"{DAMAGED}: it has no graph with outputs")

    def is_older_than(self, *release: int) -> bool:
        """Whether the file says that it was written before this release of Lite."""
        found = re.search(r"(\d{1,4})\.(\d{1,4})", self._root.text("version"))
        return found is not None and tuple(map(int, found.groups())) < release

    def declared_inputs(self) -> list[Input]:
        names = [tensor.record.text("name") for tensor in self.inputs]
        inputs: list[Input] = []
        for index, (tensor, name) in enumerate(zip(self.inputs, names, strict=True)):
            name = name if name and names.count(name) == 1 else f"input{index}"
            with place(f'input "{name}"'):
                inputs.append(Input(tensor.key, name, tensor.declared))
        return inputs

    def steps(self, supported: Collection[str]) -> list[Step]:
        """The nodes in the order in which they run."""
        names = version0.NAMES if self._is_version0 else schema.NAMES
        entries: list[_Entry] = []
        for index, record in enumerate(self._root.records("nodes", schema.NODE)):
            tag = record.record("primitive", schema.PRIMITIVE).integer("tag")
            op = names.get(tag, f"primitive {tag}")
            entries.append(_Entry(op, record.text("name") or f"node{index}", record))
        self._require_plain_inference(entries)
        known = version0.SUCCESSORS if self._is_version0 else supported
        require_supported(known, ((entry.op, entry.name) for entry in entries))

        if subgraphs := list(self._root.records("subgraphs", schema.SUBGRAPH)):
            require(len(subgraphs) == 1, "a model of several subgraphs is not supported")
            order = subgraphs[0].integers("nodes")
            require(all(index < len(entries) for index in order), DAMAGED)
            entries = [entries[index] for index in order]
        return [self._step(entry) for entry in entries]

    def _require_plain_inference(self, entries: list[_Entry]) -> None:
        training = {op for op, _, _ in entries if op in _OPTIMISERS or "Grad" in op}
        require(
            not training,
            f"this is a training graph (it has {', '.join(sorted(training))}); "
            "export the model for inference",
        )
        for op, name, record in entries:
            if op == "Custom":
                kind = "" if self._is_version0 else _attrs(record, schema.LAYOUTS[op])["type"]
                what = f'the vendor op "{kind}"' if kind else "a vendor op"
                raise MsOptError(
                    f'Custom (node "{name}") is {what}, which only its vendor\'s runtime can run; '
                    "convert the original model for the CPU"
                )

    def _step(self, entry: _Entry) -> Step:
        op, name, record = entry
        with place(where := f'{op} (node "{name}")'):
            old = version0.SUCCESSORS[op] if self._is_version0 else None
            layout = old.layout if old else schema.LAYOUTS.get(op, "")
            attrs, blank = _attrs(record, layout), defaults(layout)
            if old:
                op = old.upgrade(attrs) or old.name
                blank = defaults(schema.LAYOUTS.get(op, "")) | blank
                attrs = defaults(schema.LAYOUTS.get(op, "")) | attrs
            return Step(
                op,
                name,
                where,
                self._tensors(record, "inputs"),
                self._tensors(record, "outputs"),
                attrs,
                {key for key, value in attrs.items() if value == blank.get(key)},
                record.integer("quantisation") in _WEIGHT_QUANTISATIONS,
            )

    def _tensors(self, record: Record, name: str) -> list[Tensor]:
        indices = record.integers(name)
        last = max(indices, default=-1)
        require(last < len(self.tensors), f"{DAMAGED}: it has no tensor {last}")
        return [self.tensors[index] for index in indices]


def _attrs(node: Record, layout: str) -> dict[str, Value]:
    primitive = node.record("primitive", schema.PRIMITIVE)
    if not primitive.has("attrs"):
        return defaults(layout)
    return primitive.record("attrs", layout).attribute_values()
