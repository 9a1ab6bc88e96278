"""The user's own files: drives to replay beside the uploads, and a human-labelled set for the gate."""

from pathlib import Path

from tandem.cloud.samples import Picture
from tandem.core.answers import Detections
from tandem.core.errors import InputError
from tandem.scoring.labels import read_labels
from tandem.scoring.truth import REFERENCE_AREA_PX, truth_from_oracle
from tandem.sources.inputs import open_source
from tandem.training.frames import choose_frames

MAX_HUMAN_FRAMES = 500


def replay_pictures(inputs: str, most: int) -> list[Picture]:
    """Frames of the drives, not yet labelled. Those are held out that `tandem train` doesn't train on either."""
    sources = [open_source(each.strip()) for each in inputs.split(",") if each.strip()]
    if not sources:
        return []
    counts = [source.count() for source in sources]
    if None in counts:
        raise InputError(f"{sources[counts.index(None)].name} is a live camera. Give a recorded drive to replay.")
    choices = choose_frames(sources, [range(count or 0) for count in counts], REFERENCE_AREA_PX)[:most]
    nothing = truth_from_oracle(Detections.empty(()), (1, 1))
    pictures = []
    for number, source in enumerate(sources):
        held_out = {each.index: each.validates for each in choices if each.drive == number}
        frames = source.frames(sorted(held_out))
        pictures += [Picture.of(source.name, frame, nothing, held_out[frame.index]) for frame in frames]
    return pictures


def human_pictures(name: str, labels_file: str) -> list[Picture]:
    """Evenly spaced frames of an input, with people's labels."""
    if not name and not labels_file:
        return []
    if not name or not labels_file:
        raise InputError(
            "A human-labelled set needs both `human`, the video or images, and `human_labels`, their file."
        )
    source, labels = open_source(name), read_labels(Path(labels_file).expanduser())
    if labels.description.startswith("model-labelled"):
        raise InputError(
            f"The labels {labels_file} were made by a model. Give a COCO file that people made or corrected."
        )
    indices = labels.indices(source)
    frames = source.frames(indices[:: max(1, -(-len(indices) // MAX_HUMAN_FRAMES))])
    return [Picture.of(source.name, frame, labels.truth(source, frame), held_out=True) for frame in frames]
