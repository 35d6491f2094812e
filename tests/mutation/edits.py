"""Random edits of a file. Most keep its syntax, so that the mutant gets past the parser."""

import io
import json
import re
import struct
import zipfile

import numpy as np
import onnx
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from ms_opt.importers.mindir.schema import model_class

EXTREMES = [2**n + d for n in (7, 15, 20, 24, 28, 31, 32, 40, 62, 63) for d in (-1, 0)]
FLOATS = [0.0, -0.0, -1.0, 0.5, 1e-30, 1e9, 3e38, -3e38, np.inf, -np.inf, np.nan]
NAMES = ["", 'a"\\\n', "层", "../x", "/", "\0", "x" * 300]


def edited(rng, name, content):
    """A mutant of `content`, whose format `name` gives."""
    edit = STRUCTURED.get(name.rpartition(".")[2].lower())
    return (edit if edit and rng.random() < 0.85 else edit_bytes)(rng, content)


def integer(rng, near, bits=64):
    """A neighbour, a small number or an extreme one, wrapped to a signed width."""
    extreme = rng.choice(EXTREMES) * rng.choice((1, 1, -1))
    modest = rng.choice([near + 1, near - 1, near * 2, -near, 0, 0, 1, rng.randint(-3, 9)])
    value = extreme if rng.random() < 0.35 else modest
    return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def edit_bytes(rng, content):
    data = bytearray(content)
    at, source, length = rng.randrange(len(data)), rng.randrange(len(data)), rng.randint(1, 64)
    match rng.randrange(5):
        case 0:
            for _ in range(rng.randint(1, 4)):
                data[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
        case 1:
            del data[at:]
        case 2:
            data[at : at + rng.choice((0, length))] = data[source : source + length]
        case 3:
            del data[at : at + length]
        case _:
            size = rng.choice((4, 8))
            data[at : at + size] = (rng.choice(EXTREMES) % 256**size).to_bytes(size, "little")
    return bytes(data)


def edit_words(rng, content):
    """For FlatBuffers, in which sizes, indices and attributes are the small aligned numbers."""
    words = np.frombuffer(content, "<i4", len(content) // 4).copy()
    small = np.flatnonzero((words >= -4) & (words <= 64))
    for _ in range(rng.choice((1, 1, 2))):
        old = int(words[at := rng.choice(small)])
        words[words == old if rng.random() < 0.15 else at] = integer(rng, old, 32)
    return words.tobytes() + content[words.nbytes :]


def edit_protobuf(rng, model):
    """Picks a kind of field first, so that the many names do not crowd out the few attributes."""
    if rng.random() < 0.7:
        _forget_result_types(model)
        if rng.random() < 0.35:
            return _resize_inputs(rng, model).SerializeToString()
    for _ in range(rng.choice((1, 1, 2))):
        owners = {}
        for message, field in _fields(model):
            owners.setdefault(field, []).append(message)
        (field,) = rng.choices(list(owners), [_SHARES.get(field.name, 1) for field in owners])
        others = [value for message in owners[field] for value in _values(message, field)]
        _edit_field(rng, rng.choice(owners[field]), field, others)
    return model.SerializeToString()


_SHARES = {
    **dict.fromkeys(("doc_string", "graph", "metadata_props", "producer_name", "ir_version"), 0),
    **dict.fromkeys(("dim_value", "dims", "f", "i", "input", "ints", "op_type", "raw_data"), 5),
}


def _forget_result_types(model):
    """They would turn away every mutant that changes a shape."""
    if isinstance(model, onnx.ModelProto):
        for info in (*model.graph.value_info, *model.graph.output):
            info.ClearField("type")
        return
    for node in (node for graph in (model.graph, *model.functions) for node in graph.node):
        for attribute in [each for each in node.attribute if each.name == "shape"]:
            node.attribute.remove(attribute)


def _resize_inputs(rng, model):
    """Changes one size wherever the inputs have it, so that they still fit each other."""
    fields = [pair for info in model.graph.input for pair in _fields(info)]
    sizes = [(message, field) for message, field in fields if field.name in ("dim_value", "dims")]
    old = rng.choice([size for pair in sizes for size in _values(*pair)] or [0])
    new = rng.choice([0, 1, -1, old + 1, *(rng.choice(EXTREMES[:-1]) for _ in range(3))])
    for message, field in sizes:
        if field.name == "dims":
            message.dims[:] = [new if size == old else size for size in message.dims]
        elif message.dim_value == old:
            message.dim_value = new
    return model


def _fields(message):
    for field, _ in message.ListFields():
        yield message, field
        if field.message_type and field.name != "metadata_props":
            for inner in _values(message, field):
                yield from _fields(inner)


def _values(message, field):
    value = getattr(message, field.name)
    return [value] if isinstance(value, Message | str | bytes | int | float) else value


def _edit_field(rng, message, field, others):
    values = _values(message, field)
    is_repeated, at = not isinstance(values, list), rng.randrange(len(values))
    if is_repeated and rng.random() < 0.3:
        del values[at]
    elif is_repeated and (field.message_type or rng.random() < 0.2):
        values.insert(at, rng.choice(others))
    elif field.message_type or rng.random() < 0.1:
        message.ClearField(field.name)
    elif is_repeated:
        values[at] = _scalar(rng, field, values[at], others)
    else:
        setattr(message, field.name, _scalar(rng, field, values[at], others))


def _scalar(rng, field, old, others):
    if field.enum_type:
        return rng.choice(field.enum_type.values).number
    match old:
        case bool():
            return not old
        case int() if field.type == FieldDescriptor.TYPE_UINT64:
            return abs(integer(rng, old))
        case int():
            return integer(rng, old, 32 if field.type == FieldDescriptor.TYPE_INT32 else 64)
        case float():
            return rng.choice(FLOATS)
        case str() if old.isdigit():
            return str(integer(rng, int(old)))
        case str():
            return rng.choice(others if rng.random() < 0.8 else NAMES)
        case _ if field.name == "raw_data" and len(old) >= 4:
            return _edit_element(rng, old)
        case _:
            return rng.choice(others)


def _edit_element(rng, raw):
    code = rng.choice("qqif" if len(raw) % 8 == 0 else "if")
    data, size = bytearray(raw), struct.calcsize(code)
    at = rng.randrange(len(raw) // size) * size
    (old,) = struct.unpack_from(code, raw, at)
    new = rng.choice(FLOATS) if code == "f" else integer(rng, old, 8 * size)
    struct.pack_into(code, data, at, new)
    return bytes(data)


_TOKENS = re.compile(
    r"""(?P<string>"[^"\n]*") | (?P<value>%[\w.]+) | (?P<type>tensor<[^>]*>)
    | (?P<op>[a-z]+\.[a-z_]\w+) | (?P<float>-?\d+\.\d+(e[-+]?\d+)?) | (?P<integer>-?\d+)
    | (?P<word>[a-z_]\w*) | (?P<sign>\S)""",
    re.VERBOSE,
)
_ELEMENT_TYPES = ["i1", "i8", "ui8", "i32", "i64", "ui64", "bf16", "f16", "f32", "f64", "index"]


def edit_text(rng, content):
    """Replaces a token, in one place or in all. Result types may go, to be inferred instead."""
    text = content.decode()
    if rng.random() < 0.5:
        text = re.sub(r"(?m)^(\s*%.* = ms\.(?!constant)\w+ %[^:\n]*) : .*[^{\n]$", r"\1", text)
    tokens = {}
    for token in _TOKENS.finditer(text):
        tokens.setdefault(token.lastgroup, []).append(token)
    kind = rng.choice([*tokens, "line", *(k for k in ("integer", "type") * 2 if k in tokens)])
    if kind == "line":
        lines = text.split("\n")
        line = lines.pop(rng.randrange(len(lines)))
        for _ in range(rng.randrange(3)):
            lines.insert(rng.randint(0, len(lines)), line)
        return "\n".join(lines).encode()
    old = rng.choice(tokens[kind])
    new = _token(rng, kind, old[0], rng.choice(tokens[kind])[0])
    if kind == "type" and rng.random() < 0.7:
        return text.replace(old[0], new).encode()
    if kind == "integer" and rng.random() < 0.5:
        return re.sub(rf"(?<=[<x[ ]){old[0]}(?=[x,\]>])", new, text).encode()
    return (text[: old.start()] + new + text[old.end() :]).encode()


def _token(rng, kind, old, other):
    match kind:
        case "integer":
            return str(integer(rng, int(old), 66))
        case "float":
            return f"{rng.choice(FLOATS):e}"
        case "word" if old in _ELEMENT_TYPES:
            return rng.choice(_ELEMENT_TYPES)
        case "string":
            return rng.choice([other, json.dumps(rng.choice(NAMES), ensure_ascii=False)])
        case "type":
            *sizes, element = old[len("tensor<") : -1].split("x")
            at, size = rng.randint(0, len(sizes)), str(abs(integer(rng, 2, 66)))
            if rng.random() < 0.25:
                element = rng.choice(_ELEMENT_TYPES)
            else:
                sizes[at : at + 1] = rng.choice([[], [size], [size], ["?"], [size] * 2, ["1"] * 40])
            return f"tensor<{'x'.join([*sizes, element])}>"
        case "sign":
            return rng.choice(["", other, old * 2, old * 2000])
        case _:
            return other


def edit_safetensors(rng, content):
    start = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:start])
    entry = rng.choice(list(header.values()))
    key = rng.choice(list(entry))
    junk = rng.choice([None, "F16", 1.5, [], {}, [[0]], ["0", "4"], [0.0, 4.0], [None]])
    if isinstance(items := entry[key], list) and items and rng.random() < 0.6:
        at = rng.randrange(len(items))
        items[at] = rng.choice([integer(rng, items[at]), float(items[at])])
    else:
        entry[key] = junk
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + content[start:]


def edit_npz(rng, content):
    """Edits one array or its header, and gives the archive the checksums that it needs."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    if not members:
        return content
    name = rng.choice(list(members))
    array, file = np.load(io.BytesIO(members[name])), io.BytesIO()
    match rng.randrange(4):
        case 0:
            file.write(edit_bytes(rng, members[name][:128]) + members[name][128:])
        case 1:
            header = np.lib.format.header_data_from_array_1_0(array)
            header["shape"] = tuple(rng.choice([n, integer(rng, n)]) for n in array.shape)
            np.lib.format.write_array_header_1_0(file, header)
            file.write(array.tobytes())
        case 2:
            dtype = rng.choice(["?", "u1", ">i4", "u8", "f2", ">f8", "c8", "U3", "O", "i4,i4"])
            with np.errstate(all="ignore"):
                np.save(file, np.asfortranarray(array.astype(dtype)))
        case _:
            file.write(members[name][:128] + _edit_element(rng, members[name][128:].ljust(4)))
    members[name] = file.getvalue()
    result = io.BytesIO()
    with zipfile.ZipFile(result, "w") as archive:
        for name, member in members.items():
            archive.writestr(zipfile.ZipInfo(name), member, rng.choice((0, zipfile.ZIP_DEFLATED)))
    return result.getvalue()


STRUCTURED = {
    "mindir": lambda rng, content: edit_protobuf(rng, model_class().FromString(content)),
    "mlir": edit_text,
    "ms": edit_words,
    "npz": edit_npz,
    "onnx": lambda rng, content: edit_protobuf(rng, onnx.ModelProto.FromString(content)),
    "safetensors": edit_safetensors,
}
