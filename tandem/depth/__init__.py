"""Boxes in metres, from boxes in pixels and a depth image."""
