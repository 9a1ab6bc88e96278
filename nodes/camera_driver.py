"""Publishes a video, a folder of images or a V4L2 camera."""

import threading
from concurrent.futures import ThreadPoolExecutor

from pydantic import Field
from sensor_msgs.msg import CameraInfo
from sensor_msgs.msg import Image as ImageMessage
from std_msgs.msg import Header

from tandem.sources.inputs import open_source
from tandem.sources.playback import PlaybackSettings, play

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
    """Starts once someone subscribes, so that a recording's first frames aren't lost, and ends with the recording."""

    def __init__(self) -> None:
        super().__init__("camera_driver", CameraSettings)
        self._settings = self.settings(CameraSettings)
        self._source = open_source(self._settings.source)
        topic = self.topic(self._settings.image_topic)
        self._images = self.create_publisher(ImageMessage, topic, 2)
        self._infos = self.create_publisher(CameraInfo, f"{topic.rpartition('/')[0]}/camera_info", 10)
        self._stop = threading.Event()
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
        for frame in play(self._source, self._settings, self._stop):
            header = Header(stamp=self.get_clock().now().to_msg(), frame_id=self._settings.frame_id)
            image = image_message(frame.image, header)
            self._images.publish(image)
            self._infos.publish(CameraInfo(header=header, height=image.height, width=image.width))  # uncalibrated
        self._stop.wait(_SETTLE_S)

    def _end_with_the_source(self) -> None:
        if self._playing.done():
            self._playing.result()
            self.get_logger().info(f"{self._source.name} has been played.")
            self.is_stopping = True


def main() -> None:
    """Runs the node."""
    run(CameraDriver)
