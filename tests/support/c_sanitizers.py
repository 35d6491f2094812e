"""Runs generated C under clang's sanitizers, with bounds on every buffer."""

import os
import subprocess
import tempfile
from collections import Counter
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from xdsl.dialects.builtin import IntegerAttr, i64

from ms_opt.dialects import kernel
from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.dialects.ms.sizes.dims import substitute
from ms_opt.lowering import c
from ms_opt.lowering.c.library import whole_library
from ms_opt.lowering.c.program import print_program
from ms_opt.lowering.kernels import lower
from ms_opt.support.cache import cached
from tests.support.c_targets import NATIVE, need_sanitizers, run
from tests.support.paths import TESTS

MEMORY, RACES = "address,undefined,float-cast-overflow", "thread"

_MAIN, _MASKS = (TESTS / "support" / x for x in ("sanitized_main.c", "checked_masks.h"))
# Leak detection needs ptrace, which containers often forbid.
_OPTIONS = {"ASAN_OPTIONS": "detect_leaks=0", "TSAN_OPTIONS": "halt_on_error=1"}


class Finding(AssertionError):
    """A sanitizer's report."""


def _spaced(sizes):
    """Where buffers start if each has a gap of over its own size on both sides, and the end."""
    starts, end = [], 0
    for size in sizes:
        room = (size // 4096 + 1) * 4096
        starts.append(end + room)
        end += 3 * room
    return starts, end


def _bound(program, arrays, counts):
    """The values of the symbols, a function for the most that a size can be, and that of each slot.

    No branch may decide the size of an output. `counts` are the most of each size from data,
    or else that is 1.
    """
    if program.sizes is None:
        return [], int, []
    symbols = [arrays[index].shape[axis] for index, axis in program.sizes.call.sources.values()]
    given, flags = dict(zip(program.sizes.call.sources, symbols, strict=True)), program.sizes.flags
    counts = counts or [1] * len(program.sizes.counts)
    given |= dict(zip(program.sizes.counts, counts, strict=True))

    def largest(size):
        ways = (dict(zip(flags, way, strict=True)) for way in product((0, 1), repeat=len(flags)))
        return max(0, *(substitute(size, given | way) for way in ways))

    slots = Counter()
    for slot, size in program.sizes.claims:
        slots[slot] = max(slots[slot], largest(size))
    return [*symbols, *counts], largest, [slots[slot] for slot in range(len(slots))]


class SanitizedBackend:
    """Memory that nothing has written holds NaN. Weights and inputs must come back unchanged."""

    def __init__(self, sanitizers, threads, flags=()):
        need_sanitizers()
        self._sanitizers, self._threads = sanitizers, threads
        # Without optimisation no stray load is removed, and the library builds soonest.
        self._compiler = ["clang", NATIVE, *flags, "-O0", "-gline-tables-only", "-pthread"]
        self._compiler += [f"-fsanitize={sanitizers}", "-fno-sanitize-recover=all"]
        self._compiler += [f"-I{Path(c.__file__).parent / 'csrc'}"]
        source = _MASKS.read_text() + whole_library() + _MAIN.read_text()
        self._library = self._build(source, ".o", "-c")

    def _build(self, source, suffix, *arguments):
        def write(path):
            path.with_suffix(".c").write_text(source, encoding="utf-8")
            run(*self._compiler, path.with_suffix(".c"), *arguments, "-o", path)

        return cached([*self._compiler, source, *map(str, arguments)], suffix, write)

    def load(self, module, tampering=""):
        """`tampering` is C that each thread `t` runs first, and which may change its `frame`."""
        lower(module)
        allocs = [op for op in module.walk() if isinstance(op, kernel.AllocOp)]
        slotted = [op for op in allocs if op.slot is not None]
        allocs = [op for op in allocs if op.slot is None]
        sizes = [kernel.layout_of(op.result).bytes for op in allocs]
        if self._sanitizers == MEMORY:  # Races are sought in the real plan, which reuses memory.
            for slot, op in enumerate(slotted):
                op.slot = IntegerAttr(slot, i64)
            for op, start in zip(allocs, _spaced(sizes)[0], strict=True):
                op.at = IntegerAttr(start, i64)
        temporaries = [(op.offset, size) for op, size in zip(allocs, sizes, strict=True)]
        program = print_program(module)
        source = f'#include "runtime/kernels.h"\n#include "runtime/scalar.h"\n{program.source}'
        source += f"void tamper(ms_thread *t, ms_frame *frame) {{ {tampering} }}"
        built = self._build(source, ".out", self._library, "-lm")
        weights = [op.array() for op in program.weights]
        return partial(self._run, built, program, temporaries, weights)

    def _run(self, built, program, temporaries, weights, arrays, counts=()):
        symbols, largest, slots = _bound(program, arrays, counts)
        given, results = [x.tobytes() for x in (*weights, *arrays)], [x for _, x in program.outputs]
        sizes = [*map(len, given), *(largest(layout.bytes) for layout in results)]
        starts, end = _spaced([*sizes, program.arena_bytes, *slots])
        starts, (arena, *slot_starts) = starts[: len(sizes)], starts[len(sizes) :]
        # The caller's memory need not be aligned like the arena.
        spans = [(start + 8, size) for start, size in zip(starts, sizes, strict=True)]
        image = np.full(end, 0xFF, np.uint8)
        parts = [image[start : start + size] for start, size in spans]
        for part, content in zip(parts, given, strict=False):
            part[:] = np.frombuffer(content, np.uint8)
        spans += [(arena + start, size) for start, size in temporaries]
        spans += zip(slot_starts, slots, strict=True)
        numbers = " ".join(map(str, [*symbols, *(start - arena for start in slot_starts)]))

        with tempfile.TemporaryDirectory() as folder:
            image.tofile(path := Path(folder, "image"))
            head = built, self._threads, path, end, arena, len(weights), len(arrays), numbers
            command = [str(x) for x in (*head, *(x for span in spans for x in span))]
            done = subprocess.run(
                command, capture_output=True, text=True, env=os.environ | _OPTIONS, timeout=600
            )
            image[:] = np.fromfile(path, np.uint8)
        if done.returncode or done.stderr:
            raise Finding(f"status {done.returncode}\n{done.stderr}")
        if done.stdout:
            raise MsOptError(done.stdout)
        if any(part.tobytes() != content for part, content in zip(parts, given, strict=False)):
            raise Finding("a weight or an input was written to")
        outputs = zip(parts[len(given) :], results, strict=True)
        return [part.view(x.dtype).reshape(list(map(largest, x.shape))) for part, x in outputs]
