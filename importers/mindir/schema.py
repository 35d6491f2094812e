"""The part of MindIR's protobuf schema that an importer reads, described at run time."""

from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto

_SCALARS = {
    "bool": _Field.TYPE_BOOL,
    "bytes": _Field.TYPE_BYTES,
    "double": _Field.TYPE_DOUBLE,
    "float": _Field.TYPE_FLOAT,
    "int32": _Field.TYPE_INT32,
    "int64": _Field.TYPE_INT64,
    "string": _Field.TYPE_STRING,
}

#: Each message's fields: number, name and type. A `*` marks a repeated field.
_MESSAGES = {
    "Model": """1 ir_version string, 7 graph Graph, 8 functions Graph*, 10 little_endian bool,
        12 primitives Primitive*""",
    "Graph": """1 node Node*, 2 name string, 3 parameter Tensor*, 5 input ValueInfo*,
        6 output ValueInfo*""",
    "Node": """1 input string*, 2 output string*, 3 name string, 4 op_type string,
        5 attribute Attribute*, 7 domain string""",
    "Primitive": "1 name string, 2 op_type string, 3 attribute Attribute*",
    "ValueInfo": "1 name string, 2 tensor Tensor*",
    "Tensor": """1 dims int64*, 2 data_type int32, 7 name string, 9 raw_data bytes,
        12 external_data ExternalData, 16 compression_type int32,
        17 quant_params bytes*""",
    "ExternalData": "1 location string, 2 offset int64, 3 length int64",
    "Attribute": """1 name string, 2 f float, 3 i int64, 4 d double, 5 s bytes, 8 floats float*,
        9 doubles double*, 10 ints int64*, 11 strings bytes*, 12 tensors Tensor*,
        16 type int32, 17 values Attribute*""",
}


@cache
def model_class() -> Any:
    """The message class of a whole `.mindir` file."""
    file = descriptor_pb2.FileDescriptorProto(name="mindir.proto", package="mindir")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, field_name, kind in map(str.split, fields.split(",")):
            field = message.field.add(name=field_name, number=int(number))
            field.label = _Field.LABEL_REPEATED if kind.endswith("*") else _Field.LABEL_OPTIONAL
            kind = kind.rstrip("*")
            if kind in _SCALARS:
                field.type = _SCALARS[kind]
            else:
                field.type, field.type_name = _Field.TYPE_MESSAGE, f".mindir.{kind}"
    return message_factory.GetMessages([file], descriptor_pool.DescriptorPool())["mindir.Model"]
