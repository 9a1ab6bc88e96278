"""The bundle format: an immutable manifest over content-addressed parts."""
