"""Scripts for the Python under test: it may be 3.10, and has torch but not rocm-build."""
