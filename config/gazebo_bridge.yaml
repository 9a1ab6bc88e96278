# What ros_gz_bridge carries. Tandem's gazebo_bridge has the same topics. Gazebo renders depth only while it is wanted.
- ros_topic_name: /clock
  gz_topic_name: /clock
  ros_type_name: rosgraph_msgs/msg/Clock
  gz_type_name: gz.msgs.Clock
  direction: GZ_TO_ROS
- ros_topic_name: image
  gz_topic_name: /shuttle/camera/image
  ros_type_name: sensor_msgs/msg/Image
  gz_type_name: gz.msgs.Image
  direction: GZ_TO_ROS
- ros_topic_name: camera_info
  gz_topic_name: /shuttle/camera/camera_info
  ros_type_name: sensor_msgs/msg/CameraInfo
  gz_type_name: gz.msgs.CameraInfo
  direction: GZ_TO_ROS
- ros_topic_name: depth
  gz_topic_name: /shuttle/depth/image
  ros_type_name: sensor_msgs/msg/Image
  gz_type_name: gz.msgs.Image
  direction: GZ_TO_ROS
  lazy: true
- ros_topic_name: gazebo/boxes
  gz_topic_name: /shuttle/truth/boxes
  ros_type_name: vision_msgs/msg/Detection2DArray
  gz_type_name: gz.msgs.AnnotatedAxisAligned2DBox_V
  direction: GZ_TO_ROS
- ros_topic_name: odometry
  gz_topic_name: /shuttle/odometry
  ros_type_name: nav_msgs/msg/Odometry
  gz_type_name: gz.msgs.Odometry
  direction: GZ_TO_ROS
- ros_topic_name: cmd_vel
  gz_topic_name: /shuttle/cmd_vel
  ros_type_name: geometry_msgs/msg/Twist
  gz_type_name: gz.msgs.Twist
  direction: ROS_TO_GZ
