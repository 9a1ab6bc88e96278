"""Tandem's ROS 2 nodes, one a file. They are installed as the package `tandem_nodes`."""
