"""What the nodes share: parameters, start and stop, and messages."""
