"""A made-up drive that a detector can learn in seconds: red cars and blue people over a textured road."""

import json

import cv2
import numpy as np

from tandem.reports.video import VideoWriter

WIDTH, HEIGHT, FPS, FRAMES = 320, 192, 15, 90
CLASSES = {1: "person", 3: "car"}


def scene(index):
    """Frame `index`, and its boxes as (class id, [x, y, w, h])."""
    texture = np.random.default_rng(0).integers(70, 150, (HEIGHT // 8, WIDTH // 8, 3), np.uint8)
    image = np.roll(cv2.resize(texture, (WIDTH, HEIGHT)), 3 * index, axis=1)
    boxes = [
        (3, [10 + 2 * index, 110 + index // 5, 60 + index // 6, 36]),
        (1, [280 - 2 * index, 20 + index // 4, 20, 52]),
    ]
    for class_id, (x, y, w, h) in boxes:
        image[y : y + h, x : x + w] = (30, 30, 220) if class_id == 3 else (220, 60, 30)
    return image, boxes


def write_drive(video, labels):
    annotations = []
    with VideoWriter(video, FPS) as writer:
        for index in range(FRAMES):
            image, boxes = scene(index)
            writer.write(image)
            annotations += [{"image_id": index, "category_id": class_id, "bbox": box} for class_id, box in boxes]
    content = {
        "images": [{"id": index, "width": WIDTH, "height": HEIGHT} for index in range(FRAMES)],
        "categories": [{"id": class_id, "name": name} for class_id, name in CLASSES.items()],
        "annotations": [{"id": number, **each} for number, each in enumerate(annotations, 1)],
    }
    labels.write_text(json.dumps(content))
