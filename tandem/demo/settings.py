"""The demo's options."""

from pydantic import Field

from tandem.core.settings import Settings
from tandem.training.settings import TrainSettings

_ORACLE = TrainSettings.model_fields["oracle"]


class DemoSettings(Settings):
    """What the demo learns from, for how long, and where it leaves its results."""

    minutes: float = Field(
        default=3.5, gt=0, le=600, description="Time for labelling and training, which is shared among three windows."
    )
    bundle: str = Field(default="", description="A bundle to drive with, in place of learning one.")
    oracle: str = Field(default=_ORACLE.default, min_length=1, description=_ORACLE.description)
    out: str = Field(default="tandem-demo", min_length=1, description="The folder for the video, report and summary.")
