"""What the three tools share: arguments, and how they end."""

import argparse
import os
import re
import sys
import warnings
from collections.abc import Callable, Sequence
from importlib.metadata import version
from io import TextIOWrapper
from typing import Any, TextIO

from .. import support
from ..support.image_input import ImageInput, parse_image_input
from ..support.progress import shown_on

_CLOSED_PIPE, _INTERRUPTED = 141, 130
"""What a shell reports for SIGPIPE and for SIGINT."""


def exit_status(tool: str, action: Callable[[], None]) -> int:
    """Runs `action`, and turns a user's mistake into one message on standard error."""

    def show_warning(message: object, *_: object) -> None:
        print(f"{tool}: warning: {message}", file=sys.stderr)

    try:
        _use_utf8(sys.stdout)
        with shown_on(sys.stderr), warnings.catch_warnings():
            warnings.showwarning = show_warning
            action()
        sys.stdout.flush()
    except BrokenPipeError:
        _discard_stdout()
        return _CLOSED_PIPE
    except KeyboardInterrupt:
        return _INTERRUPTED
    except support.DiagnosticException as error:
        message = str(error)
    except MemoryError as error:
        message = f"out of memory: {error}".removesuffix(": ")
    except OSError as error:
        message = f"{error.filename or 'standard output'}: {error.strerror or error}"
        if error.filename is None:
            _discard_stdout()
    else:
        return 0
    print(f"{tool}: error: {message}", file=sys.stderr)
    return 1


def _use_utf8(stream: TextIO) -> None:
    """IR and dot are UTF-8, whatever the locale."""
    if isinstance(stream, TextIOWrapper):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def _discard_stdout() -> None:
    """Python flushes standard output as it exits, and would complain again."""
    if sys.stdout is sys.__stdout__:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def version_text() -> str:
    return f"ms-opt {version('ms-opt')}, on xDSL {version('xdsl')}"


def add_input_shape_argument(parser: argparse.ArgumentParser, *, ranges: bool = False) -> None:
    parser.set_defaults(dims={}, ranges={} if ranges else None)
    parser.add_argument(
        "--dim",
        action=_AddDim,
        metavar="NAME=N",
        help=f"fix a dynamic size by its name{', or let it vary: NAME=LEAST:MOST' * ranges}; "
        "may be repeated",
    )
    parser.add_argument(
        "--input-shape",
        dest="input_shapes",
        action=_AddInputShape,
        default={},
        metavar="NAME=1x3x224x224",
        help="fix the shape of an input, by its name or as input0, input1...; may be repeated",
    )


def add_image_input_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--image-input",
        action=_SetImageInput,
        metavar="OPTIONS",
        help="take an image in another form, and use (image * scale - mean) / std; any of "
        "'format=nhwc dtype=uint8 scale=1/255 mean=R,G,B std=R,G,B inputs=NAME'",
    )


class _SetImageInput(argparse.Action):
    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: str | Sequence[Any] | None,
        option_string: str | None = None,
    ) -> None:
        if isinstance(getattr(namespace, self.dest), ImageInput):
            raise argparse.ArgumentError(self, "it is given twice; put all options in one")
        try:
            setattr(namespace, self.dest, parse_image_input(str(values)))
        except support.MsOptError as error:
            raise argparse.ArgumentError(self, str(error)) from None


class _AddInputShape(argparse.Action):
    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: str | Sequence[Any] | None,
        option_string: str | None = None,
    ) -> None:
        if not (match := re.fullmatch(r"(.+)=(\d{1,18}(x\d{1,18})*)?", str(values))):
            raise argparse.ArgumentError(self, f"expected NAME=1x3x224x224, got '{values}'")
        name, shapes = match[1], getattr(namespace, self.dest)
        if name in shapes:
            raise argparse.ArgumentError(self, f"the shape of '{name}' is given twice")
        shape = tuple(map(int, match[2].split("x"))) if match[2] else ()
        setattr(namespace, self.dest, {**shapes, name: shape})


class _AddDim(argparse.Action):
    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: str | Sequence[Any] | None,
        option_string: str | None = None,
    ) -> None:
        match = re.fullmatch(r"(.+)=(\d{1,18})(?::(\d{1,18}))?", str(values))
        if not match or (match[3] and namespace.ranges is None):
            forms = "NAME=N" if namespace.ranges is None else "NAME=N or NAME=LEAST:MOST"
            raise argparse.ArgumentError(self, f"expected {forms}, got '{values}'")
        if (name := match[1]) in (*namespace.dims, *(namespace.ranges or ())):
            raise argparse.ArgumentError(self, f"the size '{name}' is given twice")
        if match[3]:
            namespace.ranges = {**namespace.ranges, name: (int(match[2]), int(match[3]))}
        else:
            namespace.dims = {**namespace.dims, name: int(match[2])}
