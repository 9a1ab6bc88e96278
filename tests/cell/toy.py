"""A made-up network with round numbers, and a cell in which a kilobyte takes a millisecond."""

from dataclasses import replace

from tandem.bundle.manifest import Graph, H264Codec, JpegCodec, Manifest, TaskSpec
from tandem.bundle.profile import Profile, StrategyProfile
from tandem.cell.running import play
from tandem.cell.settings import REAL, CellSettings
from tandem.cell.workload import Workload
from tandem.core.strategy import Strategy

EXIT1, EXIT2 = Strategy("exit1", "local", "exit1"), Strategy("exit2", "local", "exit2")
JPEG, VIDEO, LARGE = (
    Strategy(name, "pixels", "exit1", codec, tail, wait_ms=1000)
    for name, codec, tail in (("jpeg", "jpeg", "exit2"), ("video", "video", "large"), ("large", "jpeg", "large"))
)
# So exit1 takes 4 ms and exit2 10 ms. A request is ready after 1 ms, and takes the edge 10 ms or, if large, 20 ms.
STEP_MS = {"stage1": 3, "exit1": 1, "stage2": 6, "exit2": 1, "large": 20, "encode:jpeg": 1, "encode:video": 1}
PAPER = CellSettings(times="measured", vehicles=1, link_mbps=8, tasks_per_s=10, deadline_ms=100)
TANDEM = REAL.changed(vehicles=1, link_mbps=8)


def workload(kind="detect"):
    inputs = {"stage1": "image", "exit1": "stage1", "stage2": "stage1", "exit2": "stage2", "large": "image"}
    manifest = Manifest(
        task=TaskSpec(kind=kind, classes=("a",), class_ids=(0,), width=8, height=8),
        graphs={
            name: Graph(part="0" * 64, inputs=(each,), flops=STEP_MS[name] * 10**6) for name, each in inputs.items()
        },
        codecs={"jpeg": JpegCodec(quality=50), "video": H264Codec(qp=30)},
        strategies=(EXIT1, EXIT2, *(replace(each, wait_ms=0) for each in (JPEG, VIDEO, LARGE))),
    )
    free = {"bytes": 0, "vehicle_flops": 0, "edge_flops": 0, "vehicle_ms": 0, "edge_ms": 0}
    rows = {
        "exit1": {"accuracy": 0.5, "confidence": (0.9, 0.9, 0.2, 0.2), "correctness": (1, 1, 0, 0)},
        "exit2": {"accuracy": 0.75, "confidence": (0.5,) * 4, "correctness": (0, 1, 1, 1)},
        "jpeg": {"accuracy": 0.75, "bytes": 5000, "edge_ms": 10},
        "video": {"accuracy": 0.85, "bytes": 1000, "key_bytes": 4000, "edge_ms": 20},
        "large": {"accuracy": 0.9, "bytes": 5000, "edge_ms": 20},
    }
    aged = {"accuracy_by_age": ((1.0, 0.375), (1000.0, 0.1875))} if kind == "detect" else {}
    measured = {name: StrategyProfile(**free | aged | row) for name, row in rows.items()}
    return Workload(manifest, Profile(strategies=measured, step_ms=STEP_MS, frames=4, truth="made up", device="none"))


def means(cell, plan, intervals=5, start=2):
    return play(cell, lambda _: [plan] * cell.settings.vehicles, intervals).means(start)
