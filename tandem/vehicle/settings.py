"""What a vehicle is started with."""

from pydantic import Field

from tandem.core.settings import Settings


class UpdateSettings(Settings):
    """Where a vehicle's releases and fleet policies come from, and are kept."""

    credentials: str = Field(
        default="", description="The folder that `tandem fleet enrol` made. Needed for an edge beyond loopback."
    )
    store: str = Field(
        default="", description="The fleet's store. With it and credentials, the vehicle runs the newest release."
    )
    state_folder: str = Field(
        default="~/.local/state/tandem", min_length=1, description="Where the data count and the releases are kept."
    )

    @property
    def takes_updates(self) -> bool:
        """Whether any can come."""
        return bool(self.store and self.credentials)


class VehicleSettings(UpdateSettings):
    """The vehicle's model, edge and data budget."""

    bundle: str = Field(
        default="", description="The bundle to start with. With none, and no release, only the edge can answer."
    )
    edge: str = Field(
        default="",
        description="The edge server as HOST:PORT, or several with commas between, the preferred one first. "
        "With none, nothing leaves the vehicle.",
    )
    threads: int = Field(default=1, ge=1, le=256, description="CPU threads for inference.")
    min_score: float = Field(default=0.3, ge=0, le=1, description="Boxes that score less are left out.")
    monthly_budget_gb: float = Field(
        default=10.0, ge=0, le=1e9, description="Link data for each calendar month. Once it is spent, nothing is sent."
    )
    driving_hours_a_day: float = Field(
        default=2.0, ge=0, le=24, description="auto spreads the month's data over this much driving. With 0 it doesn't."
    )
    blind_after_ms: float = Field(
        default=1000.0, gt=0, description="The vehicle is blind once frames are missing or frozen for this long."
    )
    max_age_ms: float = Field(
        default=2000.0, ge=1, le=10_000, description="With no bundle, the edge's answer is published up to this age."
    )
