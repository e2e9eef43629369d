"""Tests the torch that another Python has installed."""
