"""Starts a rocm/pytorch image with docker or podman."""
