"""`--check-each`: running a model before and after each pass."""
