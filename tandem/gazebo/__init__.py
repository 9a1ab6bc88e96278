"""A town for Gazebo, and the shuttle that drives round it."""
