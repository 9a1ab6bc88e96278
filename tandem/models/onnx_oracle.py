"""A user's ONNX detector as the oracle."""

from pathlib import Path

import numpy as np

from tandem.bundle.folder import Bundle
from tandem.core.answers import Detections
from tandem.core.frame import Image
from tandem.importing.names import UNUSED
from tandem.importing.settings import ImportSettings
from tandem.importing.wrapping import SURE_SCORE, wrapped
from tandem.runtime.engine import open_engine
from tandem.runtime.model import Model

_MAX_CLASS_ID = 10_000


class OnnxOracle:
    """An ONNX file, read as `tandem import` reads it; or a bundle, which has had that command's options."""

    def __init__(self, path: Path) -> None:
        bundle = Bundle.open(path) if path.is_dir() else wrapped(path, ImportSettings())
        self._model = Model(bundle, engine=open_engine(name="onnxruntime"))  # it keeps float32
        self._exit = bundle.manifest.exits[-1]
        task = bundle.manifest.task
        keeps_ids = len(set(task.class_ids) & set(range(_MAX_CLASS_ID))) == len(task.classes)
        self._labels = np.array(task.class_ids if keeps_ids else range(len(task.classes)), np.int64)
        names = dict(zip(self._labels.tolist(), task.classes, strict=True))
        self.classes = tuple(names.get(number, UNUSED) for number in range(max(names) + 1))
        self.id = bundle.id
        self.sure_score = float(bundle.manifest.origin.get(SURE_SCORE, 0.5))

    def detect(self, image: Image) -> Detections:
        """The model's boxes, with its own scores."""
        found = self._model.detect(image, self._exit)
        return Detections(found.xyxy, found.scores, self._labels[found.labels], self.classes)
