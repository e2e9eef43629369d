"""Runs a graph of stages and skips the finished ones. Knows nothing of PyTorch."""
