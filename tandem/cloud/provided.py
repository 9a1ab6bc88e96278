"""What the user provides for every window, and the checks that it fits together."""

from collections.abc import Sequence
from dataclasses import dataclass

from tandem.bundle.folder import Bundle
from tandem.cloud.own_classes import own_classes
from tandem.cloud.samples import Picture
from tandem.cloud.settings import CloudSettings
from tandem.core.errors import InputError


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
