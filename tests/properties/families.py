"""The kinds of graph, each with the passes that have most to do on it."""

from typing import NamedTuple

from hypothesis import strategies as st

from ms_opt import transforms

from .images import image_networks, inverted_residuals
from .layers import attentions, layers, whole_layers
from .mixtures import mixtures
from .regions import nests
from .symbolic import symbolic_images, symbolic_layers, symbolic_mixtures

_SUMS = ["merge-addn", "addn-zero-filter", "addn-zero-filter{constants=true}", "addn-check-dump"]
_WIDEN = "cluster-graph-kernels,convert-bfloat16"
_TO_NCHW = "insert-transpose{format=nchw}"
_FUSIONS = [name for name in transforms.get_all_passes() if name.endswith("-fusion")]
_CHANGE_THE_MODEL = ("quantize-weights", "convert-image-input")
LOSSLESS = [name for name in transforms.get_all_passes() if name not in _CHANGE_THE_MODEL]
_PIPELINES = list(dict.fromkeys(["-O", *LOSSLESS, *_SUMS, _WIDEN, _TO_NCHW]))


class Family(NamedTuple):
    cases: st.SearchStrategy
    favourites: list[str]
    numpy_share: int
    """The percentage of a long run's graphs on NumPy, and then on C."""
    c_share: int
    most_others: int = 3
    """How many passes may join the favourite. Each costs more on a larger graph."""

    def orders(self):
        """Any passes in any order, with a favourite among them."""
        others = st.lists(st.sampled_from(_PIPELINES), min_size=1, max_size=self.most_others)
        order = st.builds(lambda one, more: [one, *more], st.sampled_from(self.favourites), others)
        return order.flatmap(st.permutations)


FAMILIES = {
    "anything": Family(mixtures("anything"), ["-O", "ms-simplify", "ms-fold-constants"], 17, 12),
    "transposes": Family(mixtures("transposes"), ["eliminate-transpose"], 26, 8),
    "sums": Family(mixtures("sums"), _SUMS, 17, 5),
    "casts": Family(mixtures("casts"), [_WIDEN], 15, 10, most_others=2),
    "images": Family(image_networks(), ["-O", "conv-fusion", "insert-transpose", _TO_NCHW], 5, 12),
    "inverted residuals": Family(inverted_residuals(), ["-O", "conv-fusion"], 1, 3),
    "layers": Family(layers(), ["-O", *_FUSIONS], 3, 10, most_others=2),
    "whole layers": Family(whole_layers(), ["layer-fusion", "-O"], 5, 8, most_others=1),
    "attentions": Family(attentions(), ["-O", "attention-fusion"], 1, 18, most_others=2),
    "regions": Family(nests(sizes_vary=False), ["-O", "ms-simplify"], 4, 10, most_others=2),
    "varying sizes": Family(nests(sizes_vary=True), ["-O", "ms-simplify"], 6, 4, most_others=2),
}

SYMBOLIC_FAMILIES = {
    "symbolic mixtures": Family(symbolic_mixtures(), [], 60, 44),
    "symbolic images": Family(symbolic_images(), [], 9, 14),
    "symbolic layers": Family(symbolic_layers(), [], 8, 16),
    "masked mixtures": Family(symbolic_mixtures(masked=True), [], 20, 20),
    "masked images": Family(symbolic_images(masked=True), [], 3, 6),
}
"""Each graph is built once, with `-O` or without, and called at several sizes."""
