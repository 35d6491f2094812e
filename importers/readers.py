"""The reader of each format. It has the functions `read_model` and `declared_inputs`."""

from collections.abc import Generator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType

from ..dialects.diagnostics import MsOptError
from ..support.contents import MODEL_EXTENSIONS
from ..support.places import place
from .common.files import ModelFiles
from .common.graph import Input

# Each is loaded on first use, because the libraries behind them are slow to load.
READERS = dict[str, str](zip(MODEL_EXTENSIONS, (".mindir", ".lite", ".onnx"), strict=True))


@contextmanager
def reading(path: Path) -> Generator[ModuleType]:
    """The reader for `path`, whose errors will name it."""
    with place(str(path)):
        if (reader := READERS.get(path.suffix.lower())) is None:
            raise MsOptError(f"a model's file name must end in one of {', '.join(READERS)}")
        try:
            yield import_module(reader, __package__)
        except RecursionError:
            raise MsOptError("the model's functions call each other too deeply") from None


def declared_inputs(path: Path) -> list[Input]:
    """For a model that cannot be imported without the shapes of its inputs."""
    with reading(path) as reader:
        return reader.declared_inputs(ModelFiles(path))
