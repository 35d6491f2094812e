"""Constants, the files that hold their weights, and folding ops on them."""
