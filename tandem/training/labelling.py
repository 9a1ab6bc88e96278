"""The oracle's labels, cached by the content of the frame and of the oracle."""

import contextlib
import hashlib
import zipfile

import numpy as np

from tandem.core.answers import Detections
from tandem.core.files import cache_folder
from tandem.core.frame import Frame, Image
from tandem.models.oracle import Oracle, open_oracle
from tandem.scoring.truth import Truth, truth_from_oracle

_CACHE_FORMAT = 1


class Labeller:
    """Asks the oracle only about pictures that it hasn't seen. Without `cache`, it reads and leaves nothing on disk."""

    def __init__(self, oracle: str | Oracle, cache: bool = True) -> None:
        self.oracle = open_oracle(oracle) if isinstance(oracle, str) else oracle
        self._folder = cache_folder() / f"labels-{_CACHE_FORMAT}" / self.oracle.id if cache else None

    def truth(self, frame: Frame) -> Truth:
        """The oracle's boxes as the frame's truth."""
        return truth_from_oracle(self.label(frame.image), (frame.image.shape[1], frame.image.shape[0]))

    def label(self, image: Image) -> Detections:
        """The oracle's boxes, of all its classes."""
        if self._folder is None:
            return self.oracle.detect(image)
        key = hashlib.sha256(np.ascontiguousarray(image).data)
        key.update(repr(image.shape).encode())
        path = self._folder / f"{key.hexdigest()}.npz"
        # An entry that is missing, or was cut off, is made again.
        with contextlib.suppress(OSError, EOFError, ValueError, zipfile.BadZipFile), path.open("rb") as file:
            stored = np.load(file)
            return Detections(stored["xyxy"], stored["scores"], stored["labels"], self.oracle.classes)
        found = self.oracle.detect(image)
        with contextlib.suppress(OSError):  # a full or read-only cache costs only time
            self._folder.mkdir(parents=True, exist_ok=True)
            np.savez(path, xyxy=found.xyxy, scores=found.scores, labels=found.labels)
        return found
