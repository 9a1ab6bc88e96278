"""What the user provides for every window, and the checks that it fits together."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from tandem.bundle.folder import Bundle
from tandem.cloud.dispatch import Dispatch
from tandem.cloud.learning import check_detector, classes_for, has_weights
from tandem.cloud.own_classes import own_classes
from tandem.cloud.samples import Picture
from tandem.cloud.settings import CloudSettings
from tandem.core.errors import InputError
from tandem.scoring.class_names import map_classes


@dataclass(frozen=True)
class Provided:
    """It stays the same for as long as the loop runs."""

    drives: list[Picture]  # to replay
    human: list[Picture]
    oracle_classes: tuple[str, ...]


def check_own_classes(bundle: Bundle | None, oracle_classes: Sequence[str], settings: CloudSettings) -> tuple[str, ...]:
    """The bundle's classes that the oracle doesn't know. InputError if no drive can keep them."""
    own = own_classes(bundle.manifest.task.classes, oracle_classes) if bundle else ()
    if bundle and own and not settings.replay:
        raise InputError(
            f"The bundle {bundle.id} detects {', '.join(own)}, which the oracle doesn't know, and retraining "
            "would unlearn. Give images or a video that show them, with --replay PATH or replay:=PATH."
        )
    return own


def check_fit(parent: Bundle | None, provided: Provided, dispatch: Dispatch, settings: CloudSettings) -> None:
    """Refuses, before any window is taken, what would spoil every window that builds on that parent."""
    check_own_classes(parent, provided.oracle_classes, settings)
    classes = classes_for(parent, provided.oracle_classes)
    marked = sorted({name for each in provided.human for name in each.truth.boxes.names})
    if provided.human and not any(map_classes(marked, classes).pairs.values()):
        raise InputError(
            f"The labels {settings.human_labels} mark {', '.join(marked) or 'nothing in these frames'}, and the model "
            f"detects {', '.join(classes)}, so the gate could judge nothing. Give their classes the model's names."
        )
    origin = parent.manifest.origin if parent and has_weights(parent) else {}
    dispatch.one(partial(check_detector, origin.get("backbone", settings.backbone), classes))
