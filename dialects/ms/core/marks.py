"""What MindSpore notes on an op besides its meaning. Each mark belongs to the single op."""

from xdsl.ir import Operation

from .attributes import text_of

DUMP = "ms.dump"
"""A unit attribute: the op's results are wanted in MindSpore's debugging dumps."""

SCOPE = "ms.scope"
"""A string attribute: the op's place in the network, such as `Gradients/Default/AddN-op0`."""

GRADIENT_SCOPE = "Gradients/"
"""How the scopes of a backward pass start."""


def is_gradient(op: Operation) -> bool:
    """Whether the scope of `op` is one of a backward pass."""
    return (text_of(op.attributes.get(SCOPE)) or "").startswith(GRADIENT_SCOPE)
