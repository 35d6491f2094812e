"""Takes a model through import, the standard passes and NumPy, in a process with limits."""

import faulthandler
import multiprocessing
import os
import resource
import signal
import sys
import traceback
import warnings
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from xdsl.dialects import scf

from ms_opt.dialects import ms
from ms_opt.dialects.diagnostics import MsOptError, MsOptWarning
from ms_opt.importers.text.reading import module_text
from ms_opt.runtime import compile_model
from ms_opt.runtime.pipeline import apply_passes
from ms_opt.runtime.random_inputs import random_inputs
from ms_opt.runtime.source import open_source
from ms_opt.tools.array_files import read_inputs
from ms_opt.transforms import standard_pipeline
from ms_opt.transforms.decompose import DecomposePass

MEMORY_BYTES = 1 << 30
"""Beyond what the worker has when it starts."""
CPU_SECONDS = 10
LOOP_SECONDS = 0.5
STUCK_SECONDS = 120
"""By the clock, for a worker that sleeps or that is deaf to signals."""
LARGEST_RUN = 1 << 22
"""In elements of one tensor, which may be one inside a composite op."""

# A mutant can be a valid model that is very large, or whose own loop does not end.
RAN, TOO_LARGE, LOOPS = "ran", "compiled but too large to run", "stopped in its own loop"
REFUSED, FAILED = "refused", "failed"


class Outcome(NamedTuple):
    verdict: str
    summary: str = ""
    """The same for all failures of one kind."""
    details: str = ""


class OutOfTime(BaseException):
    pass


def exercise(path, uses_inputs):
    """The verdict on a model that is accepted. Its inputs are random, or in `inputs.npz`."""
    source = open_source(path, None)
    arrays, recorded = None, path.with_name("inputs.npz")
    shapes = [
        tuple(3 if n is None else n for n in spec.shape) for spec in source.signature.required
    ]
    if uses_inputs or (
        recorded.exists() and shapes != [spec.shape for spec in source.signature.required]
    ):
        arrays = read_inputs([recorded], source.signature).arrays
        shapes = [array.shape for array in arrays]
    module = source.module(shapes)
    apply_passes(module, standard_pipeline())
    module_text(module)
    if _is_large(module):
        return TOO_LARGE
    apply_passes(simple := module.clone(), [DecomposePass()])
    if _is_large(simple):
        return TOO_LARGE
    model = compile_model(module, "numpy", optimize=False)
    arrays = random_inputs(module) if arrays is None else arrays
    if not any(isinstance(op, scf.WhileOp) for op in module.walk()):
        model(*arrays)
        return RAN
    try:
        with _time_limit(LOOP_SECONDS):
            model(*arrays)
    except OutOfTime:
        return LOOPS
    return RAN


def _is_large(module):
    values = [*ms.entry_function(module).args, *(x for op in module.walk() for x in op.results)]
    return any(ms.is_tensor(x) and ms.size_of(x) > LARGEST_RUN for x in values)


def judge(action, *arguments):
    """Anything but a verdict or a refusal of one line is a failure. So is a stray warning."""
    faulthandler.dump_traceback_later(STUCK_SECONDS, exit=True, file=sys.__stderr__)
    try:
        with _time_limit(CPU_SECONDS), warnings.catch_warnings(action="error"):
            warnings.simplefilter("ignore", MsOptWarning)
            return Outcome(action(*arguments))
    except (Exception, OutOfTime) as error:
        if isinstance(error, MsOptError) and len(str(error).splitlines()) == 1:
            return Outcome(REFUSED, details=str(error))
        frames = traceback.extract_tb(error.__traceback__)
        ours = [f for f in frames if "site-packages" not in f.filename and f.filename != __file__]
        last = (ours or frames)[-1]
        summary = f"{type(error).__name__} in {last.name} ({Path(last.filename).name})"
        return Outcome(FAILED, summary, traceback.format_exc())
    finally:
        faulthandler.cancel_dump_traceback_later()


@contextmanager
def _time_limit(seconds):
    def stop(*_):
        raise OutOfTime

    signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def _limit_memory():
    np.ones((256, 256)) @ np.ones((256, 256))  # BLAS takes its buffers now, for each thread.
    pages = int(Path("/proc/self/statm").read_text().split()[0])
    limit = pages * os.sysconf("SC_PAGE_SIZE") + MEMORY_BYTES
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))


class Worker:
    """One process, which is replaced if it dies."""

    def __enter__(self):
        self._start()
        return self

    def __exit__(self, *_):
        self._pool.shutdown()

    def judge(self, action, *arguments):
        try:
            return self._pool.submit(judge, action, *arguments).result()
        except BrokenProcessPool:
            self._start()
            return Outcome(FAILED, "the worker crashed or was stuck")

    def _start(self):
        self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _limit_memory)
