"""How long the lane study runs."""

from pydantic import Field

from tandem.core.settings import Settings


class LaneStudySettings(Settings):
    """The simulation's length."""

    seeds: int = Field(10, ge=1, le=100, description="Runs of each method in each setting.")
    seconds: int = Field(20, ge=4, le=3600, description="Of each run. 100 gives the paper's 5,000 tasks a vehicle.")
