"""Views of the engine's events and results."""
