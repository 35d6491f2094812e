"""Reading IR as text."""
