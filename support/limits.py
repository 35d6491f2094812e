"""What a model may ask for. Each limit is checked before the memory or the stack is taken."""

from .. import support

MAX_FLAGS = 10
"""Of branches that sizes depend on. Memory is reserved for each way that they can go."""

MAX_RANK = 32
"""The axes of a tensor. Some of NumPy's functions take no more."""

MAX_ELEMENTS = 1 << 44
"""The elements of a tensor, declared or inferred. Its bytes are then far from overflowing."""

MAX_RANDOM_ELEMENTS = 1 << 30
"""The elements of the random inputs that are made up for one run."""

MAX_EVALUATED_ELEMENTS = 1 << 24
"""The elements that compiling may materialise although the file does not: in an attribute that is
computed, a table of positions, or one value that is repeated."""

MAX_DENSE_SPLAT = 1 << 20
"""The elements of a builtin `dense<0>`, for each of which xDSL makes a Python object."""

MAX_FOLD_GROWTH = 1 << 18
"""How many elements a folded constant may have beyond those of its operands."""

MAX_FOLD_STEPS = 100
"""How many ops a deferred constant may take. They are trees, so sharing would double them."""

MAX_PADDING = 1 << 16
"""How far a window may reach beyond an edge of an image that is shorter than this."""

MAX_PARTS = 1 << 14
"""The parts of any other node that each become ops of their own, such as those of a split."""

MAX_BRACKET_DEPTH = 128
"""Open brackets of any kind in text."""

MAX_MESSAGE_DEPTH = 100
"""Nested messages in an ONNX or MindIR file, as in the protobuf library."""

MAX_CALL_DEPTH = 128
"""Open calls and subgraphs of an imported model."""

MAX_REGION_DEPTH = 48
"""The regions around an op, with those of its function and its module."""

MAX_LOOP_DEPTH = 16
"""The loops around an op. Python compiles no more than 20 nested blocks."""


def endless(*culprits: str) -> "support.MsOptError":
    """For a loop that should have reached a fixed point within its bound."""
    blamed = " or ".join(sorted(culprits))
    return support.MsOptError(f"rewriting does not end; the fault is in {blamed}")
