"""`quantize-weights`: what it saves and what it costs, in memory, in files and in exports."""

import numpy as np
import pytest
from xdsl.dialects.builtin import ModuleOp

from ms_opt import transforms
from ms_opt.dialects import kernel, ms
from ms_opt.dialects.ms.constants.quantized import Quantized
from ms_opt.exporters.onnx import save_onnx
from ms_opt.lowering.c.program import print_program
from ms_opt.lowering.kernels import lower
from ms_opt.runtime import compile_generator, compile_model, load_module, save_module
from ms_opt.runtime.pipeline import apply_passes
from ms_opt.transforms.quantize_weights import QuantizeWeightsPass
from tests.support.graphs import assert_close, op_counts, parse, run
from tests.support.paths import MODELS
from tests.support.round_trips import ROUND_TRIPS

WORDS, WIDTH = 200, 128


def language_model(scale=1):
    """An embedding, an attention with shared key heads, and logits that are tied.

    The gain takes the embedding off its grid, where rounding it again would meet exact ties.
    """
    rng = np.random.default_rng(1)
    table = (rng.standard_normal((WORDS, WIDTH)) * scale).astype("f4")
    arrays = [table, table.T.copy()]
    arrays += [
        rng.standard_normal((WIDTH, n), "f4") / WIDTH**0.5 / s
        for n, s in [(192, scale), (WIDTH, 1)]
    ]
    arrays.append(rng.uniform(0.9, 1.1, WIDTH).astype("f4"))
    constants = "\n".join(
        f'%{name} = ms.constant "0x{x.tobytes().hex()}" : {ms.tensor(x.shape, x.dtype)}'
        for name, x in zip(("table", "tied", "qkv", "o", "gain"), arrays, strict=True)
    )
    return parse(f"""
        func.func @main(%ids: tensor<1x9xi32>) -> tensor<1x9x{WORDS}xf32> {{
          {constants}
          %rows = ms.gather %table, %ids
          %x = ms.mul %rows, %gain
          %y = ms.attention %x, %x, %x, w_qkv = %qkv, w_o = %o
              <head_num = 4, kv_head_num = 1, head_size = 32, scale = 0.1>
          %logits = ms.linear %y, %tied
          func.return %logits : tensor<1x9x{WORDS}xf32>
        }}""")


IDS = np.random.default_rng(0).integers(0, WORDS, (1, 9), np.int32)
SCALES = {8: 1 + 1 / 16, 4: 1 / 2 + 1 / 16}
"""The bytes of a weight, with its share of an f16 scale."""


def quantized(module: ModuleOp, *options):
    apply_passes(module := module.clone(), [QuantizeWeightsPass(*options)])
    return module


def error(got, want):
    return np.linalg.norm(got[0] - want[0]) / np.linalg.norm(want[0])


def expected_bytes(bits):
    """The table is stored once, the 32 columns of values keep 8 bits, and the gain is f32."""
    return WIDTH * ((WORDS + 32) * SCALES[8] + (160 + WIDTH) * SCALES[bits] + 4)


@pytest.mark.parametrize("scale", [1, 1e-6, 1e6])
@pytest.mark.parametrize(("bits", "bound"), [(8, 0.025), (4, 0.2)])
def test_the_error_is_that_of_the_bits(bits, bound, scale):
    module = language_model(scale)
    assert bound / 4 < error(run(quantized(module, bits), IDS), run(module, IDS)) < bound


@pytest.mark.parametrize("bits", [8, 4])
def test_the_c_stores_and_multiplies_integers(bits):
    module = language_model()
    results = [compile_model(module, each, weights=f"int{bits}")(IDS) for each in ("c", "numpy")]
    assert error(*results) < 2e-3
    lower(module, f"int{bits}")
    products = [
        op for op in module.walk() if isinstance(op, kernel.MatMulOp | kernel.QuantizedMatMulOp)
    ]
    assert {op.quantize_input for op in products} == {"per_block"}
    padding = 8 * WIDTH * SCALES[8]  # of the table's last panel
    assert sum(x.bytes for x in print_program(module).weights) == expected_bytes(bits) + padding


@pytest.mark.parametrize("bits", [8, 4])
def test_saved_weights_stay_small(bits, tmp_path):
    save_module(module := quantized(language_model(), bits), tmp_path / "a.mlir")
    save_module(load_module(tmp_path / "a.mlir"), tmp_path / "b.mlir")
    for name in "ab":
        assert 0 < (tmp_path / f"{name}.safetensors").stat().st_size - expected_bytes(bits) < 1500
        assert_close(run(load_module(tmp_path / f"{name}.mlir"), IDS), run(module, IDS), 0)


@pytest.mark.parametrize("trip", ["onnx", "lite"])
@pytest.mark.parametrize("blocks", [True, False])
@pytest.mark.parametrize("bits", [8, 4])
def test_exported_weights_stay_small(bits, blocks, trip, tmp_path):
    module = quantized(language_model(), bits, blocks)
    got = ROUND_TRIPS[trip](module, tmp_path)(IDS)
    assert error(got, run(module, IDS)) < (0.02 if blocks else 1e-5)
    (path,) = tmp_path.iterdir()
    assert path.stat().st_size < 1.75 * WIDTH * (2 * WORDS + 192 + WIDTH)
    apply_passes(again := load_module(path), transforms.standard_pipeline())
    lower(again)
    assert op_counts(again)["kernel.quantized_matmul"] > op_counts(again)["kernel.matmul"] == 0


def test_blocks_need_opset_21(tmp_path):
    module = quantized(language_model(), 4)
    save_onnx(module, path := tmp_path / "model.onnx", 20)
    assert error(compile_model(path, "numpy")(IDS), run(module, IDS)) < 0.02


def test_a_weight_that_is_not_finite_is_left_alone():
    module = language_model()
    *_, last, _ = (op for op in module.walk() if isinstance(op, ms.ConstantOp))
    last.value = ms.DataAttr(ms.Inline.of(np.where(np.eye(WIDTH), -np.inf, last.array())))
    constants = (op for op in quantized(module).walk() if isinstance(op, ms.ConstantOp))
    wide = {op.data.shape for op in constants if not Quantized.of(op.data)}
    assert wide == {(WIDTH, WIDTH), (WIDTH,)}


def test_a_convolutional_network():
    case = MODELS / "lite/cnn"
    arrays = list(np.load(case / "inputs.npz").values())
    wide, narrow = (compile_model(case / "model.ms", weights=x)(*arrays) for x in ("f32", "int8"))
    assert 0 < error(narrow, wide) < 0.05


@pytest.mark.parametrize("case", ["tiny-llama-optimum", "tiny-gpt2/model.onnx"])
def test_a_generator(case):
    def logits(backend, weights):
        session = compile_generator(MODELS / "generation" / case, backend, weights=weights).start()
        return [np.array([session.feed(tokens) for tokens in ([3, 1, 4, 1, 5], [9], [2])])]

    assert 0 < error(narrow := logits("c", "int8"), logits("numpy", "f32")) < 0.1
    assert error(narrow, logits("numpy", "int8")) < 0.02
