"""Builds ggml-hip for LM Studio, and installs it in a copy of the stock runtime."""
