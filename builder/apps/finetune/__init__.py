"""LLaMA-Factory on a ROCm torch."""
