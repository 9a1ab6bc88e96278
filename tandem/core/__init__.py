"""The types that every other part of Tandem exchanges."""
