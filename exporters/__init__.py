"""Writes modules out."""
