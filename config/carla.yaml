# Parameters that have no launch argument; docs/carla.md lists them.
# Copy this file, and give it as params:=FILE. What it sets wins over the launch arguments.
/**/carla_bridge:
  ros__parameters:
    width: 1280
    height: 720
    fps: 20.0
