"""The peer of node.py: a plain rclpy node that calls Ultralytics' `predict()`. It runs in peers.py's environment.

It is favoured as in peers.py, and takes only the newest frame.
"""

import argparse
import contextlib

import cv2
import numpy as np
import rclpy
from peers import yolo_detectors
from sensor_msgs.msg import Image as ImageMessage
from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesisWithPose

from tandem.bundle.folder import Bundle
from tandem.sources.inputs import open_source


def main() -> None:
    """Answers /tandem/image on /tandem/detections."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", help="for the size of the model's input")
    parser.add_argument("video")
    options = parser.parse_args()
    images = [each.image for each in open_source(options.video).frames(range(4))]
    (predict,) = yolo_detectors(Bundle.open(options.bundle).manifest.task, None, images, exports=False).values()

    rclpy.init(args=[])
    node = rclpy.create_node("plain")
    publisher = node.create_publisher(Detection2DArray, "/tandem/detections", 10)

    def answer(message: ImageMessage) -> None:
        pixels = np.frombuffer(message.data, np.uint8).reshape(message.height, message.width, -1)
        found = predict(cv2.cvtColor(pixels, cv2.COLOR_BGRA2BGR) if message.encoding == "bgra8" else pixels)
        boxes = []
        for (x0, y0, x1, y1), score, name in zip(found.xyxy.tolist(), found.scores.tolist(), found.names, strict=True):
            box = Detection2D(results=[ObjectHypothesisWithPose()])
            box.bbox.center.position.x, box.bbox.center.position.y = (x0 + x1) / 2, (y0 + y1) / 2
            box.bbox.size_x, box.bbox.size_y = x1 - x0, y1 - y0
            box.results[0].hypothesis.class_id, box.results[0].hypothesis.score = name, score
            boxes.append(box)
        publisher.publish(Detection2DArray(header=message.header, detections=boxes))

    node.create_subscription(ImageMessage, "/tandem/image", answer, 1)
    with contextlib.suppress(KeyboardInterrupt, rclpy.executors.ExternalShutdownException):
        rclpy.spin(node)


if __name__ == "__main__":
    main()
