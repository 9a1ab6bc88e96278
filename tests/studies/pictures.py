"""A small data set in each form that CIFAR-10 comes in."""

import cv2
import numpy as np

CLASSES = ("blue", "green", "red")


def squares(seed, count):
    """Noise with a square of one colour somewhere, sorted by that colour."""
    random = np.random.default_rng(seed)
    images, labels = random.integers(0, 100, (count, 32, 32, 3), np.uint8), np.arange(count) * 3 // count
    for image, label, (x, y) in zip(images, labels, random.integers(0, 16, (count, 2)), strict=True):
        image[y : y + 16, x : x + 16, label] = 250
    return images, labels


def write_archives(folder, train=300, test=30):
    for seed, (part, count) in enumerate({"train": train, "test": test}.items()):
        images, labels = squares(seed, count)
        jpegs = [cv2.imencode(".jpg", each)[1].ravel() for each in images]
        offsets = np.cumsum([0, *map(len, jpegs)])
        np.savez(folder / f"{part}.npz", jpeg=np.concatenate(jpegs), offsets=offsets, labels=labels, classes=CLASSES)
    return folder


def write_files(folder, train=300, test=30):
    for seed, (part, count) in enumerate({"train": train, "test": test}.items()):
        for number, (image, label) in enumerate(zip(*squares(seed, count), strict=True)):
            (folder / part / CLASSES[label]).mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(folder / part / CLASSES[label] / f"{number}.png"), image)
    return folder
