"""A bag's camera, with its calibration and its truth, as the messages to publish again."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tandem.core.errors import InputError
from tandem.sources.bag_camera import BagCamera
from tandem.sources.bag_topics import truth_topic
from tandem.sources.bag_types import CAMERA_INFO, parse, stamp_ns

_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Played:
    """One message, as it was recorded."""

    topic: str  # image, camera_info or truth
    time_ns: int  # when it was recorded
    stamp_ns: int
    content: bytes  # CDR


class BagReplay:
    """The bag's topics go by Tandem's names for them."""

    def __init__(self, camera: BagCamera, truth: str = "") -> None:
        self.camera = camera
        name = camera.topic.name
        beside = name.removesuffix("/compressed").rpartition("/")[0]
        topics = {
            "camera_info": camera.bag.find(f"{beside}/camera_info", CAMERA_INFO),
            "truth": truth_topic(camera.bag, name, truth),
            "image": camera.topic,
        }
        self.topics = {key: each for key, each in topics.items() if each is not None}

    def messages(self) -> Iterator[Played]:
        """In the order of recording. A broken one, which could bring a subscriber down, is left out."""
        names = list(self.topics)
        order = np.concatenate(
            [
                np.column_stack([topic.rows[:, :2], np.full(len(topic), number), np.arange(len(topic))])
                for number, topic in enumerate(self.topics.values())
            ]
        )
        skipped = 0
        for _, time_ns, number, index in map(np.ndarray.tolist, order[np.lexsort(order.T[::-1])]):
            topic = self.topics[names[number]]
            try:
                content = self.camera.bag.content(topic, index)
                message = parse(content, topic.type)
                if topic is self.camera.topic:
                    self.camera.picture(message)
            except InputError as error:
                if topic is self.camera.topic:
                    self.camera.skip(index, error)
                else:
                    skipped += 1
            else:
                yield Played(names[number], time_ns, stamp_ns(message), content)
        if skipped:
            _log.warning("Skipped %d broken messages of truth or camera_info in %s.", skipped, self.camera.bag.name)
