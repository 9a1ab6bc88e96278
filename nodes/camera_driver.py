"""Publishes a video, a folder of images or a camera."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from diagnostic_msgs.msg import DiagnosticStatus
from pydantic import Field
from sensor_msgs.msg import CameraInfo
from sensor_msgs.msg import Image as ImageMessage
from std_msgs.msg import Header

from tandem.sources.inputs import open_source
from tandem.sources.live import Reopening, is_camera
from tandem.sources.playback import PlaybackSettings, play
from tandem.sources.zed import Zed

from .wiring.diagnostics import Diagnosis, publish_diagnostics
from .wiring.image_input import ImageTopicSettings
from .wiring.messages import image_message
from .wiring.node import TandemNode, run

_LOOK_EVERY_S = 0.1
_SETTLE_S = 0.5  # for a new subscriber to find us, and for the last frame to reach it


class CameraSettings(PlaybackSettings, ImageTopicSettings):
    """The camera driver's parameters."""

    frame_id: str = Field(default="camera", description="The coordinate frame in each header.")
    subscribers: int = Field(
        default=1, ge=0, description="Start once the image and camera_info have this many subscribers between them."
    )


class CameraDriver(TandemNode):
    """Starts once someone subscribes, so that a recording's first frames aren't lost, and ends with the recording.

    A camera has no end: while it is unplugged nothing is published, and it is waited for.
    """

    def __init__(self) -> None:
        super().__init__("camera_driver", CameraSettings)
        self._settings = self.settings(CameraSettings)
        self._stop = threading.Event()
        self._live = Reopening(self._settings.source) if is_camera(self._settings.source) else None
        if self._live is None:
            self._frames = play(open_source(self._settings.source), self._settings, self._stop)
        else:
            self._frames = self._live.frames(self._stop)
            publish_diagnostics(self, partial(_diagnose, self._live))
        topic = self.topic(self._settings.image_topic)
        self._images = self.create_publisher(ImageMessage, topic, 2)
        self._infos = self.create_publisher(CameraInfo, f"{topic.rpartition('/')[0]}/camera_info", 10)
        self._player = ThreadPoolExecutor(1)
        self._playing = self._player.submit(self._play)
        self.every(_LOOK_EVERY_S, self._end_with_the_source)

    def close(self) -> None:
        """Releases the source."""
        self._stop.set()
        self._player.shutdown()

    def _play(self) -> None:
        while self._images.get_subscription_count() + self._infos.get_subscription_count() < self._settings.subscribers:
            if self._stop.wait(_LOOK_EVERY_S):
                return
        self._stop.wait(_SETTLE_S)
        for frame in self._frames:
            header = Header(stamp=self.get_clock().now().to_msg(), frame_id=self._settings.frame_id)
            image = image_message(frame.image, header)
            self._images.publish(image)
            self._infos.publish(self._info(image))
        self._stop.wait(_SETTLE_S)

    def _info(self, image: ImageMessage) -> CameraInfo:
        """Only the ZED's SDK knows its lens. Zeros mean uncalibrated."""
        info = CameraInfo(header=image.header, height=image.height, width=image.width)
        if self._live and isinstance(self._live.camera, Zed):
            lens = self._live.camera.pinhole
            info.distortion_model, info.d = "plumb_bob", [0.0] * 5
            info.k = [lens.fx, 0.0, lens.cx, 0.0, lens.fy, lens.cy, 0.0, 0.0, 1.0]
            info.r = [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0]
            info.p = [lens.fx, 0.0, lens.cx, 0.0, 0.0, lens.fy, lens.cy, 0.0, 0.0, 0.0, 1.0, 0.0]
        return info

    def _end_with_the_source(self) -> None:
        if self._playing.done():
            self._playing.result()
            self.get_logger().info(f"{self._settings.source} has been played.")
            self.is_stopping = True


def _diagnose(live: Reopening) -> Diagnosis:
    level = DiagnosticStatus.ERROR if live.fault else DiagnosticStatus.OK
    return Diagnosis(level, live.fault or "ok", {"camera": live.name, "losses": live.losses})


def main() -> None:
    """Runs the node."""
    run(CameraDriver)
