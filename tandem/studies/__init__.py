"""The experiments of the papers that Tandem builds on."""
