"""A drive in the CARLA simulator, through its Python client."""
