launch:
- arg: {name: depth_topic, default: depth, description: "Depth, registered to the colour image: 32FC1 or 16UC1."}
- arg: {name: camera_info_topic, default: camera_info, description: "The colour image's CameraInfo."}
- arg: {name: max_skew_ms, default: "20", description: "The most that stamps of depth and frame may differ."}
- arg: {name: use_sim_time, default: "false", description: "Follow /clock."}
- arg: {name: namespace, default: /tandem, description: "The vehicle's namespace."}

- node:
    pkg: tandem_ros
    exec: depth_boxes
    namespace: $(var namespace)
    output: screen
    respawn: "true"
    respawn_delay: 0.5
    param:
    - {name: depth_topic, value: $(var depth_topic), type: str}
    - {name: camera_info_topic, value: $(var camera_info_topic), type: str}
    - {name: max_skew_ms, value: $(var max_skew_ms)}
    - {name: use_sim_time, value: $(var use_sim_time)}
    env:
    - {name: TANDEM_RESPAWNED, value: "true"}
    - {name: TANDEM_START_S, value: $(env TANDEM_START_S 60)}
    - {name: TANDEM_HANG_S, value: $(env TANDEM_HANG_S 10)}
    - {name: MALLOC_MMAP_THRESHOLD_, value: "33554432"}
    - {name: MALLOC_TRIM_THRESHOLD_, value: "134217728"}
    - name: FASTRTPS_DEFAULT_PROFILES_FILE
      value: $(env FASTRTPS_DEFAULT_PROFILES_FILE $(find-pkg-share tandem_ros)/config/image_reader.xml)
