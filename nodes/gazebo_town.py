"""Runs the town in Gazebo, steers the shuttle round it, and publishes the truth."""

import math
import os
from contextlib import ExitStack

from geometry_msgs.msg import Twist, Vector3
from nav_msgs.msg import Odometry
from pydantic import Field
from vision_msgs.msg import Detection2DArray

from tandem.gazebo.meshes import CLASS_NAMES
from tandem.gazebo.route import turn_rate
from tandem.gazebo.server import conda_environment, on_loopback, running_town
from tandem.gazebo.settings import WorldSettings
from tandem.gazebo.truth import true_box

from .wiring.messages import corners, stamp_ns
from .wiring.node import TandemNode, run

_LOOK_EVERY_S = 0.2
_CAMERA_FRAME = "camera"  # as in shuttle.sdf; Gazebo gives its boxes another
_REGION = "DontCare"


class TownSettings(WorldSettings):
    """The town's parameters."""

    seconds: float = Field(default=0.0, ge=0, description="End after this much simulated time. 0 never ends.")
    ros_gz: bool = Field(default=False, description="Run the ROS install's Gazebo, in place of the one in `folder`.")


class GazeboTown(TandemNode):
    """Reaches Gazebo through either bridge. At a speed of 0 it leaves `cmd_vel` to others."""

    def __init__(self) -> None:
        super().__init__("gazebo_town", TownSettings)
        self._settings = settings = self.settings(TownSettings)
        environment = on_loopback(os.environ) if settings.ros_gz else conda_environment(settings.folder, os.environ)
        self._first_ns: int | None = None
        self._commands = self.create_publisher(Twist, "cmd_vel", 1)
        self._truth = self.create_publisher(Detection2DArray, "truth", 100)
        self.create_subscription(Detection2DArray, "gazebo/boxes", self._name_boxes, 100)
        if settings.speed_mps:
            self.create_subscription(Odometry, "odometry", self._steer, 1)
        self.get_logger().info("Gazebo is starting.")
        self._stack = ExitStack()
        self._gazebo = self._stack.enter_context(running_town(settings, environment))
        self.every(_LOOK_EVERY_S, self._end_with_gazebo)

    def close(self) -> None:
        """Stops Gazebo, and deletes its files."""
        self._stack.close()

    def _end_with_gazebo(self) -> None:
        self.is_stopping |= not self._gazebo.watch()

    def _steer(self, odometry: Odometry) -> None:
        pose, speed_mps = odometry.pose.pose, self._settings.speed_mps
        yaw = 2 * math.atan2(pose.orientation.z, pose.orientation.w)
        turn = turn_rate(pose.position.x, pose.position.y, yaw, speed_mps)
        self._commands.publish(Twist(linear=Vector3(x=speed_mps), angular=Vector3(z=turn)))

    def _name_boxes(self, message: Detection2DArray) -> None:
        if self._first_ns is None:
            self._first_ns = stamp_ns(message.header)
            self.get_logger().info(f"The camera is running, and the light is {self._settings.light}.")
        if 0 < self._settings.seconds <= (stamp_ns(message.header) - self._first_ns) / 1e9:
            self.get_logger().info(f"The drive has ended, after {self._settings.seconds:g} s.")
            self.is_stopping = True
            return
        message.header.frame_id = _CAMERA_FRAME
        for each in message.detections:
            (left, top, width, height), counts = true_box(corners(each))
            centre = each.bbox.center.position
            centre.x, centre.y, each.bbox.size_x, each.bbox.size_y = left + width / 2, top + height / 2, width, height
            each.header, hypothesis = message.header, each.results[0].hypothesis
            hypothesis.class_id = CLASS_NAMES[int(hypothesis.class_id)] if counts else _REGION
        self._truth.publish(message)


def main() -> None:
    """Runs the node."""
    run(GazeboTown)
