"""`--print-ir-after-all` and `--print-ir-after-change`."""

import sys
from dataclasses import dataclass
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from ..importers.text.reading import module_text
from ..support.outputs import output_file


@dataclass
class IrDumps:
    """Prints on standard error, or else writes `NN-PASS.mlir` in `folder`."""

    only_changes: bool
    folder: Path | None
    _passes: int = 0
    _text: str = ""

    def start(self, module: ModuleOp) -> None:
        self._text = module_text(module)

    def after(self, name: str, module: ModuleOp) -> None:
        before, self._text = self._text, module_text(module)
        self._passes += 1
        if self.only_changes and self._text == before:
            return
        if self.folder is None:
            print(f"// IR after {name}\n{self._text}", file=sys.stderr)
            return
        self.folder.mkdir(parents=True, exist_ok=True)
        with output_file(self.folder / f"{self._passes:02}-{name}.mlir") as target:
            target.write_text(self._text, encoding="utf-8")
