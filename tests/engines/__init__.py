"""Exported models on the engines that they are for: `make engines`."""
