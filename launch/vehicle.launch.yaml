launch:
- arg: {name: bundle, description: "The folder that `tandem train` made."}
- arg: {name: image_topic, default: image, description: "The camera's topic: Image or CompressedImage."}
- arg: {name: camera, default: "", description: "A video or a camera such as /dev/video0, to publish on image_topic."}
- arg: {name: edge, default: "", description: "The edge server, as HOST:PORT. With none, nothing leaves the vehicle."}
- arg: {name: credentials, default: "", description: "The folder that `tandem fleet enrol` made."}
- arg: {name: deadline_ms, default: "100", description: "Longest time from a frame's arrival to its answer."}
- arg: {name: strategy, default: "", description: "A strategy to use for every frame, in place of the selector."}
- arg: {name: max_exit, default: "", description: "Hold the vehicle to this exit."}
- arg: {name: min_score, default: "0.3", description: "Boxes that score less are left out."}
- arg: {name: threads, default: "1", description: "CPU threads for inference."}
- arg: {name: namespace, default: /tandem, description: "The namespace of the nodes and their topics."}
- arg:
    name: params
    default: $(find-pkg-share tandem_ros)/config/vehicle.yaml
    description: "A parameter file. What it sets wins over these arguments."

- node:
    pkg: tandem_ros
    exec: split_inference
    namespace: $(var namespace)
    output: screen
    param:
    - {name: bundle, value: $(var bundle), type: str}
    - &image_topic {name: image_topic, value: $(var image_topic), type: str}
    - {name: edge, value: $(var edge), type: str}
    - {name: credentials, value: $(var credentials), type: str}
    - {name: min_score, value: $(var min_score)}
    - {name: threads, value: $(var threads)}
    - &deadline {name: deadline_ms, value: $(var deadline_ms)}
    - &strategy {name: strategy, value: $(var strategy), type: str}
    - &max_exit {name: max_exit, value: $(var max_exit), type: str}
    - &params {from: $(var params)}
    env: &large_images
    # Without these, glibc hands each frame's memory back to the kernel and faults it in again.
    - {name: MALLOC_MMAP_THRESHOLD_, value: "33554432"}
    - {name: MALLOC_TRIM_THRESHOLD_, value: "134217728"}
    - name: FASTRTPS_DEFAULT_PROFILES_FILE
      value: $(env FASTRTPS_DEFAULT_PROFILES_FILE $(find-pkg-share tandem_ros)/config/large_images.xml)

- node:
    pkg: tandem_ros
    exec: strategy_selection
    namespace: $(var namespace)
    output: screen
    respawn: "true"
    respawn_delay: 2.0
    param: [*deadline, *strategy, *max_exit, *params]

# Humble has no test for empty text but $(eval), which would run a path as Python. So the variable "camera="
# is false, and any longer name is unset and takes the default.
- let: {name: camera=, value: "false"}
- node:
    if: $(var camera=$(var camera) true)
    pkg: tandem_ros
    exec: camera_driver
    namespace: $(var namespace)
    output: screen
    param: [{name: source, value: $(var camera), type: str}, *image_topic, *params]
    env: *large_images
