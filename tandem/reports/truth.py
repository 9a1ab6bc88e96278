"""Which truth an input is scored against: a label file, a bag's own, or else the oracle's."""

from collections.abc import Callable
from pathlib import Path

from tandem.bundle.manifest import Manifest
from tandem.core.errors import InputError
from tandem.core.frame import Frame
from tandem.scoring.labels import Labels, read_labels
from tandem.scoring.topic_labels import TopicLabels
from tandem.scoring.truth import Truth
from tandem.sources.bag_camera import BagCamera
from tandem.sources.bag_topics import truth_topic
from tandem.sources.source import Source
from tandem.training.settings import DEFAULT_ORACLE


def given_labels(source: Source, file: Path | None, topic_name: str) -> Labels | None:
    """The file's, or those on the bag's topic. None if the oracle has to be asked."""
    if topic_name and (file or not isinstance(source, BagCamera)):
        raise InputError("--truth-topic is for a ROS 2 bag with no --labels. Leave it out.")
    if file:
        return read_labels(file)
    if isinstance(source, BagCamera) and (topic := truth_topic(source.bag, source.topic.name, topic_name)):
        return TopicLabels(source.bag, topic)
    return None


def truth_for(source: Source, labels: Labels | None, manifest: Manifest) -> tuple[Callable[[Frame], Truth], str]:
    """What gives a frame's truth, and its description. With no labels it is the oracle that taught the bundle."""
    if labels is not None:
        return lambda frame: labels.truth(source, frame), labels.description
    from tandem.training.labelling import Labeller

    name = manifest.origin.get("oracle", DEFAULT_ORACLE)
    try:
        return Labeller(name).truth, f"model-labelled, by {name}"
    except InputError as error:
        raise InputError(f"{error} With no --labels, this bundle is scored against the oracle {name}.") from error
