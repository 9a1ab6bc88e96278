"""4K beside 1280x720, which has a ninth of its pixels. The times are for 20 frames."""

import os
import time

import rclpy

import tandem
from benchmarks.scale.measuring import Section, Trial
from benchmarks.soak import samples_of
from tandem.core.frame import Frame
from tandem.launching.description import find_launch_file, read_launch_file
from tandem.launching.isolation import isolated
from tandem.launching.processes import Launch
from tandem.sources.inputs import open_source
from tandem.uplink.recording import Recording
from tandem.uplink.settings import UplinkSettings
from tandem.uplink.spool import Spool
from tandem_ros.msg import FrameReport

FRAMES, WARM_UP_FRAMES, PATIENCE_S = 20, 3, 600


def prepare(trial: Trial) -> None:
    """Writes the drive."""
    trial.write_drive((trial.size * 16 // 9, trial.size), 4, FRAMES)


def library(trial: Trial) -> None:
    """On a frame in memory."""
    model, image = tandem.load(trial.bundle, 1), next(open_source(str(trial.drive)).frames()).image
    model.detect(image[:100, :100])
    with trial:
        for _ in range(FRAMES):
            model.detect(image)


def command(trial: Trial) -> None:
    """With the video's decoding, and the model's loading."""
    trial.command("detect", trial.drive, "--bundle", trial.bundle, "--threads", 1, "--out", trial.folder / "boxes.json")


def node(trial: Trial) -> str:
    """The launched inference node, fed raw images by the camera driver. Its memory is all that it holds."""
    environment = isolated(os.environ) | {"ROS_LOG_DIR": str(trial.folder)}
    os.environ.clear()
    os.environ.update(environment)
    (parameters := trial.folder / "parameters.yaml").write_text("/**/camera_driver: {ros__parameters: {loop: true}}")
    given = {"bundle": trial.bundle, "camera": trial.drive, "state_folder": trial.folder, "params": parameters}
    nodes = read_launch_file(find_launch_file("vehicle"), {key: str(each) for key, each in given.items()}, environment)
    rclpy.init(args=[])
    listener, reports, samples = rclpy.create_node("scale"), [], []
    listener.create_subscription(FrameReport, "/tandem/report", reports.append, 100)
    with (trial.folder / "nodes.log").open("wb") as log, Launch(nodes, log) as launch:
        end_s = time.monotonic() + PATIENCE_S
        for count in (WARM_UP_FRAMES, WARM_UP_FRAMES + FRAMES):
            while len(reports) < count:
                if not launch.watch() or time.monotonic() > end_s:
                    raise SystemExit(f"The node answered {len(reports)} frames.")
                rclpy.spin_once(listener, timeout_sec=1)
            samples += samples_of("split_inference", launch.pid("split_inference"), 0)
    trial.cpu_s, trial.memory_mb = samples[1].cpu_s - samples[0].cpu_s, samples[1].memory_mb
    return f"{reports[-1].frame - reports[-FRAMES].frame + 1 - FRAMES} dropped"


def uplink(trial: Trial) -> str:
    """Records one segment."""
    image, now_s = next(open_source(str(trial.drive)).frames()).image, 0.0
    settings = UplinkSettings(keep_free_mb=0, parked_after_s=0)
    recording = Recording(settings, Spool(trial.folder, "van"), lambda: now_s)
    with trial:
        for index in range(FRAMES):
            now_s = index / settings.fps
            recording.add_frame(Frame(index, image, round(now_s * 1e9)))
        recording.close()
    return f"{recording.frames} recorded"


SECTION = Section(
    "lines", (720, 2160), (180, 360), prepare, {"library": library, "`detect`": command, "node": node, "uplink": uplink}
)
