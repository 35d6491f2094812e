"""Writing files so that a failure is one message, and loses nothing."""

import os
import shutil
from collections.abc import Generator, Iterable
from contextlib import contextmanager, nullcontext, suppress
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from .. import support
from .signals import unwinding_on_termination


def spare_weights(model: str | Path, files: Iterable[Path], *outputs: Path) -> None:
    """Refuses to write `outputs` if `model` would then miss one of its `files`."""
    for file, output in product(files, outputs):
        with suppress(OSError):
            if output.samefile(file):
                raise support.MsOptError(f"cannot write {output}: it holds the weights of {model}")


def is_stream(path: Path) -> bool:
    """Whether this is a pipe or a device, which must be written to and not replaced."""
    return os.path.exists(path) and (path.is_fifo() or path.is_char_device())


@contextmanager
def staged_file(path: Path) -> Generator[Path]:
    """Where to write `path`. It, and any file written beside it, arrives whole or not at all."""
    target = Path(os.path.realpath(path))
    if os.path.isdir(target):
        raise support.MsOptError(f"cannot write {path}: it is a folder")
    with _writing(path), _staged(target.parent) as stage:
        yield stage / target.name


@contextmanager
def output_file(path: Path) -> Generator[Path]:
    """Where to write `path`: a stream itself, or else a staged file."""
    with _writing(path), nullcontext(path) if is_stream(path) else staged_file(path) as target:
        yield target


@contextmanager
def staged_folder(folder: Path) -> Generator[Path]:
    """Where to write files for `folder`, which is made if need be. All arrive, or none."""
    missing = [path for path in (folder, *folder.parents) if not os.path.lexists(path)]
    with _writing(folder):
        try:
            if missing:
                folder.mkdir(parents=True, exist_ok=True)
            with _staged(folder) as stage:
                yield stage
        except BaseException:
            for path in missing:
                with suppress(OSError):  # Another process may have written to it since.
                    path.rmdir()
            raise


@contextmanager
def _writing(path: Path) -> Generator[None]:
    try:
        with unwinding_on_termination():
            yield
    except BrokenPipeError:
        raise  # The reader has all that it wants.
    except OSError as error:
        raise support.MsOptError(f"cannot write {path}: {error.strerror or error}") from None


@contextmanager
def _staged(folder: Path) -> Generator[Path]:
    with TemporaryDirectory(prefix=".ms-opt-", dir=folder) as scratch:
        new, old = Path(scratch, "new"), Path(scratch, "old")
        new.mkdir()
        old.mkdir()
        yield new
        _commit(new, folder, old)


def _commit(new: Path, folder: Path, old: Path) -> None:
    """Moves the files of `new` into `folder`. Those they replace wait in `old`, to be put back."""
    names = sorted(os.listdir(new))
    for name in names:
        if (target := folder / name).exists():
            if not target.is_file() or not os.access(target, os.W_OK):
                cause = "it is read-only" if target.is_file() else "it is not a file"
                raise support.MsOptError(f"cannot write {target}: {cause}")
            shutil.copymode(target, new / name)
            try:
                os.link(target, old / name)
            except OSError:
                shutil.copy2(target, old / name)
    try:
        for name in names:
            os.replace(new / name, folder / name)
    except BaseException:
        for name in names:
            if (new / name).exists():
                break
            if (old / name).exists():
                os.replace(old / name, folder / name)
            else:
                (folder / name).unlink()
        raise
