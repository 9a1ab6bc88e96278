"""Runs ROS 2 launch files where `ros2 launch` isn't installed."""
