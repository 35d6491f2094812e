import numpy as np

from ms_opt.runtime import compile_model, load_module
from ms_opt.runtime.random_inputs import random_inputs
from tests.support.paths import MODELS

TEXT = """
func.func @main(
  %table: tensor<9x5xf32>, %ids: tensor<2x99xi64>, %shared: tensor<99xi32>, %offset: tensor<9xi64>,
  %keep: tensor<99x2xi1>, %padding: tensor<99x2xf32>, %flag: tensor<i1>
) -> (tensor<198x5xf32>, tensor<99x5xf32>, tensor<9x99xf32>, tensor<9x5xf32>, tensor<99x2xf32>) {
  %flat = ms.reshape %ids [198]
  %a = ms.gather %table, %flat
  %b = ms.gather %table, %shared
  %c = ms.gather %table, %shared <axis = 1>
  %eight = ms.constant 8 : tensor<i64>
  %shifted = ms.add %offset, %eight
  %d = ms.gather %table, %shifted
  %one = ms.constant 1.0 : tensor<f32>
  %hidden = ms.sub %one, %padding
  func.return %a, %b, %c, %d, %hidden
    : tensor<198x5xf32>, tensor<99x5xf32>, tensor<9x99xf32>, tensor<9x5xf32>, tensor<99x2xf32>
}"""


def test_indices_and_masks_are_valid(parse):
    module = parse(TEXT)
    table, ids, shared, _, keep, padding, _ = arrays = random_inputs(module)
    compile_model(module, "numpy")(*arrays)
    assert len(np.unique(table)) == table.size
    assert np.unique(ids).tolist() == list(range(9))
    assert np.unique(shared).tolist() == list(range(5))
    for mask in (keep, padding):
        assert np.unique(mask).tolist() == [0, 1]
        assert mask.any(axis=-1).all()


def test_the_seed_decides(parse):
    module = parse(TEXT)
    first, again, other = (random_inputs(module, seed)[0] for seed in (0, 0, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_mask_that_says_what_to_hide_leaves_every_row_a_key():
    model = MODELS / "mindir/decoder_post_relu_masks/model.mindir"
    arrays = random_inputs(load_module(model))
    (output,) = compile_model(model, "numpy")(*arrays)
    assert np.isfinite(output).all()
    assert all(mask.any() and not mask[:, 0].any() for mask in arrays[2:])
