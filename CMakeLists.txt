cmake_minimum_required(VERSION 3.20)
project(tandem_ros)

option(INSTALL_PYTHON_SOURCES "Install the library, the nodes' modules and the command; pip does that itself" ON)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(std_msgs REQUIRED)

file(GLOB messages CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" msg/*.msg)
rosidl_generate_interfaces(${PROJECT_NAME} ${messages} DEPENDENCIES std_msgs)

function(install_program name module destination)
  # A node takes Ctrl-C over once it has imported its libraries. Until then it would end in a traceback.
  if(module MATCHES "^tandem_nodes")
    set(quiet "import signal\n\nsignal.signal(signal.SIGINT, signal.SIG_DFL)\n")
  endif()
  # These run beside inference. Their imports would keep it from a core, and a thread keeps the priority it began with.
  if(name MATCHES "^(cloud_bridge|uplink_compression)$")
    set(polite "import os\n\nos.nice(10)\n")
  endif()
  file(CONFIGURE OUTPUT "programs/${name}"
    CONTENT "#!/usr/bin/env python3\n${quiet}${polite}from ${module} import main\n\nmain()\n")
  file(CHMOD "${PROJECT_BINARY_DIR}/programs/${name}"
    PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
  install(PROGRAMS "${PROJECT_BINARY_DIR}/programs/${name}" DESTINATION ${destination})
endfunction()

file(GLOB node_files CONFIGURE_DEPENDS nodes/[a-z]*.py)
foreach(node_file IN LISTS node_files)
  cmake_path(GET node_file STEM node)
  install_program(${node} tandem_nodes.${node} lib/${PROJECT_NAME})
endforeach()

# rosidl owns the Python package tandem_ros, so the sources go by other names.
if(INSTALL_PYTHON_SOURCES)
  install(DIRECTORY tandem DESTINATION "${PYTHON_INSTALL_DIR}" PATTERN __pycache__ EXCLUDE)
  install(DIRECTORY nodes/ DESTINATION "${PYTHON_INSTALL_DIR}/tandem_nodes" PATTERN __pycache__ EXCLUDE)
  install_program(tandem tandem.cli.main bin)
endif()

install(DIRECTORY config launch sim_worlds DESTINATION share/${PROJECT_NAME})

ament_export_dependencies(rosidl_default_runtime)
ament_package()
