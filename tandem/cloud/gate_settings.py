"""The settings of the gate."""

from pydantic import Field

from tandem.core.settings import Settings


class GateSettings(Settings):
    """What a candidate must show to pass."""

    min_gain: float = Field(0.0, ge=0, le=1, description="AP50 on the new window must rise by more than this.")
    margin: float = Field(
        0.03, ge=0, le=1, description="The AP50 that may be lost against the best earlier bundle on other frames."
    )
    noise: float = Field(
        1.0,
        ge=0,
        le=10,
        description="One class, one strategy or the recall of small people may lose the margin, and this divided by "
        "the square root of the number of distinct objects.",
    )
    first_ap50: float = Field(0.1, ge=0, le=1, description="The AP50 that a first bundle must exceed.")
    min_objects: int = Field(20, ge=1, description="With fewer objects, a figure is not judged.")
    small_person_px: float = Field(
        40.0, gt=0, description="A person is small below this height, in a frame scaled to the area of 512x288."
    )
    recall_score: float = Field(0.3, ge=0.05, le=1, description="A small person counts as found from this score.")
    judged_frames: int = Field(240, ge=1, description="The most frames of each set to judge on, evenly spread.")
    cpu_tail_frames: int = Field(40, ge=1, description="The same for a large tail, where there is no GPU.")
