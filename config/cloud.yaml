# Parameters that have no launch argument; docs/cloud.md lists them. Copy this file, and give it as params:=FILE.
# What it sets wins over the launch arguments.
/**/oracle_retraining:
  ros__parameters:
    window_s: 600.0
