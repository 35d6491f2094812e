"""What the AddN passes do to numbers, and `merge-addn` against one upstream step at a time."""

import ml_dtypes
import numpy as np
import pytest
from xdsl.rewriter import Rewriter

from ms_opt.dialects import ms
from ms_opt.runtime import compile_model
from tests.support.graphs import build, op_counts, rewritten, run

BACKENDS = ["numpy", "c"]


def f32(*values):
    return np.array(values, np.float32)


def nested(b, terms, first):
    total = terms[0]
    for term in terms[1:]:
        total = b(ms.AddNOp([total, term] if first else [term, total]))
    return total


def scattered_terms():
    """More than one C loop takes, and of such sizes that the order of the sum shows."""
    rng = np.random.default_rng(0)
    return list((rng.normal(size=(40, 37)) * 10 ** rng.uniform(-3, 3, (40, 37))).astype("f4"))


@pytest.mark.parametrize("backend", BACKENDS)
def test_a1_first_term_merges_keep_every_bit(backend):
    terms = scattered_terms()
    after = rewritten(build(lambda b, *xs: nested(b, xs, True), *terms), "merge-addn")
    assert op_counts(after)["ms.add_n"] == 1
    assert run(after, *terms, backend=backend)[0].tobytes() == sum(terms).tobytes()


def test_a1_last_term_merges_stay_within_the_size_of_the_terms():
    terms = scattered_terms()
    before = build(lambda b, *xs: nested(b, xs, False), *terms)
    error = np.abs(run(rewritten(before, "merge-addn"), *terms)[0] - run(before, *terms)[0])
    assert error.any()
    assert (error <= len(terms) * np.finfo(np.float32).eps * np.abs(terms).sum(0)).all()


def test_a1_last_term_merge_reassociates():
    terms = f32(1), f32(1e8), f32(-1e8)
    before = build(lambda b, x, *ys: b(ms.AddNOp([x, b(ms.AddNOp(ys))])), *terms)
    assert run(before, *terms)[0] == 1
    assert run(rewritten(before, "merge-addn"), *terms)[0] == 0


def test_a2_dropping_a_zero_keeps_a_negative_zero():
    arrays = f32(-0.0, 1, 2), f32(5, np.nan, np.inf)
    before = build(lambda b, x, y: b(ms.AddNOp([x, b(ms.ZerosLikeOp(y))])), *arrays)
    for backend in BACKENDS:
        assert run(before, *arrays, backend=backend)[0].tobytes() == f32(0, 1, 2).tobytes()
    assert run(rewritten(before, "addn-zero-filter"), *arrays)[0].tobytes() == arrays[0].tobytes()


@pytest.mark.parametrize("backend", BACKENDS)
def test_narrow_sums_round_once_for_each_op_even_when_optimised(backend):
    def body(b, big, one):
        return [b(ms.AddNOp([big, one, one])), nested(b, [big, one, one], True)]

    arrays = np.array([256], ml_dtypes.bfloat16), np.array([1], ml_dtypes.bfloat16)
    flat, stepwise = compile_model(build(body, *arrays), backend)(*arrays)
    assert (float(flat[0]), float(stepwise[0])) == (258, 256)


@pytest.mark.parametrize("first", [True, False])
def test_deep_sums_need_no_recursion(first):
    before = build(lambda b, x: nested(b, [x] * 3000, first), f32(1))
    (total,) = (op for op in rewritten(before, "merge-addn").walk() if op.name == "ms.add_n")
    assert len(total.operands) == 3000


def upstream_step(outer):
    def states(op):
        return {x.owner.state for x in op.operands if isinstance(x.owner, ms.LoadOp)}

    terms = list(outer.operands)
    at = 0 if isinstance(terms[0].owner, ms.AddNOp) else len(terms) - 1
    inner = terms[at].owner
    if not isinstance(inner, ms.AddNOp) or not inner.result.has_one_use():
        return False
    if states(outer) and states(inner) and len(states(outer) | states(inner)) > 1:
        return False
    outer.operands = [*terms[:at], *inner.operands, *terms[at + 1 :]]
    Rewriter.erase_op(inner)
    return True


@pytest.mark.parametrize("seed", range(40))
def test_merging_from_the_root_is_repeating_the_upstream_rule(seed):
    rng = np.random.default_rng(seed)

    def body(b, x):
        parameter, start = b(ms.ParameterOp(b.constant(f32(1)), "p")), b(ms.InitialStateOp())
        states = [start, b(ms.UpdateStateOp(start, [x]))]
        leaves, sums = [x, x, x, *(b(ms.LoadOp(parameter, state)) for state in states)], []

        def term(depth):
            if depth == 0 or (depth < 4 and rng.random() < 0.3):
                pool = sums if sums and rng.random() < 0.1 else leaves
                return pool[rng.integers(len(pool))]
            sums.append(b(ms.AddNOp([term(depth - 1) for _ in range(rng.integers(1, 4))])))
            return sums[-1]

        return [term(5), *leaves]

    module = build(body, f32(1))
    merged = rewritten(module, "merge-addn")
    for op in list(module.walk(reverse=True)):
        while isinstance(op, ms.AddNOp) and op.parent and upstream_step(op):
            pass
    assert merged.is_structurally_equivalent(module)
