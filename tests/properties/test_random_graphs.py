"""A seeded sample of the long run, and proof that it can fail."""

from dataclasses import dataclass

import pytest
from hypothesis import strategies as st
from xdsl.rewriter import Rewriter

from ms_opt.dialects import ms
from ms_opt.transforms.rewrite.driver import MsPass
from tests.properties import checks
from tests.properties.drawing import Drawing
from tests.properties.families import FAMILIES, LOSSLESS, SYMBOLIC_FAMILIES
from tests.properties.one_build import NO_BUILD
from tests.properties.search import search_c, search_one_build, search_passes

WITH_WORK_FOR = {
    "anything": ["convert-nnrt-to-ms", "ms-fold-constants", "ms-simplify"],
    "varying sizes": ["ms-infer-sizes"],
    "transposes": ["eliminate-transpose"],
    "sums": ["merge-addn", "addn-zero-filter", "addn-check-dump"],
    "casts": ["cluster-graph-kernels", "convert-bfloat16"],
    "images": ["activation-fusion", "conv-fusion", "insert-transpose"],
    "attentions": ["attention-fusion", "ms-decompose", "layer-fusion"],
    "whole layers": ["norm-fusion", "feed-forward-fusion", "encoder-fusion", "decoder-fusion"],
}
FORMS = {"encoder-fusion": "ms.encoder_layer", "decoder-fusion": "ms.decoder_layer"}


def test_every_pass_has_a_family():
    assert {name for names in WITH_WORK_FOR.values() for name in names} == set(LOSSLESS)


def test_the_shares_add_up():
    assert sum(family.numpy_share for family in FAMILIES.values()) == 100
    assert sum(family.c_share for family in FAMILIES.values()) == 100


@pytest.mark.parametrize("name", WITH_WORK_FOR)
def test_each_pass_keeps_the_values(name):
    """The smallest passes go first. Each stays in the search until it has done its own work."""
    idle, cases = WITH_WORK_FOR[name], FAMILIES[name].cases
    for seed in range(20):
        reached = search_passes(cases, st.just(idle), [seed]).reached
        if not (idle := [each for each in idle if not reached[FORMS.get(each, each)]]):
            return
    pytest.fail(f"no graph gives work to {idle}")


@pytest.mark.parametrize(
    "name", ["anything", "transposes", "sums", "casts", "layers", "regions", "varying sizes"]
)
def test_random_orders_keep_the_values(name):
    family = FAMILIES[name]
    assert len(search_passes(family.cases, family.orders(), [0]).checked) >= 5


def test_c_agrees_with_numpy():
    mixed = st.one_of([family.cases for family in FAMILIES.values() if family.c_share])
    assert len(search_c(mixed, [0]).checked) >= 5


@pytest.mark.parametrize("backend", ["numpy", "c"])
@pytest.mark.parametrize("name", SYMBOLIC_FAMILIES)
def test_one_build_agrees_with_static_ones(name, backend):
    tally = search_one_build(SYMBOLIC_FAMILIES[name].cases, backend, [0])
    assert len(tally.checked) - tally.reached[NO_BUILD] >= 5


@dataclass(frozen=True)
class Faulty(MsPass):
    """Takes the first sum for a difference."""

    name = "faulty"
    numerics = "reassociated"

    def apply(self, ctx, op):
        for add in [each for each in op.walk() if isinstance(each, ms.AddOp)][:1]:
            Rewriter.replace_op(add, ms.SubOp(*add.operands))


@st.composite
def chains(draw):
    g = Drawing(draw)
    x = g(ms.TanhOp(g.input(g.random((3,)))))
    for _ in range(g.number(1, 4)):
        x = g(g.pick([ms.MulOp, ms.AddOp])(x, x))
    return g.case([x])


def test_a_wrong_pass_is_caught_and_its_graph_shrunk(monkeypatch):
    monkeypatch.setattr(checks, "passes_of", lambda _: [Faulty()])
    with pytest.raises(AssertionError, match=r"faulty, held to be \w+: result \d is off") as caught:
        search_passes(chains(), st.just(["faulty"]), [0])
    report = "\n".join(caught.value.__notes__)
    assert "= ms.add %" in report
    assert report.count(" = ms.") == 2
