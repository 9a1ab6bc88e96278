"""Which of a bag's topics is the camera, and which the truth."""

import re

from tandem.core.errors import InputError
from tandem.sources.bag import Bag, Topic, listing
from tandem.sources.bag_types import BOXES, COMPRESSED_IMAGE, IMAGE

_COMPRESSED = "/compressed"
_DEPTH_FORMAT = re.compile(r"(16[us]|32[fs]|64f)c\d|compresseddepth", re.IGNORECASE)
_RAW_SHARE = 0.9  # of the compressed form's frames; a recorder that can't keep up loses raw ones first
_PROBED = 5


def image_topic(bag: Bag, name: str = "") -> Topic:
    """The topic of that name, or else the bag's only camera. InputError lists the topics to choose from."""
    images = [each for each in bag.topics if each.type in (IMAGE, COMPRESSED_IMAGE) and len(each)]
    if not images:
        fault = "has no Image or CompressedImage messages" if any(map(len, bag.topics)) else "holds no messages"
        advice = "It is cut off, so copy it again" if bag.is_cut_off else "Record a camera's topic"
        raise InputError(f"The bag {bag.name} {fault}. {advice}. Its topics: {listing(bag.topics)}.")
    if name:
        topic = bag.find(name, IMAGE, COMPRESSED_IMAGE) or bag.find(name + _COMPRESSED, COMPRESSED_IMAGE)
        if topic is None:
            raise InputError(f"The bag {bag.name} has no images on {name}. Choose one of: {listing(images)}.")
        return topic
    pictures = [each for each in images if not _is_depth(bag, each)]
    pictures = [each for each in pictures if not each.name.endswith("/overlay")] or pictures  # Tandem's own drawing
    if len({each.name.removesuffix(_COMPRESSED) for each in pictures}) != 1:
        fault = "several cameras" if pictures else "only images that look like depth"
        raise InputError(
            f"The bag {bag.name} has {fault}: {listing(pictures or images)}. "
            f"Choose one with --topic, or as in {bag.name}:{(pictures or images)[0].name}."
        )
    return max(pictures, key=lambda each: len(each) * (1 if each.type == IMAGE else _RAW_SHARE))


def truth_topic(bag: Bag, camera: str = "", name: str = "") -> Topic | None:
    """The topic of that name, or else the one called `truth` in the camera's namespace or the nearest above it.

    With one camera, or none given, any one `truth` will do. Boxes under another name may well be a detector's.
    """
    boxes = [each for each in bag.topics if each.type == BOXES and len(each)]
    if name:
        if (topic := bag.find(name, BOXES)) is None:
            raise InputError(f"The bag {bag.name} has no boxes on {name}. Its Detection2DArray: {listing(boxes)}.")
        return topic
    named = [each for each in boxes if each.name.endswith("/truth")]
    above = [each for each in named if camera.startswith(each.name.removesuffix("truth"))]
    if above:
        return max(above, key=lambda each: len(each.name))
    cameras = {each.name.removesuffix(_COMPRESSED) for each in bag.topics if each.type in (IMAGE, COMPRESSED_IMAGE)}
    return named[0] if len(named) == 1 and (len(cameras) == 1 or not camera) else None


def _is_depth(bag: Bag, topic: Topic) -> bool:
    """By what it holds, since a depth camera's colour topic often has `depth` in its name."""
    for index in range(min(len(topic), _PROBED)):
        try:
            message = bag.message(topic, index)
        except InputError:
            continue
        layout = message.encoding if topic.type == IMAGE else message.format
        return bool(_DEPTH_FORMAT.search(layout)) or (layout.startswith("mono16") and "depth" in topic.name.lower())
    return False
