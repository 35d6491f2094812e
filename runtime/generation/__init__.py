"""Generating text: a decoder's files, its compiled step, and the choice of tokens."""
