"""Where Gazebo is, and what it shows."""

from typing import Literal

from pydantic import Field

from tandem.core.settings import Settings


class InstallSettings(Settings):
    """Where Gazebo and the meshes are."""

    folder: str = Field(default=".gazebo", min_length=1, description="The folder that `make gazebo` filled.")


class WorldSettings(InstallSettings):
    """The town's light, and the shuttle's camera and speed."""

    light: Literal["day", "dusk"] = Field(default="day", description="The light: day or dusk.")
    width_px: int = Field(default=640, ge=160, le=2208, multiple_of=16, description="The camera's width, at 16:9.")
    fps: float = Field(default=10.0, ge=0.1, le=60, description="Frames in a simulated second.")
    speed_mps: float = Field(default=5.5, ge=0, le=8, description="The shuttle's speed.")
    start_s: float = Field(default=0.0, ge=0, le=86_400, description="Place everything as after this long a drive.")
