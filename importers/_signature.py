"""The inputs that a model's file declares, for models that cannot be imported without shapes."""

# pyright: reportPrivateUsage=false

from pathlib import Path

from ._errors import place
from ._files import ModelFiles
from ._graph import Input
from ._protobuf import parse_skeleton


def declared_inputs(path: Path) -> list[Input]:
    with place(str(path)):
        files = ModelFiles(path)
        content = files.model
        if path.suffix.lower() == ".ms":
            from ._lite._file import LiteFile

            return LiteFile(files).declared_inputs()
        if path.suffix.lower() == ".onnx":
            import onnx

            from ._onnx import _model

            return _model._inputs(parse_skeleton(onnx.ModelProto(), content, "ONNX").graph)
        from ._mindir import _model

        return _model._inputs(parse_skeleton(_model.model_class()(), content, "MindIR").graph)
