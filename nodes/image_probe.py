"""Waits for one frame on a topic, for `tandem doctor`."""

import time

from pydantic import Field
from std_msgs.msg import Header

from tandem.core.errors import InputError
from tandem.core.frame import Image

from .wiring.image_input import ImageInput, ImageTopicSettings
from .wiring.node import TandemNode, run

_LOOK_EVERY_S = 0.1


class ProbeSettings(ImageTopicSettings):
    """The probe's parameters."""

    timeout_s: float = Field(default=5.0, gt=0, description="How long to wait for a frame.")


class ImageProbe(TandemNode):
    """Prints the first frame's size and ends, or ends with an error that lists the image topics."""

    def __init__(self) -> None:
        super().__init__("image_probe", ProbeSettings)
        settings = self.settings(ProbeSettings)
        self._topic = self.topic(settings.image_topic)
        self._input = ImageInput(self, self._topic, self._report)
        self._give_up_s = time.monotonic() + settings.timeout_s
        self.every(_LOOK_EVERY_S, self._look)

    def _report(self, image: Image, _: Header) -> None:
        print(f"{self._topic} gives {image.shape[1]}x{image.shape[0]}")
        self.is_stopping = True

    def _look(self) -> None:
        if time.monotonic() < self._give_up_s:
            return
        if self._input.broken_frames:
            raise InputError(f"The frames on {self._topic} can't be decoded. Have the camera publish bgr8.")
        kinds = ("/Image", "/CompressedImage")
        topics = {name for name, types in self.get_topic_names_and_types() if types[0].endswith(kinds)}
        raise InputError(
            f"No frame comes on {self._topic}. Start the camera with this ROS_DOMAIN_ID, or set image_topic. "
            f"Other image topics: {', '.join(sorted(topics - {self._topic})) or 'none'}."
        )


def main() -> None:
    """Runs the node."""
    run(ImageProbe)
