"""The MNIST smoke test: a whole training run in the torch under test."""
