"""The ways to run a model in this process."""
