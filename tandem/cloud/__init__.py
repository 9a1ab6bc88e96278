"""Turns the fleet's uploads into better bundles."""
