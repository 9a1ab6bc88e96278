"""The pretrained model's process with a small oracle. Its name is a file, and it loads until that exists."""

import os
import time
from pathlib import Path

import numpy as np

from tandem.core.answers import Detections
from tandem.edge.oracle_process import serve


class BrightSpot:
    """Boxes all that is white. A picture that is all white kills it."""

    id, classes = "bright-spot", ("N/A", "Straßenlaterne")

    def __init__(self, name):
        while not Path(name).exists():
            time.sleep(0.02)

    def detect(self, image):
        is_white = image.min(2) > 230
        if is_white.all():
            os._exit(3)
        rows, columns = np.nonzero(is_white)
        if not len(rows):
            return Detections.empty(self.classes)
        box = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        return Detections(np.float32([box]), np.float32([0.9]), np.array([1]), self.classes)


if __name__ == "__main__":
    serve(BrightSpot)
