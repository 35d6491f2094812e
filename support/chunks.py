"""How a generator feeds a long prompt, in Python and in C."""

CHUNK = 288
"""The most tokens that one step takes, which bounds its memory. Two blocks of a product's rows."""
