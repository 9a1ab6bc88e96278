"""Arguments that several commands take."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from tandem.core.errors import InputError
from tandem.sources.input_name import InputName

Input = Annotated[
    str,
    typer.Argument(metavar="INPUT", help="A video, images, a ROS 2 bag or BAG:TOPIC, or a camera such as /dev/video0."),
]
TOPIC_HELP = "A bag's image topic. By default its only camera's."
TopicOption = Annotated[str, typer.Option("--topic", metavar="TOPIC", help=TOPIC_HELP, show_default=False)]
LabelsOption = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="A COCO data set or a `tandem detect` list. By default a bag's truth, or the oracle's."
    ),
]
TruthTopicOption = Annotated[
    str, typer.Option(metavar="TOPIC", help="A bag's Detection2DArray of true boxes. By default its `truth`.")
]
BundleOption = Annotated[Path, typer.Option("--bundle", metavar="BUNDLE", help="A folder that `tandem train` made.")]
JsonOption = Annotated[Path | None, typer.Option("--json", metavar="FILE", help="Also write the result as JSON.")]
Threads = Annotated[int | None, typer.Option(min=1, help="Threads for inference. By default the runtime chooses.")]


def named_inputs(specs: Sequence[str], topic: str) -> list[InputName]:
    """The inputs, with `--topic` given to each bag that names none. If there is no such bag, that is an error."""
    from tandem.sources.bag_files import is_bag

    names = [InputName.of(each) for each in specs]
    takes_it = [not each.topic and is_bag(each.path) for each in names]
    if topic and not any(takes_it) and all(each.path.exists() for each in names):
        raise InputError(f"--topic is {topic}, and no INPUT is a ROS 2 bag without a topic of its own. Leave it out.")
    return [each.with_topic(topic) if takes else each for each, takes in zip(names, takes_it, strict=True)]
