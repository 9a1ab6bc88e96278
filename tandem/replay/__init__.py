"""A drive over a cellular trace: the vehicle's own code, on a virtual clock."""
