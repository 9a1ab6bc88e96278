"""Checks a vehicle's set-up, and says how to mend each fault."""
