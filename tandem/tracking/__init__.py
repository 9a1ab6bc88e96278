"""Follows boxes from frame to frame."""
