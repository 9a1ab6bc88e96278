"""Turns a tensor into the bytes that cross the link, and back."""
