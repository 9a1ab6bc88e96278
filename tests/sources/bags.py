"""Bags of the synthetic drive, written by `rosbags`."""

import cv2
import numpy as np
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

from tandem.sources.bag_types import BOXES, CAMERA_INFO, COMPRESSED_IMAGE, IMAGE, typestore
from tests.synthetic import CLASSES, FPS, scene

START_NS = 1_700_000_000 * 10**9
DELAY_NS = 3_000_000  # from a frame's stamp until it is recorded


def stamp_of(index):
    return START_NS + round(index * 1e9 / FPS)


def new(name, *values):
    package, _, name = name.partition("/")
    return typestore().types[f"{package}/msg/{name}"](*values)


def header(stamp_ns):
    return new("std_msgs/Header", new("builtin_interfaces/Time", *divmod(stamp_ns, 10**9)), "camera")


def raw(picture, stamp_ns, encoding="bgr8"):
    height, width = picture.shape[:2]
    data = np.frombuffer(picture.tobytes(), np.uint8)
    return IMAGE, new("sensor_msgs/Image", header(stamp_ns), height, width, encoding, 0, len(data) // height, data)


def compressed(picture, stamp_ns, suffix=".png", layout="png"):
    data = cv2.imencode(suffix, picture)[1].ravel()
    return COMPRESSED_IMAGE, new("sensor_msgs/CompressedImage", header(stamp_ns), layout, data)


def camera_info(stamp_ns):
    region = new("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
    matrices = [np.zeros(size) for size in (5, 9, 9, 12)]
    return CAMERA_INFO, new("sensor_msgs/CameraInfo", header(stamp_ns), 192, 320, "", *matrices, 0, 0, region)


def boxes(named_boxes, stamp_ns):
    """From (class name, [x, y, w, h]) pairs."""
    pose = new("geometry_msgs/Pose", new("geometry_msgs/Point", 0, 0, 0), new("geometry_msgs/Quaternion", 0, 0, 0, 1))
    pose = new("geometry_msgs/PoseWithCovariance", pose, np.zeros(36))
    found = []
    for name, (x, y, w, h) in named_boxes:
        result = new("vision_msgs/ObjectHypothesisWithPose", new("vision_msgs/ObjectHypothesis", name, 1.0), pose)
        centre = new("vision_msgs/Pose2D", new("vision_msgs/Point2D", x + w / 2, y + h / 2), 0)
        box = new("vision_msgs/BoundingBox2D", centre, w, h)
        found.append(new("vision_msgs/Detection2D", header(stamp_ns), [result], box, ""))
    return BOXES, new("vision_msgs/Detection2DArray", header(stamp_ns), found)


def drive_messages(indices, topic="/camera/image", form=raw, truth=None):
    """(topic, time of recording, (type, message)) for each of those frames, and for its truth if that is named."""
    for index in indices:
        (picture, objects), stamp_ns = scene(index), stamp_of(index)
        yield topic, stamp_ns + DELAY_NS, form(picture, stamp_ns)
        if truth:
            yield truth, stamp_ns + 2 * DELAY_NS, boxes([(CLASSES[key], box) for key, box in objects], stamp_ns)


def write_bag(path, messages, storage="MCAP", packing="NONE"):
    """A message that is bytes is written as it is."""
    writer, connections = Writer(path, version=8, storage_plugin=StoragePlugin[storage]), {}
    writer.set_compression(CompressionMode[packing], CompressionFormat.ZSTD)
    with writer:
        for topic, time_ns, (kind, message) in messages:
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=typestore())
            content = message if isinstance(message, bytes) else typestore().serialize_cdr(message, kind)
            writer.write(connections[topic], time_ns, content)
    return path
