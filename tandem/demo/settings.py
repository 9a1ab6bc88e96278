"""The demo's options."""

from pydantic import Field

from tandem.core.settings import Settings


class DemoSettings(Settings):
    """What the demo trains, and where it leaves its results."""

    minutes: float = Field(default=3.5, gt=0, description="Time for labelling and training.")
    bundle: str = Field(default="", description="A bundle to use, in place of training one.")
    out: str = Field(default="tandem-demo", min_length=1, description="The folder for the video and the summary.")
