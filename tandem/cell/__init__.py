"""A simulated cell: vehicles that share one uplink and one edge server. It needs only a bundle's profile, and numpy."""
