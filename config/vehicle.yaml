# Parameters that have no launch argument; docs/ros.md lists them. Copy this file, and give it as params:=FILE.
# What it sets wins over the launch arguments.
/**/split_inference:
  ros__parameters:
    monthly_budget_gb: 10.0
/**/camera_driver:
  ros__parameters:
    loop: false
