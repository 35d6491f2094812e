"""Whether an attention lets a token see later ones."""

from xdsl.ir import SSAValue

from ...dialects import ms
from ...transforms.positions import Positions
from ...transforms.rewrite.matcher import before_reshapes

HIDDEN = -1e4
"""Models hide a key by adding this to its score, or less. Its weight is then 0 in f32."""


def is_causal(op: ms.AttentionOp, positions: Positions) -> bool:
    """For as many keys as queries."""

    def later(x: SSAValue) -> list[float | None]:
        return list(bands.from_on(1)) if (bands := positions.mask_bands(x)) else [None]

    def hides(term: SSAValue) -> bool:
        if all(value is not None and value <= HIDDEN for value in later(term)):
            return True
        source = before_reshapes(term, 2).owner
        is_sum = isinstance(source, ms.AddOp | ms.MinimumOp | ms.BroadcastOp)
        return is_sum and any(map(hides, source.operands))

    drops_later = op.causal or (op.keep is not None and set(later(op.keep)) == {False})
    if drops_later and op.fill <= HIDDEN:
        return True
    if op.mask is not None and op.mask_type == "binary":
        return set(later(op.mask)) == {0}
    terms = (op.mask, op.pos if op.keep is None or op.fill <= HIDDEN else None)
    return any(hides(term) for term in terms if term is not None)
