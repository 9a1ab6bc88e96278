"""The study of a split driving policy."""
