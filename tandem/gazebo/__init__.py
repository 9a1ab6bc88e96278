"""A town for Gazebo, the shuttle that drives round it, and a drive that was rendered there."""
