"""Passes that give the `ms` dialect. Each needs only a `Context` and a module."""

from collections.abc import Callable
from functools import partial
from importlib import import_module

from xdsl.passes import ModulePass, PassPipeline

__all__ = ["get_all_passes", "standard_pipeline"]

_PASSES = {
    "activation-fusion": "activation_fusion.ActivationFusionPass",
    "addn-check-dump": "addn_check_dump.AddNCheckDumpPass",
    "addn-zero-filter": "addn_zero_filter.AddNZeroFilterPass",
    "attention-fusion": "attention_fusion.AttentionFusionPass",
    "cluster-graph-kernels": "cluster_graph_kernels.ClusterGraphKernelsPass",
    "convert-bfloat16": "convert_bfloat16.ConvertBfloat16Pass",
    "convert-image-input": "convert_image_input.ConvertImageInputPass",
    "convert-nnrt-to-ms": "convert_nnrt_to_ms.ConvertNnrtToMsPass",
    "conv-fusion": "conv_fusion.ConvFusionPass",
    "decoder-fusion": "layer_fusion.DecoderFusionPass",
    "eliminate-transpose": "eliminate_transpose.EliminateTransposePass",
    "encoder-fusion": "layer_fusion.EncoderFusionPass",
    "feed-forward-fusion": "feed_forward_fusion.FeedForwardFusionPass",
    "insert-transpose": "insert_transpose.InsertTransposePass",
    "layer-fusion": "layer_fusion.LayerFusionPass",
    "merge-addn": "merge_addn.MergeAddNPass",
    "ms-decompose": "decompose.DecomposePass",
    "ms-fold-constants": "fold_constants.FoldConstantsPass",
    "ms-infer-sizes": "infer_sizes.InferSizesPass",
    "ms-simplify": "simplify.SimplifyPass",
    "norm-fusion": "norm_fusion.NormFusionPass",
    "quantize-weights": "quantize_weights.QuantizeWeightsPass",
}

_STANDARD_PIPELINE = (
    "convert-nnrt-to-ms,"
    "ms-simplify,addn-zero-filter{constants=true},merge-addn,addn-check-dump,"
    "layer-fusion,"
    "conv-fusion,insert-transpose{format=nhwc},eliminate-transpose,conv-fusion"
)


def _load(path: str) -> type[ModulePass]:
    module, name = path.split(".")
    return getattr(import_module(f"{__name__}.{module}"), name)


def get_all_passes() -> dict[str, Callable[[], type[ModulePass]]]:
    """Lazy factories by name, as xDSL's drivers take them."""
    return {name: partial(_load, path) for name, path in _PASSES.items()}


def standard_pipeline() -> tuple[ModulePass, ...]:
    """The passes of `-O`. They may reassociate, but remove no rounding that the model has."""
    return PassPipeline.parse_spec(get_all_passes(), _STANDARD_PIPELINE).passes
