"""Signed releases: how a bundle gets from the cloud to vehicles and edge servers."""
