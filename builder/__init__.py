"""Build PyTorch for ROCm with one command."""
