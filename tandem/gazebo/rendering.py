"""Renders the built-in sample: `python -m tandem.gazebo.rendering`, which `make sample` runs."""

import contextlib
import itertools
import json
import os
import secrets
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

from tandem import sample
from tandem.core.errors import TandemError
from tandem.gazebo.connection import Connection, Message
from tandem.gazebo.meshes import CLASS_NAMES
from tandem.gazebo.route import turn_rate
from tandem.gazebo.server import conda_environment, running_town
from tandem.gazebo.settings import WorldSettings
from tandem.gazebo.truth import true_box
from tandem.launching.processes import Launch, NodeFailedError

_RUN_UP_S = 2.5  # the shuttle is at speed by then
_ENCODING = (
    "-vf scale=out_color_matrix=bt709 -pix_fmt yuv420p -colorspace bt709 -color_primaries bt709 -color_trc bt709 "
    "-c:v libx264 -preset slow -crf 22 -maxrate 480k -bufsize 960k -g 20 -movflags +faststart -f mp4"
)


def drive(settings: WorldSettings) -> Iterator[tuple[Message, Message]]:
    """Each image with its boxes, as the shuttle follows its route."""
    environment = conda_environment(settings.folder, os.environ) | {"GZ_PARTITION": secrets.token_hex(8)}
    with (
        running_town(settings, environment) as town,
        contextlib.closing(Connection(settings.folder, environment)) as gz,
    ):
        threading.Thread(target=_close_after, args=(town, gz), daemon=True).start()
        for name in ("odometry", "image", "boxes"):
            gz.subscribe(name)
        halves: dict[int, dict[str, Message]] = {}
        for message in gz.messages():
            if message.name == "odometry":
                gz.drive(settings.speed_mps, turn_rate(*message.ground_pose(), settings.speed_mps))
            elif message.stamp_ns >= _RUN_UP_S * 1e9:
                (pair := halves.setdefault(message.stamp_ns, {}))[message.name] = message
                if len(pair) == 2:
                    del halves[message.stamp_ns]
                    yield pair["image"], pair["boxes"]
    raise TandemError("Gazebo, or the relay to it, has ended. Its own message is above.")


def _close_after(town: Launch, gz: Connection) -> None:
    with contextlib.suppress(NodeFailedError):
        town.wait()
    gz.close()


def render_sample(video: Path, truth: Path) -> None:
    """Writes the video, and its truth as COCO labels in which boxes too small to make out are ignored."""
    images: list[dict[str, int]] = []
    annotations: list[dict[str, object]] = []
    with tempfile.TemporaryFile() as pixels:
        for light, indices in sample.FRAMES.items():
            settings = WorldSettings.checked({"light": light, "fps": sample.FPS, "start_s": indices[0] / sample.FPS})
            for index, (image, boxes) in zip(indices, itertools.islice(drive(settings), len(indices)), strict=True):
                pixels.write(image.pixels)
                images.append({"id": index, "width": image.fields["width"], "height": image.fields["height"]})
                for label, corners in boxes.boxes():
                    box, counts = true_box(corners)
                    entry = {"id": len(annotations) + 1, "image_id": index, "category_id": label}
                    annotations.append(entry | {"bbox": list(map(int, box))} | ({} if counts else {"iscrowd": 1}))
                if index % 50 == 0:
                    print(f"Frame {index}: {light}, {image.stamp_ns / 1e9:g} s of simulated time", flush=True)
        pixels.seek(0)
        source = f"-f rawvideo -pix_fmt rgb24 -s {images[0]['width']}x{images[0]['height']} -r {sample.FPS} -i -"
        command = ["ffmpeg", "-y", "-v", "error", *source.split(), *_ENCODING.split(), f"file:{video}"]
        subprocess.run(command, stdin=pixels, check=True)
    categories = [{"id": number, "name": name} for number, name in CLASS_NAMES.items()]
    content = {"images": images, "categories": categories, "annotations": annotations}
    truth.write_text(json.dumps(content, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    try:
        render_sample(sample.VIDEO, sample.TRUTH)
    except TandemError as error:
        sys.exit(f"Error: {error}")
