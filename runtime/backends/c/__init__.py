"""Building a model as C, keeping it in the cache, and calling it."""
