"""`ms-opt`: `xdsl-opt`, with importers, weights files and errors of one line."""

import argparse
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass, PassPipeline
from xdsl.utils.arg_spec import parse_spec
from xdsl.utils.exceptions import ArgSpecParseError, DiagnosticException, ShrinkException
from xdsl.xdsl_opt_main import xDSLOptMain

from .. import importers
from ..dialects import ms
from ..dialects.diagnostics import MsOptError, verify_module
from ..exporters.text.saving import check_text_name, save_modules, weights_path
from ..importers.common.files import files_read
from ..importers.text.reading import MalformedText, decode, module_text, parse
from ..runtime.loading import import_shaped, is_text, require_weights, set_input_shapes
from ..runtime.pipeline import REFUSALS, apply_pass, cause_of, verify_after
from ..support.files import read_bytes, usable
from ..support.outputs import is_stream, output_file, spare_weights
from ..support.places import place
from ..support.progress import stage
from ..transforms.convert_image_input import ConvertImageInputPass
from ..transforms.rewrite.driver import MsPass
from .check.checker import PassChecker
from .cli import add_image_input_argument, add_input_shape_argument, exit_status, version_text
from .dot import DotTarget
from .expected_errors import Expected, expected_errors, surprises
from .exporting import add_export_arguments, data_path, exporter_for, quantizing_passes
from .ir_dumps import IrDumps
from .passes import STANDARD, requested_passes, spec_problem
from .stats import count_ops, report

_SEPARATOR = "// -----"


def main(argv: Sequence[str] | None = None) -> int:
    def run() -> None:
        try:
            MsOptMain("Applies passes to a model, and prints or saves its IR.", argv).run()
        except ArgSpecParseError as error:
            raise MsOptError(f"cannot read --target or --frontend: {spec_problem(error)}") from None

    return exit_status("ms-opt", run)


class _Chunk(NamedTuple):
    """One module of the input."""

    read: Callable[[], ModuleOp]
    expected: Sequence[Expected] = ()


class MsOptMain(xDSLOptMain):
    version_format = version_text()

    def register_all_arguments(self, arg_parser: argparse.ArgumentParser) -> None:
        super().register_all_arguments(arg_parser)
        arg_parser.prog = "ms-opt"
        arg_parser.usage = (
            "ms-opt [--pass NAME]... [-O] [--explain] [--check-each] [INPUT] [-o OUT] ..."
        )
        add_input_shape_argument(arg_parser)
        add_image_input_argument(arg_parser)
        add_export_arguments(arg_parser)
        group = arg_parser.add_argument_group(
            "passes", "They run in the order given.", conflict_handler="resolve"
        )
        group.add_argument(
            "-p",
            "--pass",
            "--passes",
            dest="requests",
            action="append",
            default=[],
            metavar="NAME",
            help=f"a pass, or several with commas between: {', '.join(self.available_passes)}",
        )
        group.add_argument(
            "-O", dest="requests", action="append_const", const=STANDARD, help="the standard passes"
        )
        group.add_argument(
            "--explain",
            action="store_true",
            help="say on standard error what did not fuse or which transposes stay, and why",
        )
        group.add_argument(
            "--check-each",
            action="store_true",
            help="run the model after each pass, and name the first that changes its results",
        )
        group.add_argument(
            "--inputs",
            type=Path,
            action="append",
            metavar="IN.npz",
            help="the arrays for --check-each; default: seeded random ones",
        )
        group.add_argument(
            "--stats",
            action="store_true",
            help="print on standard error each pass's time, and the ops it removed and added",
        )

        for when, which in (("all", "each pass"), ("change", "each pass that changes it")):
            group.add_argument(
                f"--print-ir-after-{when}",
                action="store_true",
                help=f"print on standard error the IR after {which}",
            )
        group.add_argument(
            "--print-ir-dir", type=Path, metavar="DIR", help="write that IR to DIR/NN-PASS.mlir"
        )

    def register_all_targets(self) -> None:
        super().register_all_targets()
        # Not in the plugin: were another plugin to take so plain a name, xdsl-opt would not start.
        self.available_targets[DotTarget.name] = lambda: DotTarget

    def setup_pipeline(self) -> None:
        if self.args.inputs and not self.args.check_each:
            raise MsOptError("--inputs is for --check-each; to run a model, use ms-run")
        changes, folder = self.args.print_ir_after_change, self.args.print_ir_dir
        wants_dumps = self.args.print_ir_after_all or changes or folder
        self._dumps = IrDumps(changes, folder) if wants_dumps else None
        passes = requested_passes(self.args.requests, self.available_passes)
        self.pipeline = PassPipeline((*passes, *quantizing_passes(self._output_path, self.args)))

    def get_input_name(self) -> str:
        return "<stdin>" if self._input_path is None else self.args.input_file

    @property
    def _input_path(self) -> Path | None:
        return None if self.args.input_file in (None, "-") else Path(self.args.input_file)

    @property
    def _output_path(self) -> Path | None:
        name = self.args.output_file
        return None if name in (None, "-", "/dev/stdout") else Path(name)

    @property
    def _saves_weights(self) -> bool:
        is_file = (path := self._output_path) is not None and not is_stream(path)
        return is_file and parse_spec(self.args.target).name == "mlir"

    def run(self) -> None:
        try:
            self._process()
        except ShrinkException:
            print("Success, can shrink")
            return
        if self.args.shrink:
            print("Failure, can't shrink")
            sys.exit(1)

    def _process(self) -> None:
        output = self._output_path
        self._export = exporter_for(output, self.args)
        if output is not None and self._export is None:
            check_text_name(output)
        finished: list[ModuleOp] = []
        chunks, problems = list(self._chunks()), list[str]()
        checks_errors = self.args.verify_diagnostics and any(each.expected for each in chunks)
        for index, (read, expected) in enumerate(chunks):
            if output is None and index:
                print(_SEPARATOR)
            failure = None
            try:
                module = self._transformed(read)
                if output is None:
                    with place(self.get_input_name()):
                        print(self._render([module]), end="", flush=True)
                else:
                    finished.append(module)
            except DiagnosticException as error:
                failure, flag = error, "parsing" if isinstance(error, MalformedText) else "verify"
                if not checks_errors:
                    if not getattr(self.args, f"{flag}_diagnostics"):
                        raise
                    print(error)
            problems += surprises(expected, failure, self.get_input_name()) if checks_errors else []
        if problems:
            raise MsOptError(*problems)
        if output is not None and finished:
            with stage(f"writing {output}"):
                self._write(finished, output)

    def _transformed(self, read: Callable[[], ModuleOp]) -> ModuleOp:
        with place(self.get_input_name()):
            with stage(f"reading {self.get_input_name()}"), files_read() as files:
                module = read()
                if self._saves_weights:
                    require_weights(module)
            self._spare([*files.values(), *ms.weights_files(module)])
            if (images := self.args.image_input) is not None:
                ConvertImageInputPass(*images).apply(self.ctx, module)
            self.apply_passes(module)
        return module

    def _chunks(self) -> Iterator[_Chunk]:
        path, frontend = self._input_path, self._frontend()
        if f".{frontend}" in importers.EXTENSIONS:
            if path is None:
                raise MsOptError(f"a .{frontend} model must be a file, not standard input")
            sizes = self.args.input_shapes, self.args.dims
            yield _Chunk(lambda: self._verified(import_shaped(path, *sizes)))
            return
        content = read_bytes(path) if path else usable(sys.stdin.buffer.read(), "<stdin>")
        if frontend != "mlir":
            parsed = partial(self.parse_chunk, BytesIO(content), frontend)
            yield _Chunk(lambda: self._verified(parsed() or ModuleOp([])))
            return
        text, lines = decode(content, self.get_input_name()), 0
        for chunk in text.split(_SEPARATOR) if self.args.split_input_file else [text]:
            in_place = "\n" * lines + chunk
            yield _Chunk(partial(self._parse, in_place), expected_errors(in_place))
            lines += chunk.count("\n")

    def _frontend(self) -> str:
        if self.args.frontend:
            return parse_spec(self.args.frontend).name
        if (path := self._input_path) is None or is_stream(path):
            return "mlir"
        extension = path.suffix.lower().removeprefix(".")
        return extension if extension in self.available_frontends or not is_text(path) else "mlir"

    def _parse(self, text: str) -> ModuleOp:
        implicit = not self.args.no_implicit_module
        module = parse(self.ctx, text, self.get_input_name(), implicit_module=implicit)
        set_input_shapes(self._verified(module), self.args.input_shapes, self.args.dims)
        return module

    def _verified(self, module: ModuleOp) -> ModuleOp:
        if not self.args.disable_verify:
            verify_module(module)
        return module

    def apply_passes(self, prog: ModuleOp) -> None:
        passes = self.pipeline.passes
        checker = PassChecker(prog, self.args.inputs) if self.args.check_each else None
        if self._dumps:
            self._dumps.start(prog)
        for count, step in enumerate(passes, 1):
            self._apply_measured(step, prog)
            if self._dumps:
                self._dumps.after(step.name, prog)
            if checker or not self.args.disable_verify:
                verify_after(step, prog)
            if checker:
                checker.check(step, prog)
            if self.args.print_between_passes and count < len(passes):
                print(f"IR after {step.name}:\n{module_text(prog)}\n\n\n")
        if self.args.explain:
            self._explain(prog)

    def _apply_measured(self, step: ModulePass, module: ModuleOp) -> None:
        before = count_ops(module) if self.args.stats else None
        start = time.perf_counter()
        with stage(f"pass {step.name}"):
            apply_pass(step, self.ctx, module)
        seconds = time.perf_counter() - start
        if self.args.time_passes:
            print(f"Pass {step.name} took {seconds} seconds")
        if before is not None:
            print(report(step.name, seconds, before, count_ops(module)), file=sys.stderr)

    def _explain(self, module: ModuleOp) -> None:
        ours = [step for step in self.pipeline.passes if isinstance(step, MsPass)]
        lines = dict.fromkeys(line for step in ours for line in step.explain(module))
        reason = "no pass reports a missed rewrite" if ours else "no pass of ms-opt ran; try -O"
        print("\n".join(lines) or f"nothing to explain: {reason}", file=sys.stderr)

    def _render(self, modules: Sequence[ModuleOp]) -> str:
        try:
            return f"{_SEPARATOR}\n".join(map(self.output_resulting_program, modules))
        except REFUSALS as error:
            raise MsOptError(f"cannot print as {self.args.target}: {cause_of(error)}") from None

    def _spare(self, files: Sequence[ms.WeightsFile]) -> None:
        """The input's weights may be replaced only with its text, or if that was not kept."""
        if (path := self._output_path) is None:
            return
        source, outputs = self._input_path, [path]
        is_kept = source and source.is_file() and os.path.realpath(source) != os.path.realpath(path)
        if is_kept and self._saves_weights:
            outputs.append(data_path(path) if self._export else weights_path(path))
        spare_weights(self.get_input_name(), [file.path for file in files], *outputs)

    def _write(self, modules: Sequence[ModuleOp], path: Path) -> None:
        if self._export is not None:
            with place(self.get_input_name()):
                self._export(modules[0], path)
        elif self._saves_weights:
            save_modules(modules, path, self._render)
        else:
            with output_file(path) as target:
                target.write_text(self._render(modules), encoding="utf-8")
