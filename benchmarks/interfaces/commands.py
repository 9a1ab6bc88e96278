"""The commands, and programs that use the Python interface, each timed as a process."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from tandem.launching.isolation import isolated

_FRAMES = "import tandem; from tandem.sources.inputs import open_source; frames = open_source('{video}').frames()"
_VEHICLE = (
    "from tandem.policy.requirements import Requirements; from tandem.vehicle.driver import Vehicle; "
    "from tandem.vehicle.settings import VehicleSettings; import queue; out = queue.Queue(); "
    "vehicle = Vehicle(VehicleSettings(bundle='{bundle}'), Requirements(), out.put); "
    "[vehicle.submit(each) or out.get() is None for each in frames]; vehicle.close()"
)
_PROGRAMS = {"tandem": [sys.executable, "-m", "tandem"], "python": [sys.executable], "ffmpeg": ["ffmpeg", "-nostdin"]}
_PATIENCE_S = 600
_ONNX = "from tests.importing.graphs import yolov8; yolov8('model.onnx')"
_AMOUNTS = {  # what else grows with the input
    "small": {"frames": 10, "seconds": 5, "laps": 1, "length": 101},
    "large": {"frames": 100, "seconds": 50, "laps": 30, "length": 442},
}


class Case(NamedTuple):
    """Cases run in order in one folder, so later ones read what earlier ones wrote."""

    name: str
    line: str
    until: str = ""  # it is interrupted at the first line of its output that has this, be that a refusal
    is_sized: bool = True  # else it runs for the first size only


CASES = (
    Case("`--help`", "tandem --help", is_sized=False),
    Case("`info`", "tandem info {bundle}", is_sized=False),
    Case("`info --measure-vehicle`", "tandem info {bundle} --measure-vehicle times.json", is_sized=False),
    Case("FFmpeg alone, to BGR", "ffmpeg -loglevel error -i {video} -pix_fmt bgr24 -f null -"),
    Case("`detect`, to JSON", "tandem detect {video} --bundle {bundle} --out boxes.json"),
    Case("`detect`, to video", "tandem detect {video} --bundle {bundle} --out boxes.mp4"),
    Case("`eval`, 10 or 100 frames", "tandem eval {video} --bundle {bundle} --labels truth.json --max-frames {frames}"),
    Case("`track`, 354 or 10,620 frames", "tandem track det.txt --out tracks.txt"),
    Case(
        "`replay`, 5 or 50 s",
        "tandem replay {video} --bundle {bundle} --labels truth.json --frames {frames} --seconds {seconds} "
        "--trace {data}/traces/Verizon-LTE-short.up --report replay.html",
    ),
    Case("`import`, a toy graph", "tandem import model.onnx --out imported", is_sized=False),
    Case("`doctor`", "tandem doctor --bundle {bundle} --camera {video}"),
    Case("`fleet init`", "tandem fleet init fleet --store store --keep-days 1", is_sized=False),
    Case("`fleet enrol`", "tandem fleet enrol fleet car", is_sized=False),
    Case("`fleet promote`", "tandem fleet promote fleet {bundle}", is_sized=False),
    Case("`fleet status`", "tandem fleet status fleet", is_sized=False),
    Case("`fleet renew`", "tandem fleet renew fleet", is_sized=False),
    Case("`fleet policies`", "tandem fleet policies fleet --store s3://bucket", is_sized=False),
    Case("`fleet rollback`", "tandem fleet rollback fleet", is_sized=False),
    Case("`fleet forget`, no video", "tandem fleet forget fleet --vehicle car --all-times", is_sized=False),
    Case("`fleet revoke`", "tandem fleet revoke fleet car", is_sized=False),
    Case("`cloud --once`, no video", "tandem cloud --store store --credentials fleet/cloud --once", is_sized=False),
    Case("`export`, no samples", "tandem export store --out samples", "sample", is_sized=False),
    Case("`edge`, until it serves", "tandem edge --bundle {bundle} --listen 127.0.0.1:0", "Serving", is_sized=False),
    Case("`launch`, until it is ready", "tandem launch vehicle bundle:={bundle} state_folder:=car", "is ready", False),
    Case("`train`, until it labels", "tandem train {video} --out trained", "Labelling"),
    Case("`train --labels`, until it learns", "tandem train {video} --labels truth.json --out taught", "Training"),
    Case("`demo`, until it labels", "tandem demo {video}", "The oracle labels"),
    Case("`study lane`, one run of 4 s", "tandem study lane --seeds 1 --seconds 4", is_sized=False),
    Case("`study fleet`, until it reports", "tandem study fleet --processes 1", "] ", is_sized=False),
    Case("`study splits`", "tandem study splits {bundle}", is_sized=False),
    Case("`study networks`, until it trains", "tandem study networks {data}/cifar10 --out nets", "Starting", False),
    Case("Python: `load`, one frame", f"python -c \"{_FRAMES}; tandem.load('{{bundle}}').detect(next(frames).image)\""),
    Case(
        "Python: `detect`, every frame",
        f"python -c \"{_FRAMES}; model = tandem.load('{{bundle}}'); [model.detect(each.image) for each in frames]\"",
    ),
    Case("Python: `Vehicle`, every frame", f'python -c "{_FRAMES}; {_VEHICLE}"'),
)


def command_rows(bundle: Path, data: Path, videos: Mapping[str, Path], only: re.Pattern[str]) -> Iterator[list[str]]:
    """Each case's name, and its figures for each size."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # in a background job, the children would ignore it
    environment = isolated(os.environ) | {"PYTHONPATH": str(Path(__file__).parents[2])}
    folders = {size: video.with_suffix("") for size, video in videos.items()}
    for size, folder in folders.items():
        (folder / "store").mkdir(parents=True)
        _write_laps(data / "mot15/ETH-Sunnyday/det.txt", _AMOUNTS[size]["laps"], folder / "det.txt")
        _write_truth(_AMOUNTS[size]["length"], folder / "truth.json")
    subprocess.run([sys.executable, "-c", _ONNX], cwd=next(iter(folders.values())), env=environment, check=True)
    for case in filter(lambda each: only.search(each.name), CASES):
        row = [case.name]
        for size in list(videos)[: None if case.is_sized else 1]:
            values = {"bundle": bundle, "data": data, "video": videos[size], **_AMOUNTS[size]}
            program, *words = (word.format(**values) for word in shlex.split(case.line))
            command = [*_PROGRAMS[program], *words]
            own = {name: str(folders[size] / name) for name in ("XDG_CACHE_HOME", "ROS_LOG_DIR")}
            hub = {"HF_HOME": os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface"))}
            row += _figures(command, case.until, folders[size], environment | own | hub)
        yield row + [""] * (1 + 3 * len(videos) - len(row))


def _write_laps(detections: Path, laps: int, out: Path) -> None:
    rows = [line.split(",", 1) for line in detections.read_text().splitlines()]
    last = max(int(frame) for frame, _ in rows)
    out.write_text("".join(f"{int(frame) + lap * last},{rest}\n" for lap in range(laps) for frame, rest in rows))


def _write_truth(frames: int, out: Path) -> None:
    car = {"category": "car", "category_id": 3, "score": 1}
    boxes = [[left, 100, 110, 200] for left in range(0, 480, 120)]  # large enough to count at either size
    out.write_text(json.dumps([car | {"image_id": frame, "bbox": box} for frame in range(frames) for box in boxes]))


def _figures(command: list[str], until: str, folder: Path, environment: Mapping[str, str]) -> list[str]:
    """Wall seconds, CPU seconds with its children's, and the peak MB of its largest process."""
    start_s, lines = time.perf_counter(), []
    with subprocess.Popen(
        command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        watchdog = threading.Timer(_PATIENCE_S, process.terminate)
        watchdog.daemon = True
        watchdog.start()
        for line in process.stdout:
            lines.append(line)
            if until and until in line:
                os.kill(process.pid, signal.SIGINT)
                break
        wall_s = time.perf_counter() - start_s
        process.stdout.read()
        watchdog.cancel()
        _, status, usage = os.wait4(process.pid, 0)
    if not (lines and until in lines[-1]) if until else status:
        print(f"{shlex.join(command)} failed:\n{''.join(lines[-5:])}", file=sys.stderr)
        return ["failed", "", ""]
    return [f"{wall_s:.2f}", f"{usage.ru_utime + usage.ru_stime:.2f}", f"{usage.ru_maxrss * 1024 / 1e6:,.0f}"]
