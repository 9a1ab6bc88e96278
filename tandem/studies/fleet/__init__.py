"""The fleet study: the paper's experiments on its classifiers, and the same comparison for a detector."""
