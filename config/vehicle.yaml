# Parameters that have no launch argument; docs/ros.md and docs/uplink.md list them.
# Copy this file, and give it as params:=FILE. What it sets wins over the launch arguments.
/**/split_inference:
  ros__parameters:
    driving_hours_a_day: 2.0
/**/uplink_compression:
  ros__parameters:
    spool_mb: 2000.0
/**/cloud_bridge:
  ros__parameters:
    upload_share: 0.5
/**/camera_driver:
  ros__parameters:
    loop: false
