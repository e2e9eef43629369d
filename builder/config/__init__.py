"""Recipes, GPU targets and the version table, resolved to one frozen plan."""
