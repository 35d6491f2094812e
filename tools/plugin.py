"""Makes our dialects, passes and importers visible to stock `xdsl-opt`.

Every start of that tool imports this, so it imports none of them until they are asked for.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.universe import Universe
from xdsl.utils.frontend import Frontend

from .. import lowering, transforms
from ..dialects import get_all_dialects
from ..support.contents import MODEL_EXTENSIONS


def _importer(extension: str) -> type[Frontend]:
    @dataclass(frozen=True)
    class Importer(Frontend):
        name = extension

        def parse(self, ctx: Context, input: IO[bytes], input_name: str) -> ModuleOp:
            """Goes by the name, as the weights stay in the file."""
            from ..importers import import_model

            return import_model(Path(input_name))

    return Importer


def _frontends() -> dict[str, Callable[[], type[Frontend]]]:
    names = (extension.removeprefix(".") for extension in MODEL_EXTENSIONS)
    return {name: partial(_importer, name) for name in names}


UNIVERSE = Universe(
    all_dialects=get_all_dialects(),
    all_passes=transforms.get_all_passes() | lowering.get_all_passes(),
    all_frontends=_frontends(),
)
