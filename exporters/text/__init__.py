"""Saving IR as text, with its weights in a safetensors file."""
