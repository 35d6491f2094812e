"""Chains of reshapes, transposes and slices, as strided views."""
