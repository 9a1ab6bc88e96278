# For cloud.launch.yaml beside the Gazebo town: short windows, so that the loop shows within minutes.
/**/oracle_retraining:
  ros__parameters:
    window_s: 60.0
    labelling_s: 180.0
    training_s: 120.0
    day_share: 1.0
