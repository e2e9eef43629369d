"""Reads a compile while it runs: what it decided, and how far it has come."""
