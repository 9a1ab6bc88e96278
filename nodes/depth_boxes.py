"""Places each detection in metres, from a depth image."""

import math
import time

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Point, Pose, Quaternion, Vector3
from pydantic import Field
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo
from sensor_msgs.msg import Image as ImageMessage
from std_msgs.msg import Header
from vision_msgs.msg import BoundingBox3D, Detection2D, Detection2DArray, Detection3D, Detection3DArray

from tandem.core.errors import InputError
from tandem.depth.images import DepthImage
from tandem.depth.locating import locate
from tandem.depth.pairing import Pairing, PairingSettings
from tandem.sources.pinhole import Pinhole

from .wiring.diagnostics import Diagnosis, publish_diagnostics
from .wiring.image_subscription import ImageSubscription
from .wiring.messages import corners, stamp_ns
from .wiring.node import TandemNode, run

_LOOK_EVERY_S = 0.1
_QUEUE = 5
_STALE_S = 2.0
_REPEAT_WARNING_S = 30.0


class DepthSettings(PairingSettings):
    """The depth node's parameters."""

    depth_topic: str = Field(default="depth", min_length=1, description="Depth, registered to the colour image.")
    camera_info_topic: str = Field(default="camera_info", min_length=1, description="The colour image's CameraInfo.")


class DepthBoxes(TandemNode):
    """Publishes every box of a frame that has a depth image, and nothing for a frame that has none."""

    def __init__(self) -> None:
        super().__init__("depth_boxes", DepthSettings)
        settings = self.settings(DepthSettings)
        self._depth_topic, self._info_topic = self.topic(settings.depth_topic), self.topic(settings.camera_info_topic)
        self._pairing: Pairing[Detection2DArray, DepthImage] = Pairing(settings)
        self._camera: Pinhole | None = None
        self._frame_id = ""
        self._camera_fault = f"Nothing has come on {self._info_topic}. Start the camera, or set camera_info_topic."
        self._no_depth = self._depth_fault = f"Nothing comes on {self._depth_topic}. Start it, or set depth_topic."
        self._started_s = time.monotonic()
        self._published_s = self._depth_s = self._boxes_s = -math.inf
        self._counts = {"frames": 0, "broken_depth_images": 0, "boxes_without_depth": 0}
        self._lacks_depth = False
        self._output = self.create_publisher(Detection3DArray, "detections_3d", 10)
        self.create_subscription(Detection2DArray, "detections", self._take_boxes, 10)
        self.create_subscription(CameraInfo, self._info_topic, self._take_info, qos_profile_sensor_data)
        ImageSubscription(self, self._depth_topic, {"sensor_msgs/msg/Image": ImageMessage}, _QUEUE, self._take_depth)
        self.every(_LOOK_EVERY_S, self._publish)
        publish_diagnostics(self, self._diagnose)

    def _take_info(self, message: CameraInfo) -> None:
        try:
            self._camera, self._frame_id = Pinhole.of_camera_info(message), message.header.frame_id
        except InputError as error:
            self._camera, self._camera_fault = None, f"The CameraInfo on {self._info_topic} can't be used. {error}"

    def _take_depth(self, message: ImageMessage) -> None:
        try:
            self._pairing.add_depth(stamp_ns(message.header), DepthImage.decode(message))
        except InputError as error:
            self._counts["broken_depth_images"] += 1
            self._depth_fault = f"An image on {self._depth_topic} can't be used. {error}"
        else:
            self._depth_s, self._depth_fault = time.monotonic(), self._no_depth
            self._publish()

    def _take_boxes(self, message: Detection2DArray) -> None:
        self._boxes_s = time.monotonic()
        self._pairing.add_boxes(stamp_ns(message.header), message, self._boxes_s)
        self._publish()

    def _publish(self) -> None:
        for found, depth in self._pairing.take(time.monotonic()):
            if self._camera is None:
                continue
            header = Header(stamp=found.header.stamp, frame_id=self._frame_id or found.header.frame_id)
            names = [box.results[0].hypothesis.class_id if box.results else "" for box in found.detections]
            centres, sizes = locate(np.array([corners(box) for box in found.detections]), names, depth, self._camera)
            placed = zip(found.detections, centres.tolist(), sizes.tolist(), strict=True)
            self._output.publish(Detection3DArray(header=header, detections=[_box(header, *each) for each in placed]))
            unknown = int(np.isnan(centres[:, 2]).sum())
            self._counts["frames"] += 1
            self._counts["boxes_without_depth"] += unknown
            self._published_s, self._lacks_depth = time.monotonic(), unknown > 0

    def _diagnose(self) -> Diagnosis:
        values = {**self._counts, "frames_without_depth": self._pairing.unpaired}
        fresh_s = time.monotonic() - _STALE_S
        if self._published_s > fresh_s:
            if self._lacks_depth:
                return Diagnosis(DiagnosticStatus.WARN, "An object has no usable depth.", values)
            return Diagnosis(DiagnosticStatus.OK, "OK", values)
        if self._depth_s < fresh_s:
            fault = self._depth_fault
        elif self._camera is None:
            fault = self._camera_fault
        elif self._boxes_s < fresh_s:
            fault = f"Nothing comes on {self.topic('detections')}. Start the vehicle in this namespace."
        else:
            fault = "No depth image has the stamp of the detections. Use one camera's topics, or raise max_skew_ms."
        if self._started_s < fresh_s - _STALE_S:
            self.get_logger().warning(f"No 3D boxes. {fault}", throttle_duration_sec=_REPEAT_WARNING_S)
        return Diagnosis(DiagnosticStatus.ERROR, fault, values)


def _box(header: Header, box: Detection2D, centre: list[float], size: list[float]) -> Detection3D:
    pose = Pose(position=Point(x=centre[0], y=centre[1], z=centre[2]), orientation=Quaternion(w=1.0))
    for result in box.results:
        result.pose.pose = pose  # else it would place the object at zero
    extent = BoundingBox3D(center=pose, size=Vector3(x=size[0], y=size[1], z=size[2]))
    return Detection3D(header=header, results=box.results, bbox=extent, id=box.id)


def main() -> None:
    """Runs the node."""
    run(DepthBoxes)
