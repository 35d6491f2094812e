"""The properties. Each counts what it has seen in a `Tally`."""

import signal
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import StringIO

import numpy as np
from hypothesis import assume
from xdsl.parser import Parser
from xdsl.passes import PassPipeline
from xdsl.printer import Printer

from ms_opt import transforms
from ms_opt.dialects import ms
from ms_opt.dialects.diagnostics import verify_module
from ms_opt.support.errors import GuardError
from ms_opt.tools.check.tolerance import Tolerance
from tests.support.graphs import context, run

from .rounding import is_reproducible, with_other_roundings

_CONTEXT = context()
_ENDLESS = 30
"""The CPU seconds after which a pass is taken not to end. None needs a hundredth of them."""


@dataclass
class Tally:
    checked: set = field(default_factory=set)
    """The distinct graphs that passed with a result worth comparing."""
    undecided: set = field(default_factory=set)
    """Those that missed the tolerance, but miss it by their own roundings too."""
    inaccurate: dict = field(default_factory=dict)
    """Those whose export is right but that an engine gets wrong, and by how much. Never checked."""
    tried: Counter = field(default_factory=Counter)
    reached: Counter = field(default_factory=Counter)
    """How often each pass changed a graph, or C took each of its special paths."""

    def add(self, case, outputs, decided):
        if not decided:
            self.undecided.add(case.key)
        elif any(np.isfinite(x.astype(np.float64)).any() for x in outputs):
            self.checked |= {case.key} - self.inaccurate.keys()

    def add_inaccuracy(self, case, mismatch):
        self.inaccurate[case.key] = mismatch
        self.checked.discard(case.key)

    def update(self, other):
        for name, part in vars(self).items():
            part.update(getattr(other, name))
        self.checked -= self.inaccurate.keys()


def passes_of(pipeline):
    if pipeline == "-O":
        return transforms.standard_pipeline()
    return PassPipeline.parse_spec(transforms.get_all_passes(), pipeline).passes


@contextmanager
def _must_end(name):
    def give_up(*_):
        raise AssertionError(f"{name} does not end")

    previous = signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, _ENDLESS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


def applied(passes, module):
    module = module.clone()
    for each in passes:
        with _must_end(each.name):
            each.apply(_CONTEXT, module)
    return module


def compare(what, numerics, module, arrays, got, want):
    """Holds `got` to the tolerance of `--check-each`, and reproducible results to their bits.

    No step may jump. Returns False where that says nothing, as `module` itself does not meet
    the tolerance when its ops round in other ways.
    """
    results = ms.entry_function(module).get_return_op().operands
    assert len(got) == len(want), f"{what} changed the number of results"
    stated, exact = (
        Tolerance(kind, module, arrays, lambda model, x: run(model, *x), allows_jumps=False)
        for kind in (numerics, "exact")
    )
    decided = True
    for index, result in enumerate(results):
        tolerance = exact if numerics != "re-rounded" and is_reproducible(result) else stated
        if (problem := tolerance.problem(index, got[index], want[index])) is not None:
            others = (
                with_other_roundings(module, arrays, numerics, seed)[index] for seed in range(8)
            )
            is_fragile = tolerance.numerics != "exact" and any(
                tolerance.problem(index, other, want[index]) for other in others
            )
            assert is_fragile, f"{what}, held to be {tolerance.numerics}: result {index} {problem}"
            decided = False
    return decided


def check_text(module, generic):
    text = StringIO()
    Printer(text, print_generic_format=generic).print_op(module)
    parsed = Parser(_CONTEXT, text.getvalue()).parse_module()
    assert parsed.is_structurally_equivalent(module), f"read back wrong:\n{text.getvalue()}"


def check_passes(case, order, generic, tally):
    """Each step ends, verifies and keeps the values. What they give can be printed and parsed."""
    module, arrays, decided = case.module, case.arrays, True
    outputs = run(module, *arrays)
    for pipeline in order:
        passes = passes_of(pipeline)
        for step in [passes] if pipeline == "-O" else [[each] for each in passes]:
            name = pipeline if pipeline == "-O" else step[0].name
            numerics = "reassociated" if pipeline == "-O" else step[0].numerics
            after = applied(step, module)
            tally.tried[name] += 1
            if not after.is_structurally_equivalent(module):
                verify_module(after)
                tally.reached[name] += 1
                tally.reached.update(_fused(after) - _fused(module))
                try:
                    results = run(after, *arrays)
                except GuardError:
                    assume(name != "ms-infer-sizes")  # It states what it assumes, as guards.
                    raise
                decided &= compare(name, numerics, module, arrays, results, outputs)
                module, outputs = after, results
    check_text(module, generic)
    tally.add(case, outputs, decided)


def _fused(module):
    """A fusion counts as a change if one that it builds on fires. This tells which did."""
    kinds = ms.NormOp | ms.GeluOp | ms.AttentionOp | ms.FeedForwardOp | ms.LayerOp
    return {op.name for op in module.walk() if isinstance(op, kinds)}
