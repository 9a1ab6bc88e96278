launch:
- arg: {name: bag, description: "The ROS 2 bag to play: its folder, or one file."}
- arg: {name: bundle, description: "The bundle that answers its frames."}
- arg: {name: topic, default: "", description: "The bag's image topic. By default its only camera's."}
- arg: {name: truth_topic, default: "", description: "The bag's true boxes. By default its truth, if it has one."}
- arg: {name: out, default: "", description: "The bag to record. By default replay_DATE_TIME in the current folder."}
- arg: {name: images, default: "false", description: "Record the frames too."}
- arg: {name: score, default: "", description: "A file for the score as JSON."}
- arg: {name: min_ap50, default: "0", description: "The scorer fails if AP50 is lower."}
- arg: {name: rate, default: "1", description: "Times the recorded speed; 0 is as fast as possible."}
- arg: {name: every_frame, default: "true", description: "Wait for each answer. If not, a slow vehicle drops frames."}
- arg: {name: edge, default: "", description: "The edge server, as HOST:PORT."}
- arg: {name: credentials, default: "", description: "The folder that `tandem fleet enrol` made."}
- arg: {name: deadline_ms, default: "100", description: "Longest time from a frame's arrival to its answer."}
- arg: {name: strategy, default: "", description: "A strategy to use for every frame, in place of the selector."}
- arg: {name: min_score, default: "0.3", description: "Boxes that score less are left out."}
- arg: {name: threads, default: "1", description: "CPU threads for inference."}
- arg: {name: namespace, default: /tandem, description: "The namespace of the nodes and their topics."}
- arg:
    name: params
    default: $(find-pkg-share tandem_ros)/config/vehicle.yaml
    description: "A parameter file for the vehicle. What it sets wins over these arguments."

- node:
    pkg: tandem_ros
    exec: bag_player
    namespace: $(var namespace)
    output: screen
    param:
    - {name: bag, value: $(var bag), type: str}
    - {name: topic, value: $(var topic), type: str}
    - {name: truth_topic, value: $(var truth_topic), type: str}
    - {name: rate, value: $(var rate)}
    - {name: every_frame, value: $(var every_frame)}
    env: &large_images
    - {name: MALLOC_MMAP_THRESHOLD_, value: "33554432"}
    - {name: MALLOC_TRIM_THRESHOLD_, value: "134217728"}
    - name: FASTRTPS_DEFAULT_PROFILES_FILE
      value: $(env FASTRTPS_DEFAULT_PROFILES_FILE $(find-pkg-share tandem_ros)/config/large_images.xml)

- node:
    pkg: tandem_ros
    exec: bag_inference
    namespace: $(var namespace)
    output: screen
    param:
    - &sim_time {name: use_sim_time, value: true}
    - &bundle {name: bundle, value: $(var bundle), type: str}
    - {name: edge, value: $(var edge), type: str}
    - {name: credentials, value: $(var credentials), type: str}
    - {name: deadline_ms, value: $(var deadline_ms)}
    - {name: strategy, value: $(var strategy), type: str}
    - {name: min_score, value: $(var min_score)}
    - {name: threads, value: $(var threads)}
    - {from: $(var params)}
    - {name: image_topic, value: image}
    env: *large_images

- node:
    pkg: tandem_ros
    exec: bag_recorder
    namespace: $(var namespace)
    output: screen
    param:
    - *sim_time
    - {name: out, value: $(var out), type: str}
    - {name: images, value: $(var images)}

- node:
    pkg: tandem_ros
    exec: scorer
    namespace: $(var namespace)
    output: screen
    param:
    - *sim_time
    - *bundle
    - {name: out, value: $(var score), type: str}
    - {name: min_ap50, value: $(var min_ap50)}
    - {name: ends_with_truth, value: true}
