"""Loads patches/, and applies, reports and reverts them."""
