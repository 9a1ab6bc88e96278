"""The detectors that Tandem is timed against, each on one thread, from a BGR frame to boxes in its pixels.

Whatever is in doubt favours the peer. With random weights it finds almost no boxes, so it pays almost nothing for
suppression, while Tandem pays for real ones. The exported YOLO gets Tandem's own resizing in place of Ultralytics'.
"""

# ruff: noqa: E402

import os
import sys
import tempfile

# These are read on import: no usage reports, online checks or installs, and no change to the user's own settings.
_WORK = tempfile.TemporaryDirectory(prefix="tandem-peers-")
os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_VERBOSE="0", YOLO_CONFIG_DIR=_WORK.name)
os.environ.update(NNCF_CI="1", ORT_DISABLE_TELEMETRY="1")
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import contextlib
import copy
import math
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import nncf
import numpy as np
import onnxruntime as ort
import openvino as ov
import torch
from torchvision.models import detection
from ultralytics import YOLO
from ultralytics.engine.exporter import Exporter
from ultralytics.utils.export.openvino import torch2openvino

from tandem.bundle.manifest import TaskSpec
from tandem.core.answers import Detections
from tandem.core.frame import Array, Image
from tandem.runtime.detect import MIN_SCORE, DetectTask, fitted_size

Detector = Callable[[Image], Detections]

_YOLO_STRIDE = 32
_YOLO_IOU = 0.7  # its default
_SURE_OF_BACKGROUND = 10.0  # a logit


def yolo_detectors(
    task: TaskSpec, weights: Path | None, images: Sequence[Image], exports: bool = True
) -> dict[str, Detector]:
    """The stock YOLO26n at the task's size: by `predict()`, and by its own exports on each runtime."""
    width, height = (math.ceil(side / _YOLO_STRIDE) * _YOLO_STRIDE for side in (task.width, task.height))
    letterbox = DetectTask(task.model_copy(update={"width": width, "height": height})).prepare
    blobs = [_blob(letterbox(each)) for each in images]
    torch.manual_seed(0)
    yolo = YOLO(weights.resolve(strict=True) if weights else "yolo26n.yaml")
    if weights is None:
        _settle_norms(yolo.model, torch.from_numpy(np.concatenate(blobs[:4])))
    classes = tuple(yolo.names.values())

    def predict(image: Image) -> Detections:
        rows = yolo.predict(image, imgsz=(height, width), conf=MIN_SCORE, device="cpu", verbose=False)[0].boxes.data
        return Detections(rows[:, :4].numpy(), rows[:, 4].numpy(), rows[:, 5].long().numpy(), classes)

    def warm_up() -> None:
        predict(images[0])
        torch.set_num_threads(1)  # after the first call, which sets a number of its own

    if not exports:
        warm_up()
        return {"yolo26n predict()": predict}

    def export(kind: str) -> tuple[Exporter, str]:
        network = copy.deepcopy(yolo.model)
        network.pt_path = str(Path(_WORK.name, "yolo.pt"))  # an export is written beside this
        exporter = Exporter(overrides={"format": kind, "imgsz": (height, width), "batch": 1, "device": "cpu"})
        return exporter, exporter(model=network)

    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    session = ort.InferenceSession(export("onnx")[1], options, providers=["CPUExecutionProvider"])
    exporter, folder = export("openvino")
    nncf.disable_logging()  # which holds on to the standard output
    with contextlib.redirect_stdout(sys.stderr):
        int8 = torch2openvino(
            exporter.model, exporter.im, quantize=8, calibration_dataset=nncf.Dataset(blobs), int8_detect=True
        )

    def end_to_end(network: Callable[[Array], Array]) -> Detector:
        def detect(image: Image) -> Detections:
            size = (image.shape[1], image.shape[0])
            fitted = fitted_size(size, width, height)
            return _yolo_boxes(network(letterbox(image))[0], classes).scaled(size[0] / fitted[0], size[1] / fitted[1])

        return detect

    warm_up()
    return {
        "yolo26n predict()": predict,
        "yolo26n onnxruntime": end_to_end(lambda tensor: session.run(None, {"images": _blob(tensor)})[0]),
        "yolo26n openvino": end_to_end(_on_openvino(ov.Core().read_model(Path(folder, "yolo.xml")))),
        "yolo26n openvino int8": end_to_end(_on_openvino(int8)),
    }


def ssdlite_detector(task: TaskSpec, weights: Path | None, images: Sequence[Image]) -> Detector:
    """SSDLite320 with torchvision's COCO weights from a file, or with random ones and only the task's classes."""
    coco = detection.SSDLite320_MobileNet_V3_Large_Weights.COCO_V1.meta["categories"]
    classes = tuple(coco) if weights else ("background", *task.classes)
    torch.manual_seed(0)
    network = detection.ssdlite320_mobilenet_v3_large(
        weights=None, weights_backbone=None, num_classes=len(classes), score_thresh=MIN_SCORE
    )
    if weights:
        network.load_state_dict(torch.load(weights, weights_only=True))
    else:
        batch = torch.from_numpy(cv2.dnn.blobFromImages(images[:4], 2 / 255, (320, 320), (127.5,) * 3, swapRB=True))
        _settle_norms(network.backbone, batch)
        for head in network.head.classification_head.module_list:
            head[-1].bias.data[:: len(classes)] = _SURE_OF_BACKGROUND
    network.eval()
    torch.set_num_threads(1)

    @torch.inference_mode()
    def detect(image: Image) -> Detections:
        # Resizing the bytes first spares the network's own transform a whole frame of floats.
        found = network([torch.from_numpy(_blob(cv2.resize(image, (320, 320))[None])[0])])[0]
        boxes = Detections(found["boxes"].numpy(), found["scores"].numpy(), found["labels"].numpy(), classes)
        return boxes.scaled(image.shape[1] / 320, image.shape[0] / 320)

    return detect


def _blob(tensor: Array) -> Array:
    """Float RGB [1, 3, height, width] from uint8 BGR [1, height, width, 3]."""
    return cv2.dnn.blobFromImage(tensor[0], 1 / 255, swapRB=True)


def _settle_norms(network: torch.nn.Module, batch: torch.Tensor) -> None:
    """Fits the batch norms to real pictures. Else random activations fade into denormal numbers, which are slow."""
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        network.train()(batch)
    network.eval()


def _on_openvino(network: ov.Model) -> Callable[[Array], Array]:
    """The network with its normalisation inside the graph, so that it takes the resized bytes as they are."""
    steps = ov.preprocess.PrePostProcessor(network)
    given = steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
    given.set_color_format(ov.preprocess.ColorFormat.BGR)
    steps.input().model().set_layout(ov.Layout("NCHW"))
    steps.input().preprocess().convert_color(ov.preprocess.ColorFormat.RGB).convert_element_type(ov.Type.f32).scale(255)
    config = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": 1, "ENABLE_CPU_PINNING": False}
    request = ov.Core().compile_model(steps.build(), "CPU", config).create_infer_request()
    return lambda tensor: request.infer([tensor], share_inputs=True, share_outputs=True)[0]


def _yolo_boxes(output: Array, classes: tuple[str, ...]) -> Detections:
    """The boxes in [4 + classes, cells]: centre and size, then each class's score."""
    rows = output[:, output[4:].max(0) > MIN_SCORE].T
    if len(rows) == 0:
        return Detections.empty(classes)
    scores, labels = rows[:, 4:].max(1), rows[:, 4:].argmax(1)
    corners, sizes = rows[:, :2] - rows[:, 2:4] / 2, rows[:, 2:4]
    kept = cv2.dnn.NMSBoxesBatched(np.hstack([corners, sizes]), scores, labels.astype(np.int32), 0, _YOLO_IOU)
    return Detections(np.hstack([corners, corners + sizes]), scores, labels, classes)[np.asarray(kept, np.intp)]
