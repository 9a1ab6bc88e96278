# Parameters that have no launch argument; docs/gazebo.md and docs/ros.md list them.
# Copy this file, and give it as params:=FILE. What it sets wins over the launch arguments.
/**/gazebo_town:
  ros__parameters:
    start_s: 0.0
