"""The user's own files: drives to replay beside the uploads, and a human-labelled set for the gate."""

from collections.abc import Sequence
from pathlib import Path

from tandem.cloud.export import was_held_out
from tandem.cloud.samples import Picture
from tandem.core.answers import Detections
from tandem.core.errors import InputError
from tandem.scoring.labels import Labels, read_labels
from tandem.scoring.truth import REFERENCE_AREA_PX, truth_from_oracle
from tandem.sources.images import Stills
from tandem.sources.inputs import open_source
from tandem.sources.source import Source
from tandem.training.frames import choose_frames

MAX_HUMAN_FRAMES = 500


def replay_pictures(inputs: str, label_files: str, most: int) -> list[Picture]:
    """Frames of the drives, with their labels if they have any. The oracle has yet to add its own.

    Those are held out that `tandem train` doesn't train on either. An exported image keeps the use it had in the loop.
    """
    sources = [open_source(each.strip()) for each in inputs.split(",") if each.strip()]
    files = [each.strip() for each in label_files.split(",")] if label_files.strip() else [""] * len(sources)
    if len(files) != len(sources):
        raise InputError(
            f"`replay` has {len(sources)} entries, and `replay_labels` {len(files)}. Give one for each drive, in the "
            "same order, and an empty one where the oracle labels: --replay a.mp4,images --replay-labels ,images.json"
        )
    if not sources:
        return []
    labels = [read_labels(Path(each).expanduser()) if each else None for each in files]
    choices = choose_frames(sources, list(map(_usable, sources, labels)), REFERENCE_AREA_PX)[:most]
    nothing = truth_from_oracle(Detections.empty(()), (1, 1))
    pictures = []
    for number, (source, given) in enumerate(zip(sources, labels, strict=True)):
        held_out = {each.index: each.validates for each in choices if each.drive == number} | _exported(source)
        for frame in source.frames(sorted(each.index for each in choices if each.drive == number)):
            truth = given.truth(source, frame) if given else nothing
            pictures.append(Picture.of(source.name, frame, truth, held_out[frame.index]))
    return pictures


def _usable(source: Source, labels: Labels | None) -> Sequence[int]:
    if (count := source.count()) is None:
        raise InputError(f"{source.name} is a live camera. Give a recorded drive to replay.")
    if not labels and _exported(source):
        raise InputError(
            f"{source.name} holds images from `tandem export`, and the oracle would undo their corrections. "
            "Give their label file too, with --replay-labels FILE or replay_labels:=FILE."
        )
    return labels.indices(source) if labels else range(count)


def _exported(source: Source) -> dict[int, bool]:
    """For each frame that is an exported image, whether the loop held it out."""
    uses = [was_held_out(each.name) for each in source.files] if isinstance(source, Stills) else []
    return {index: each for index, each in enumerate(uses) if each is not None}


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
