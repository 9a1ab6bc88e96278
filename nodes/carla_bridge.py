"""Publishes a drive in CARLA: the camera, depth, odometry, true boxes and the clock."""

import array
import math
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, Quaternion, Vector3
from nav_msgs.msg import Odometry
from pydantic import Field
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo
from sensor_msgs.msg import Image as ImageMessage
from std_msgs.msg import Header
from vision_msgs.msg import Detection2DArray

from tandem.carla.geometry import Motion
from tandem.carla.settings import CarlaSettings
from tandem.core.frame import Array
from tandem.depth.pinhole import Pinhole

from .wiring.messages import DetectionMessages, image_message
from .wiring.node import TandemNode, run

if TYPE_CHECKING:
    from tandem.carla.drive import Tick

_LOOK_EVERY_S = 0.1
_SETTLE_S = 0.5  # for a new subscriber to find us, and for the last frame to reach it


class BridgeSettings(CarlaSettings):
    """The bridge's parameters."""

    seconds: float = Field(default=0, ge=0, description="End after this much simulated time. 0 never ends.")
    speed: float = Field(
        default=1, gt=0, description="The most simulated seconds in a real one, where the bridge ticks."
    )
    subscribers: int = Field(default=0, ge=0, description="Start once the image has this many subscribers.")
    frame_id: str = Field(default="camera_optical", description="The camera's optical frame.")


class CarlaBridge(TandemNode):
    """Drives on a thread of its own, which restores CARLA's world before the node ends."""

    def __init__(self) -> None:
        super().__init__("carla_bridge", BridgeSettings)
        self._settings = self.settings(BridgeSettings)
        self._ticks = self.create_publisher(Clock, "/clock", 10)
        self._images = self.create_publisher(ImageMessage, "image", 2)
        self._depths = self.create_publisher(ImageMessage, "depth", 2)
        self._infos = self.create_publisher(CameraInfo, "camera_info", 10)
        self._motions = self.create_publisher(Odometry, "odometry", 10)
        self._truths = self.create_publisher(Detection2DArray, "truth", 100)
        self._boxes = DetectionMessages()
        self._stop = threading.Event()
        self._driver = ThreadPoolExecutor(1)
        self._driving = self._driver.submit(self._drive)
        self.every(_LOOK_EVERY_S, self._end_with_the_drive)

    def close(self) -> None:
        """Waits until the world is restored."""
        self._stop.set()
        self._driver.shutdown()

    def _drive(self) -> None:
        from tandem.carla.drive import joined  # here, so that a missing client is reported in one line

        settings = self._settings
        while self._images.get_subscription_count() < settings.subscribers:
            if self._stop.wait(_LOOK_EVERY_S):
                return
        if self._stop.wait(_SETTLE_S):
            return
        with joined(settings) as drive:
            self.get_logger().info(f"Joined CARLA. {'The bridge' if drive.is_ticking else 'Another client'} ticks.")
            period_s = 1 / settings.fps / settings.speed if drive.is_ticking else 0
            due_s, end_ns = 0.0, math.inf
            while not self._stop.wait(due_s - time.monotonic()):
                due_s = time.monotonic() + period_s
                if (tick := drive.step()) is None:
                    continue
                if settings.seconds:
                    end_ns = min(end_ns, tick.stamp_ns + settings.seconds * 1e9)
                if tick.stamp_ns >= end_ns:
                    break
                self._publish(tick, drive.camera)
        self._stop.wait(_SETTLE_S)

    def _publish(self, tick: "Tick", camera: Pinhole) -> None:
        stamp = Time(sec=tick.stamp_ns // 10**9, nanosec=tick.stamp_ns % 10**9)
        header = Header(stamp=stamp, frame_id=self._settings.frame_id)
        self._ticks.publish(Clock(clock=stamp))
        self._motions.publish(_odometry(tick.motion, stamp))
        self._truths.publish(self._boxes.fill(tick.truth, header))
        self._infos.publish(_camera_info(camera, header))
        self._images.publish(image_message(tick.image, header))
        if self._depths.get_subscription_count():
            self._depths.publish(_depth(tick.depth_m, header))

    def _end_with_the_drive(self) -> None:
        if self._driving.done():
            self._driving.result()
            self.is_stopping = True


def _camera_info(camera: Pinhole, header: Header) -> CameraInfo:
    top, middle, bottom = [camera.fx, 0.0, camera.cx], [0.0, camera.fy, camera.cy], [0.0, 0.0, 1.0]
    return CameraInfo(
        header=header,
        width=camera.width,
        height=camera.height,
        distortion_model="plumb_bob",
        d=[0.0] * 5,
        k=[*top, *middle, *bottom],
        r=[1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0],
        p=[*top, 0.0, *middle, 0.0, *bottom, 0.0],
    )


def _depth(depth_m: Array, header: Header) -> ImageMessage:
    height, width = depth_m.shape
    message = ImageMessage(header=header, height=height, width=width, encoding="32FC1", step=4 * width)
    message.data = array.array("B", depth_m.tobytes())
    return message


def _odometry(motion: Motion, stamp: Time) -> Odometry:
    def filled(kind: Any, values: Array) -> Any:
        return kind(**dict(zip("xyzw", values.tolist(), strict=False)))

    message = Odometry(header=Header(stamp=stamp, frame_id="odom"), child_frame_id="base_link")
    pose, twist = message.pose.pose, message.twist.twist
    pose.position, pose.orientation = filled(Point, motion.position_m), filled(Quaternion, motion.orientation_xyzw)
    twist.linear, twist.angular = filled(Vector3, motion.linear_mps), filled(Vector3, motion.angular_radps)
    return message


def main() -> None:
    """Runs the node."""
    # A closed terminal must not leave the server waiting for a tick.
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
    run(CarlaBridge)
