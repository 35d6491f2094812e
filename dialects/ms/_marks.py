"""What MindSpore notes on an op besides its meaning. Each mark belongs to the single op."""

from xdsl.dialects.builtin import BytesAttr, StringAttr
from xdsl.ir import Operation

DUMP = "ms.dump"
"""A unit attribute: the op's results are wanted in MindSpore's debugging dumps."""

SCOPE = "ms.scope"
"""A string attribute: the op's place in the network, such as `Gradients/Default/AddN-op0`."""

GRADIENT_SCOPE = "Gradients/"
"""How the scopes of a backward pass start."""


def is_gradient(op: Operation) -> bool:
    """Whether the scope of `op` is one of a backward pass."""
    scope = op.attributes.get(SCOPE)
    if isinstance(scope, BytesAttr):  # How xDSL reads a non-ASCII string back.
        return scope.data.startswith(GRADIENT_SCOPE.encode())
    return isinstance(scope, StringAttr) and scope.data.startswith(GRADIENT_SCOPE)
