"""A static pip index of tested bundles."""
