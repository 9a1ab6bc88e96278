"""Has the oracle label every frame of each drive that lacks `oracle_labels/NAME.json`.

python -m benchmarks.labels DATA    # about half a second a frame
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.drives import DRIVES, oracle_labels, video
from tandem.importing.names import class_ids
from tandem.reports.output import staged
from tandem.scoring.label_formats import write_detections
from tandem.sources.inputs import open_source
from tandem.training.settings import DEFAULT_ORACLE, ROAD_USERS

CLASSES = (*ROAD_USERS, "traffic light", "stop sign")


def label(data: Path, drive: str) -> None:
    """Writes the drive's model-labelled boxes."""
    from tandem.models.oracle import open_oracle

    oracle = open_oracle(DEFAULT_ORACLE)
    answers = ((frame.index, oracle.detect(frame.image)) for frame in open_source(video(data, drive)).frames())
    kept = ((index, found[np.isin(found.names, CLASSES)]) for index, found in answers)
    with staged(oracle_labels(data, drive)) as path, path.open("w") as file:
        write_detections(file, kept, class_ids(oracle.classes))


def main() -> None:
    """Says how many drives it labelled."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="laid out as drives.py says")
    data = parser.parse_args().data
    lacking = [each for each in DRIVES if not oracle_labels(data, each).exists()]
    for drive in lacking:
        label(data, drive)
    print(f"Labelled {len(lacking)} of {len(DRIVES)} drives. The others had labels.")


if __name__ == "__main__":
    main()
