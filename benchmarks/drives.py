"""The benchmarks' drives, and the stretch of each that nothing is trained or tuned on.

DATA is a folder with:

    drives/NAME.mp4                  each of DRIVES, and camvid_0016E5_15hz
    drives/NAME.json                 a COCO file, where people labelled the drive
    oracle_labels/NAME.json          the oracle's boxes for every frame; labels.py writes those that are missing
    bdd100k_stills/                  images/, and a COCO file annotations.json
    traces/NAME.up                   the four of Mahimahi's that replay.py names
    mot15/NAME/det.txt and gt.txt    for TUD-Campus, TUD-Stadtmitte and ETH-Sunnyday
"""

from collections.abc import Iterator
from pathlib import Path

from tandem.core.frame import Image
from tandem.scoring.labels import read_labels
from tandem.scoring.truth import Truth
from tandem.sources.inputs import open_source

TRAINED_SHARE = 0.7
HELD_OUT_FROM = 0.75
SMOOTH_DRIVES = ("eth_sunnyday", "kitti_0000", "kitti_raw_residential", "korea_dusk", "udacity_highway")  # 10+ fps
DRIVES = (*SMOOTH_DRIVES, "camvid_0001TP", "camvid_0006R0", "camvid_0016E5", "camvid_Seq05VD")
HUMAN = {"kitti_0000": "vehicles", "eth_sunnyday": "people"}  # what people labelled there


def video(data: Path, drive: str) -> Path:
    """The drive's video."""
    return data / "drives" / f"{drive}.mp4"


def oracle_labels(data: Path, drive: str) -> Path:
    """The drive's model-labelled boxes."""
    return data / "oracle_labels" / f"{drive}.json"


def human_labels(data: Path, drive: str) -> Path:
    """The drive's public labels, which only some drives have."""
    return video(data, drive).with_suffix(".json")


def held_out(video_file: Path, label_file: Path, most: int | None = None) -> Iterator[tuple[Image, Truth]]:
    """Every frame of the drive's last quarter, or the first `most` of them, with its truth."""
    source, labels = open_source(video_file), read_labels(label_file)
    first = round(HELD_OUT_FROM * (source.count() or 0))
    for frame in source.frames([each for each in labels.indices(source) if each >= first][:most]):
        yield frame.image, labels.truth(source, frame)
