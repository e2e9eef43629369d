"""Reads, bundles and installs wheels."""
