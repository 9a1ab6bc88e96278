launch:
- arg: {name: bundle, default: "", description: "The bundle to start with, until the fleet releases one."}
- arg:
    name: preset
    default: none
    description: "Whose topics to take. zed is the ZED wrapper from 5.1, and zed_legacy the wrapper up to 5.0."
    choice: [{value: none}, {value: zed}, {value: zed_legacy}, {value: carla_ros_bridge}, {value: carla_ros2}]
# A preset is the defaults that it gives to other arguments.
- let: {name: zed.image_topic, value: /zed/zed_node/rgb/color/rect/image}
- let: {name: zed_legacy.image_topic, value: /zed/zed_node/rgb/image_rect_color}
- let: {name: carla_ros_bridge.image_topic, value: /carla/ego_vehicle/rgb_front/image}
- let: {name: carla_ros_bridge.odom_topic, value: /carla/ego_vehicle/odometry}
- let: {name: carla_ros_bridge.use_sim_time, value: "true"}
- let: {name: carla_ros2.image_topic, value: /carla/hero/rgb/image}
- let: {name: carla_ros2.use_sim_time, value: "true"}
- arg:
    name: image_topic
    default: $(var $(var preset).image_topic image)
    description: "The camera's topic: Image or CompressedImage. By default the preset's, or image."
- arg:
    name: odom_topic
    default: $(var $(var preset).odom_topic /odom)
    description: "Odometry, for parked time, braking and turns. By default the preset's, or /odom."
- arg:
    name: use_sim_time
    default: $(var $(var preset).use_sim_time false)
    description: "Follow /clock. By default only under CARLA's presets."
- arg: {name: camera, default: "", description: "A video or a camera such as /dev/video0, to publish on image_topic."}
- arg: {name: edge, default: "", description: "The edge server as HOST:PORT, or several with commas, best first."}
- arg: {name: credentials, default: "", description: "The folder that `tandem fleet enrol` made."}
- arg: {name: store, default: "", description: "A folder or a bucket's URL, for video and releases."}
- arg: {name: keep_days, default: "0", description: "How long video is kept. 0 takes what the store has on record."}
- arg: {name: name, default: "", description: "The name that uploads go by, where there are no credentials."}
- arg: {name: blur, default: "false", description: "Blur heads before recording."}
- arg: {name: wait_for_privacy, default: "false", description: "Send nothing until privacy has said true or false."}
- arg: {name: imu_topic, default: "", description: "An IMU, for braking and turns."}
- arg: {name: encoder, default: libx264, description: "FFmpeg's name of an H.264 encoder."}
- arg: {name: link_kbps, default: "2000", description: "The rate limit for uploads and updates."}
- arg: {name: depot_interface, default: "", description: "The network interface whose data is free, such as wlan0."}
- arg: {name: wait_for_depot, default: "false", description: "Upload through that interface only."}
- arg: {name: monthly_budget_gb, default: "10", description: "Link data a month, for inference, uploads and updates."}
- arg: {name: state_folder, default: ~/.local/state/tandem, description: "For the spool, releases and the data count."}
- arg: {name: deadline_ms, default: "100", description: "Longest time from a frame's arrival to its answer."}
- arg: {name: selector, default: auto, description: "auto, tandem for the fleet's policy, dynamic, or a module:Class."}
- arg: {name: strategy, default: "", description: "A strategy to use for every frame, in place of the selector."}
- arg: {name: max_exit, default: "", description: "Hold the vehicle to this exit."}
- arg: {name: min_score, default: "0.3", description: "Boxes that score less are left out."}
- arg: {name: threads, default: "1", description: "CPU threads for inference."}
- arg: {name: namespace, default: /tandem, description: "The namespace of the nodes and their topics."}
- arg:
    name: params
    default: $(find-pkg-share tandem_ros)/config/vehicle.yaml
    description: "A parameter file. What it sets wins over these arguments."

# Humble has no test for empty text but $(eval), which would run a path as Python. So the variable "camera="
# is set, and any longer name is unset and takes the default.
- let: {name: camera=, value: "false"}

- node:
    pkg: tandem_ros
    exec: split_inference
    namespace: $(var namespace)
    output: screen
    respawn: "true"
    respawn_delay: 0.1
    param:
    - {name: bundle, value: $(var bundle), type: str}
    - &image_topic {name: image_topic, value: $(var image_topic), type: str}
    - {name: edge, value: $(var edge), type: str}
    - &credentials {name: credentials, value: $(var credentials), type: str}
    - &store {name: store, value: $(var store), type: str}
    - &budget {name: monthly_budget_gb, value: $(var monthly_budget_gb)}
    - &state_folder {name: state_folder, value: $(var state_folder), type: str}
    - {name: min_score, value: $(var min_score)}
    - {name: threads, value: $(var threads)}
    - &privacy {name: wait_for_privacy, value: $(var wait_for_privacy)}
    - &deadline {name: deadline_ms, value: $(var deadline_ms)}
    - &selector {name: selector, value: $(var selector), type: str}
    - &strategy {name: strategy, value: $(var strategy), type: str}
    - &max_exit {name: max_exit, value: $(var max_exit), type: str}
    - &sim_time {name: use_sim_time, value: $(var use_sim_time)}
    - &params {from: $(var params)}
    env:
    # So that a node stays down after a user's mistake, or once it has finished.
    - &respawned {name: TANDEM_RESPAWNED, value: "true"}
    - &start {name: TANDEM_START_S, value: $(env TANDEM_START_S 60)}
    - &hang {name: TANDEM_HANG_S, value: $(env TANDEM_HANG_S 10)}
    # Without these, glibc hands each frame's memory back to the kernel and faults it in again.
    - &mmap {name: MALLOC_MMAP_THRESHOLD_, value: "33554432"}
    - &trim {name: MALLOC_TRIM_THRESHOLD_, value: "134217728"}
    # Each arena then keeps the most that it ever held, and each release's threads land in others, of eight a core.
    - {name: MALLOC_ARENA_MAX, value: "2"}
    # Over shared memory the first message to each new subscriber would hold the node up for 0.3 s, and after a
    # restart its frames would come 10 to 25 ms late.
    - &udp
      name: FASTRTPS_DEFAULT_PROFILES_FILE
      value: $(env FASTRTPS_DEFAULT_PROFILES_FILE $(find-pkg-share tandem_ros)/config/image_reader.xml)

- node:
    pkg: tandem_ros
    exec: strategy_selection
    namespace: $(var namespace)
    output: screen
    respawn: "true"
    respawn_delay: 2.0
    param: [*deadline, *selector, *strategy, *max_exit, *credentials, *store, *state_folder, *sim_time, *params]
    env: [*respawned, *udp]

- node:
    if: $(var camera=$(var camera) true)
    pkg: tandem_ros
    exec: camera_driver
    namespace: $(var namespace)
    output: screen
    respawn: "true"
    respawn_delay: 0.5
    param: [{name: source, value: $(var camera), type: str}, *image_topic, *sim_time, *params]
    env:
    - *respawned
    - *start
    - *hang
    - *mmap
    - *trim
    - name: FASTRTPS_DEFAULT_PROFILES_FILE
      value: $(env FASTRTPS_DEFAULT_PROFILES_FILE $(find-pkg-share tandem_ros)/config/large_images.xml)

- let: {name: store=, value: "false"}
- node:
    if: $(var store=$(var store) true)
    pkg: tandem_ros
    exec: uplink_compression
    namespace: $(var namespace)
    output: screen
    respawn: "true"
    respawn_delay: 2.0
    param:
    - *image_topic
    - *credentials
    - *state_folder
    - &name {name: name, value: $(var name), type: str}
    - {name: blur, value: $(var blur)}
    - *privacy
    - {name: odom_topic, value: $(var odom_topic), type: str}
    - {name: imu_topic, value: $(var imu_topic), type: str}
    - {name: encoder, value: $(var encoder), type: str}
    - *sim_time
    - *params
    env: [*respawned, *start, *hang, *mmap, *trim, *udp]

- node:
    if: $(var store=$(var store) true)
    pkg: tandem_ros
    exec: cloud_bridge
    namespace: $(var namespace)
    output: screen
    respawn: "true"
    respawn_delay: 2.0
    param:
    - *store
    - *credentials
    - *state_folder
    - *name
    - *budget
    - {name: keep_days, value: $(var keep_days)}
    - {name: link_kbps, value: $(var link_kbps)}
    - {name: depot_interface, value: $(var depot_interface), type: str}
    - {name: wait_for_depot, value: $(var wait_for_depot)}
    - *sim_time
    - *params
    env: [*respawned, *udp]
