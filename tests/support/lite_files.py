"""Writes `.ms` files from dicts by slot number, independent of the importer's schema."""

import flatbuffers
import numpy as np

i8, i32, i64, f32 = np.int8, np.int32, np.int64, np.float32

_TYPE_IDS = {"bool": 30, "int8": 32, "int32": 34, "uint8": 37, "float16": 42, "float32": 43}


def _write(builder, value):
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, np.ndarray):
        return builder.CreateNumpyVector(value)
    if isinstance(value, list):
        offsets = [_write(builder, item) for item in value]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()
    scalars = {slot: item for slot, item in value.items() if isinstance(item, np.generic)}
    offsets = {slot: _write(builder, item) for slot, item in value.items() if slot not in scalars}
    builder.StartObject(max(value, default=-1) + 1)
    for slot, item in scalars.items():
        getattr(builder, f"Prepend{item.dtype.name.capitalize()}")(item.item())
        builder.Slot(slot)
    for slot, offset in offsets.items():
        builder.PrependUOffsetTRelativeSlot(slot, offset, 0)
    return builder.EndObject()


def longs(*values):
    return np.array(values, i64)


def _indices(values):
    return np.array(values, np.uint32)


class Lite:
    """Builds a model. Operands are the indices that its methods give, or constant arrays."""

    def __init__(self, version0=False):
        self.identifier = None if version0 else b"MSL2"
        self.root, self.tensors, self.nodes, self.inputs, self.arrays = {}, [], [], [], []

    def input(self, array, slots=None):
        self.inputs.append(self._tensor(array, slots or {}))
        self.arrays.append(array)
        return self.inputs[-1]

    def weight(self, array, slots=None):
        return self._tensor(array, {6: np.frombuffer(array.tobytes(), np.uint8), **(slots or {})})

    def op(self, tag, operands, attrs=None, results=1):
        """The results are recorded as f32 [7], which is as stale as a type can be."""
        inputs = [x if type(x) is int else self.weight(np.asarray(x)) for x in operands]
        outputs = [self._tensor(np.zeros(7, f32), {}) for _ in range(results)]
        primitive = {0: np.uint8(tag), 1: attrs or {}}
        name = f"n{len(self.nodes)}"
        self.nodes.append({0: name, 2: primitive, 3: _indices(inputs), 4: _indices(outputs)})
        return outputs[0] if results == 1 else outputs

    def save(self, folder, outputs=None):
        """The outputs are those of the last node, unless they are given."""
        outputs = self.nodes[-1][4] if outputs is None else _indices(outputs)
        root = {3: _indices(self.inputs), 4: outputs, 6: self.nodes, 7: self.tensors, **self.root}
        builder = flatbuffers.Builder()
        builder.Finish(_write(builder, root), self.identifier)
        path = folder / f"model{len(list(folder.iterdir()))}.ms"
        path.write_bytes(builder.Output())
        return path

    def _tensor(self, array, slots):
        dims = np.array(array.shape, i32)
        self.tensors.append({1: i32(_TYPE_IDS[array.dtype.name]), 2: dims, **slots})
        return len(self.tensors) - 1
