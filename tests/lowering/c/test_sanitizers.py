"""Every kind of kernel under the sanitizers. `make sanitize` does this for all the kernel cases."""

from itertools import product

import numpy as np
import pytest
from ml_dtypes import bfloat16

from ms_opt.dialects import kernel, ms
from ms_opt.dialects.diagnostics import MsOptError, named_location
from ms_opt.runtime import compile_model, load_module
from tests.support.c_sanitizers import MEMORY, RACES, Finding, SanitizedBackend
from tests.support.data_sizes import GROWING, SPEECH, parsed
from tests.support.graphs import assert_close
from tests.support.model_files import save
from tests.support.paths import MODELS
from tests.support.quantized import grid, quantized_rows


@pytest.fixture(scope="module")
def model(shared_graph):
    """No size fills a vector or a tile, so that each kernel meets its edges."""
    g, same = shared_graph, {"format": "nhwc", "pads": (1, 1, 1, 1)}
    x = g(ms.Conv2dOp(g.normal(1, 7, 5, 3), g.weight(33, 3, 3, 3, scale=0.2), **same))
    x = g(ms.Conv2dOp(x, g.weight(35, 3, 3, 33, scale=0.05), g.weight(35), **same))
    x = g(ms.Conv2dOp(x, g.weight(35, 3, 3, 1, scale=0.3), groups=35, activation="silu", **same))
    g.case(ms.AvgPool2dOp(g(ms.MaxPool2dOp(x, (3, 2), **same)), (2, 3), **same))

    g.location = named_location("embedding")
    x = g(ms.GatherOp(g.weight(9, 19), g.input(g.rng.integers(-9, 9, (1, 2, 13)))))
    g.location = named_location("layers")
    x = g(ms.GeluOp(g(ms.LinearOp(x, g.weight(19, 21, scale=0.2), g.weight(21)))))
    x, last = g(ms.LayerNormOp(x, g.weight(21), epsilon=1e-5)), g.normal(1, 2, 1, 21)
    g.case(ms.AttentionOp(x, x, x, scale=0.2, keep=g.input(np.tri(13, dtype=bool))))
    g.case(ms.AttentionOp(last, x, x, scale=0.2, pos=g.normal(13)))
    g.case(ms.AttentionOp(last, g.normal(1, 1, 131, 21), g.normal(1, 1, 131, 3), scale=0.2))
    turned = g(ms.RotaryOp(x, g.normal(13, 6), g.normal(13, 6)))
    g.case(ms.AttentionOp(turned, x, x, scale=0.2, causal=True, window=5))
    g.case(ms.SoftmaxOp(g(ms.MatMulOp(last, g.transpose(x, (0, 1, 3, 2)))), 3))
    narrow = g.constant(g.rng.standard_normal((21, 67)).astype(bfloat16))
    g.case(ms.MatMulOp(g.normal(1, 21, scale=0.2), g.cast(narrow, np.dtype("f4"))))
    g.case(ms.ReduceSumOp(x, [2]))
    table = g.rng.standard_normal((19, 5), np.float32)
    rows = g(ms.GatherOp(g.constant(table), g.input(np.int32([18, -19, 3]))))
    g.case(ms.MatMulOp(rows, g.constant(table.T.copy())))
    g.case(ms.CumSumOp(x, 2))

    table = g(ms.ConstantOp(quantized_rows(g.rng, (67, 96), 32, bits=4, zeros=True)))
    g.case(ms.GatherOp(table, g.input(np.int32([66, -67]))))
    for rows, kind in product((1, 19), ("none", "per_block", "per_tensor")):
        extremes = g.input(g.rng.integers(-1, 1, (rows, 96)).astype("f4"))
        g.case(ms.LinearOp(extremes, g.transpose(table, (1, 0)), g.weight(67), kind))
    image = g(ms.DequantizeOp(g.input(np.full((1, 5, 4, 3), 255, "u1")), *grid(g, 1, 0, "u1")))
    y = g(
        ms.Conv2dOp(image, g(ms.ConstantOp(quantized_rows(g.rng, (3, 3, 3, 3), scale=1))), **same)
    )
    g.case(ms.QuantizeOp(g(ms.AddOp(y, image)), *grid(g, 1024, 9, "i1")))

    x = g(ms.Conv2dOp(g.normal(1, 29, 29, 3), g.weight(19, 1, 1, 3, scale=0.5), format="nhwc"))
    x = g(ms.Conv2dOp(x, g.weight(19, 3, 3, 1, scale=0.3), groups=19, activation="silu", **same))
    g.case(ms.Conv2dOp(x, g.weight(5, 1, 1, 19, scale=0.2), format="nhwc"))

    g.case(g.results(ms.TopKOp(g.normal(5, 9), 3, 1))[1])
    g.case(ms.ScatterNdOp(g.normal(4, 5), g.input(np.int64([[3], [-1]])), g.normal(2, 5), "add"))
    g.case(ms.LstmOp(g.normal(3, 2, 5), g.weight(1, 28, 5), g.weight(1, 28, 7)))
    g(ms.AssertOp(g.input(np.ones(7, bool))))
    anchors, scores = (g.input(g.rng.random(s, np.float32)) for s in [(9, 4), (1, 9, 3)])
    limits = {"score_threshold": 0.3, "iou_threshold": 0.4, "max_detections": 4}
    g.case(
        ms.DetectionPostProcessOp(
            g.normal(1, 9, 4), scores, anchors, scales=(5, 4, 9, 10), classes=3, **limits
        )
    )
    for dtype in ("i4", "i8"):
        values = np.array([np.iinfo(dtype).min, -1, 0, 7], dtype)
        for op in (ms.DivOp, ms.FloorDivOp, ms.ModOp, ms.FloorModOp, ms.MulOp):
            g.case(op(g.input(values[:, None]), g.input(values)))
    return g


@pytest.mark.parametrize("sanitizers", [MEMORY, RACES], ids=["memory", "races"])
def test_every_kind_of_kernel(model, sanitizers):
    run = SanitizedBackend(sanitizers, 3).load(lowered := model.module())
    kinds = {op for op in kernel.Kernel.operations if issubclass(op, kernel.KernelOp)}
    assert kinds - set(map(type, lowered.walk())) == {kernel.IotaOp, kernel.BindSymbolOp}
    model.compare(run(model.arrays), model.expected())

    image, ids, *rest = model.arrays
    for bad in (9, -10, 2**62, -(2**63)):
        message = f'"embedding": index {bad} is out of range for an axis of size 9'
        with pytest.raises(MsOptError, match=message):
            run([image, np.full_like(ids, bad), *rest])


@pytest.mark.parametrize("sanitizers", [MEMORY, RACES], ids=["memory", "races"])
def test_a_branch_in_a_loop(g, sanitizers):
    """Every thread reads a condition that the next iteration writes."""
    module = load_module(MODELS / "saved/version1.mlir")
    x = g.rng.random((1, 3, 8), np.float32)
    results = SanitizedBackend(sanitizers, 3).load(module)([x, np.int32(3), np.int32(1)])
    np.testing.assert_array_equal(results[1], -4 * x)


@pytest.mark.parametrize("sanitizers", [MEMORY, RACES], ids=["memory", "races"])
def test_symbolic_sizes(g, sanitizers):
    """One thread binds a flag, and all read the layouts that follow from it."""
    module = load_module(MODELS / "saved/version2.mlir")
    reference = compile_model(module, "numpy")
    run = SanitizedBackend(sanitizers, 3).load(module)
    assert {kernel.IotaOp, kernel.BindSymbolOp} <= set(map(type, module.walk()))
    for batch, length, past, cached in [
        (2, 3, 5, True),
        (2, 3, 5, False),
        (1, 1, 0, True),
        (0, 2, 1, True),
    ]:
        x, cache = (g.rng.random((batch, n, 4), np.float32) for n in (length, past))
        assert_close(run([x, cache, np.array(cached)]), reference(x, cache, cached))


@pytest.mark.parametrize("sanitizers", [MEMORY, RACES], ids=["memory", "races"])
def test_sizes_from_data(g, sanitizers, tmp_path):
    """Each buffer has just the room that the call needs. With less, the run stops in time."""
    x = g.rng.random((1, 4, 3), np.float32)
    for text, arrays, counts in [
        (SPEECH, [x, np.array([2, 0, 5])], [7]),
        (GROWING, [x[0], np.array(2)], [6, 12, 12]),
    ]:
        module = load_module(save(parsed(text), tmp_path))
        want = compile_model(module, "numpy")(*arrays)
        run = SanitizedBackend(sanitizers, 3).load(module)
        assert_close(run(arrays, counts)[:1], want[:1], 2e-5)
        with pytest.raises(MsOptError, match=f"count must be from 0 to {counts[0] - 1}, but is"):
            run(arrays, [counts[0] - 1, *counts[1:]])


def _shifted(table):
    """The first such buffer is used one element too late."""
    moved = f"static _Thread_local void *p; p = (char *)frame->{table}[0] + 4;"
    return f"{moved} frame->{table} = (void *)&p;"


@pytest.mark.parametrize(
    ("sanitizers", "fault", "report"),
    [
        (MEMORY, _shifted("inputs"), "AddressSanitizer"),
        (MEMORY, _shifted("weights"), "AddressSanitizer"),
        (MEMORY, _shifted("outputs"), "AddressSanitizer"),
        (MEMORY, "frame->arena = (char *)frame->arena + 4;", "AddressSanitizer"),
        (MEMORY, "t->id = t->id * INT32_MAX * 2;", "integer overflow"),
        (RACES, "t->id = 0;", "ThreadSanitizer: data race"),
    ],
    ids=["input", "weight", "output", "temporary", "overflow", "shares"],
)
def test_a_fault_is_found(g, sanitizers, fault, report):
    x = g(ms.LayerNormOp(g.normal(5, 21), g.weight(21), epsilon=1e-5))
    g.case(ms.CumSumOp(x, 0))
    backend = SanitizedBackend(sanitizers, 3)
    run = backend.load(g.module(), fault)
    with pytest.raises(Finding, match=report):
        run(g.arrays)
