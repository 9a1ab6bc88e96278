"""What a replay simulates."""

from pydantic import Field

from tandem.core.settings import Settings
from tandem.policy.requirements import AUTO, Requirements
from tandem.vehicle.settings import VehicleSettings

IN_BUDGET = "-in-budget"  # after a selector's name
NO_EDGE = "-local"  # likewise
EVERY_FIXED = "fixed"
MAX_FRAMES = 20_000
MAX_SECONDS = 6 * 3600

_DEVICES = "`bundle` for its profile, `here` to measure this machine, a file that `tandem info` measured, or"


class ReplaySettings(Settings):
    """The link, the devices, the rows and the stretch of the drive."""

    rtt_ms: float = Field(default=40.0, ge=0, le=5000, description="The link's round trip when it is idle.")
    probe_ms: float = Field(
        default=2.0, ge=0, le=1000, description="What gRPC and TLS add to an empty call, on both devices together."
    )
    request_ms: float = Field(
        default=2.0, ge=0, le=1000, description="The same for a request, with its hand-over to a worker and back."
    )
    deadline_ms: float = Field(
        default=Requirements.model_fields["deadline_ms"].default,
        ge=1,
        le=10_000,
        description=Requirements.model_fields["deadline_ms"].description,
    )
    vehicle: str = Field(default="bundle", description=f"The vehicle's times: {_DEVICES} `orin-nano`, an estimate.")
    edge: str = Field(default="h100", description=f"The edge's times: {_DEVICES} `h100`.")
    edge_fps: float = Field(
        default=0.0, ge=0, le=10_000, description="Slow the edge to this many frames a second; 0 leaves it as it is."
    )
    selectors: str = Field(
        default=f"{AUTO},{AUTO}{IN_BUDGET},{EVERY_FIXED},{AUTO}{NO_EDGE}",
        description=f"The rows, with commas between: a selector, a strategy, or `{EVERY_FIXED}` for every strategy. "
        f"Only a name that ends in `{IN_BUDGET}` is held to the monthly budget. One in `{NO_EDGE}` has no edge.",
    )
    monthly_budget_gb: float = Field(
        default=VehicleSettings.model_fields["monthly_budget_gb"].default,
        ge=0,
        le=1e9,
        description="Link data for each month, for the rows that are held to it.",
    )
    driving_hours_a_day: float = Field(
        default=VehicleSettings.model_fields["driving_hours_a_day"].default,
        gt=0,
        le=24,
        description="The driving that a month's data is reckoned for, on each of 30 days.",
    )
    min_score: float = Field(
        default=0.05,
        ge=0,
        le=1,
        description="The vehicle's min_score. The default keeps all that `tandem eval` scores.",
    )
    start: float = Field(default=0.0, ge=0, lt=1, description="Where the looped stretch starts, as a share of INPUT.")
    frames: int = Field(
        default=0,
        ge=0,
        le=MAX_FRAMES,
        description="Frames in that stretch; 0 takes what the models compute in a few minutes, from 7 s to 600 frames.",
    )
    fps: float = Field(
        default=0.0, ge=0, le=240, description="The frame rate of a folder of images, which has none; 0 assumes 10."
    )
    seconds: float = Field(
        default=0.0, ge=0, le=MAX_SECONDS, description="The run's length; 0 is the trace's or the stretch's, or 30."
    )
    threads: int = Field(default=0, ge=0, le=256, description="CPU cores to use; 0 takes all.")

    @property
    def month_s(self) -> float:
        """The driving in a month."""
        return 30 * self.driving_hours_a_day * 3600
