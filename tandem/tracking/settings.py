"""The settings of SORT."""

from pydantic import Field

from tandem.core.settings import Settings


class SortSettings(Settings):
    """When a track begins and ends. The defaults are the published ones."""

    min_iou: float = Field(default=0.3, gt=0, le=1, description="The least overlap of a box with its track.")
    min_hits: int = Field(
        default=3,
        ge=0,
        le=1000,
        description="A track is reported once it has been continued in this many frames running.",
    )
    max_age: int = Field(default=1, ge=0, le=1000, description="A track outlasts this many frames with no box.")
