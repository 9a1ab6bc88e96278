"""Chooses how each frame is answered, from a profile and live estimates. It needs only numpy."""
