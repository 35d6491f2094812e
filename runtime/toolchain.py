"""Finding the C compiler, and building shared libraries with it."""

import _ctypes
import ctypes
import errno
import os
import platform
import shlex
import shutil
import subprocess
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from .. import support
from ..support.cache import UnwritableCache, cached, find
from ..support.os_errors import NO_DESCRIPTORS, explained

_ADVICE = "install one or name it in $CC, or run without one by --backend numpy"
_RAN_OUT = os.strerror(errno.EMFILE)
_FLOAT_FLAGS = "-ffp-contract=off", "-fno-trapping-math", "-DMS_HAS_FLOAT_FLAGS"
"""`csrc/runtime/base.h` explains them."""


@dataclass(frozen=True)
class Compiler:
    """Nothing is run, or even looked for, until something has to be built."""

    chosen: str = field(default_factory=lambda: os.environ.get("CC", ""))
    """$CC, which may hold flags that override ours."""
    features: tuple[str, ...] = ()
    """The instruction sets to use beyond those of the compiler's default target."""

    def using(self, features: Sequence[str]) -> "Compiler":
        return replace(self, features=tuple(features))

    @property
    def key(self) -> list[str]:
        """What tells whether built code is the one that was asked for, and can run here."""
        return [self.chosen, *self.features, platform.machine(), *platform.libc_ver()]

    def command(self) -> list[str]:
        """The program and its flags."""
        try:
            words = shlex.split(self.chosen)
        except ValueError as error:
            raise support.MsOptError(f"cannot understand $CC: {error}") from None
        names = words[:1] or ["cc", "gcc", "clang"]
        if (program := next(filter(None, map(shutil.which, names)), None)) is None:
            tried = ", ".join(names)
            raise support.MsOptError(f"no C compiler was found (tried {tried}); {_ADVICE}")
        # A launcher such as ccache is followed by the compiler, and only then by flags.
        count = next((i for i, word in enumerate(words) if word.startswith("-")), len(words))
        ours = ["-O2", "-pthread", "-fPIC", *(f"-m{feature}" for feature in self.features)]
        return [program, *words[1:count], *ours, *words[count:]]

    def find(self, name: str) -> Path | None:
        """The library that was built under this name, if the cache has it."""
        return find([*self.key, name], ".so")

    def build(
        self,
        name: str,
        sources: Callable[[], Sequence[str]],
        objects: Callable[[], Sequence[Path]] = tuple,
    ) -> Path:
        """The same, built if need be. `name` must change whenever the sources or the objects do.

        The objects are asked for once the sources are compiled.
        """

        def write(path: Path) -> None:
            texts = sources()
            pieces = [path.with_name(f"{number}.o") for number in range(len(texts))]
            with ThreadPoolExecutor() as pool:
                list(pool.map(self._compile, texts, pieces))
            inputs = map(str, (*pieces, *objects()))
            _run([*self.command(), *_FLOAT_FLAGS, *inputs, "-shared", "-o", str(path), "-lm"])

        return self._cached(name, ".so", write)

    def objects(self, sources: Sequence[str]) -> list[Path]:
        """Compiles them side by side, into objects that the cache keeps for several libraries."""

        def object_of(source: str) -> Path:
            return self._cached(source, ".o", partial(self._compile, source))

        with ThreadPoolExecutor() as pool:
            return list(pool.map(object_of, sources))

    def _compile(self, source: str, made: Path) -> None:
        (text := made.with_suffix(".c")).write_text(source, encoding="utf-8")
        _run([*self.command(), *_FLOAT_FLAGS, "-c", str(text), "-o", str(made)])

    def _cached(self, name: str, suffix: str, write: Callable[[Path], None]) -> Path:
        try:
            return cached([*self.key, name], suffix, write)
        except UnwritableCache as error:
            raise support.MsOptError(str(error)) from None


def _run(command: list[str]) -> None:
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    except OSError as error:
        message = f"cannot run the C compiler {command[0]}: {explained(error, _ADVICE)}"
        raise support.MsOptError(message) from None
    if done.returncode:
        advice = "name another in $CC, or run without one by --backend numpy"
        raise support.MsOptError(
            f"the C compiler {command[0]} failed with status {done.returncode}; "
            f"{NO_DESCRIPTORS if _RAN_OUT in done.stderr else advice}",
            "\n".join(done.stderr.splitlines()[:20]),
        )


def load_library(path: Path) -> ctypes.CDLL:
    """It is unloaded with the last of its functions, which ctypes would never do."""
    try:
        library = ctypes.CDLL(str(path))
    except OSError as error:
        advice = _advice_for_loading(path, str(error))
        raise support.MsOptError(f"cannot load built code: {error}; {advice}") from None
    weakref.finalize(library, _ctypes.dlclose, library._handle).atexit = False
    return library


def _advice_for_loading(path: Path, error: str) -> str:
    """`dlopen` gives its cause only as text."""
    if _RAN_OUT in error:
        return NO_DESCRIPTORS
    if path.exists() and os.statvfs(path).f_flag & getattr(os, "ST_NOEXEC", 0):
        return "the cache is on a noexec mount, so set MS_OPT_CACHE_DIR to a folder elsewhere"
    return f"delete {path} to rebuild it"
