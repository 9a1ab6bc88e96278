# The part of vision_msgs 4 that Tandem publishes, for the pip build: there is no wheel of it.
# Names, types and order of the fields must stay as they are, or other ROS 2 nodes can't read them.
cmake_minimum_required(VERSION 3.20)
project(vision_msgs)

find_package(ament_cmake REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(std_msgs REQUIRED)

file(GLOB messages RELATIVE "${PROJECT_SOURCE_DIR}" msg/*.msg)
rosidl_generate_interfaces(${PROJECT_NAME} ${messages} DEPENDENCIES geometry_msgs std_msgs)
ament_package()
