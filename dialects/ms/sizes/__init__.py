"""Symbolic sizes: their algebra, their text, and what is assumed about them."""
