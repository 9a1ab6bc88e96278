"""What a vehicle records, and how it uploads."""

import re
import socket
from pathlib import Path

from pydantic import Field

from tandem.core.settings import Settings
from tandem.link.credentials import Credentials
from tandem.storage.layout import VEHICLE_NAME
from tandem.storage.retention import MAX_DAYS
from tandem.vehicle.settings import VehicleSettings

_VEHICLE = VehicleSettings.model_fields


class SpoolSettings(Settings):
    """Where the two uplink nodes meet: the spool of one vehicle."""

    credentials: str = Field(default="", description="The folder that `tandem fleet enrol` made. Updates need it.")
    name: str = Field(
        default="",
        pattern=f"^({VEHICLE_NAME})?$",
        description="The vehicle's name where it has no credentials. With neither, it is the host's name.",
    )
    state_folder: str = Field(
        default=_VEHICLE["state_folder"].default, min_length=1, description="Where the spool and the data count are."
    )

    @property
    def state_path(self) -> Path:
        """The state folder."""
        return Path(self.state_folder).expanduser()

    def vehicle(self) -> str:
        """The name that its uploads go by; InputError if the credentials can't be read."""
        if self.credentials:
            return Credentials.open(Path(self.credentials).expanduser(), "vehicle").name
        return self.name or re.sub(r"[^A-Za-z0-9._-]", "-", socket.gethostname()).lstrip("._-")[:64] or "vehicle"


class UplinkSettings(Settings):
    """The video's size, rate and quality, and the spool's limits."""

    fps: float = Field(default=5.0, ge=0.01, le=30, description="Most frames to record in a second.")
    max_pixels: int = Field(
        default=640 * 360, ge=1024, le=3840 * 2160, description="A frame with more pixels is scaled down to these."
    )
    segment_s: float = Field(default=10.0, ge=0.5, le=60, description="A segment's length. A power cut loses one.")
    encoder: str = Field(default="libx264", pattern=r"^\w[\w-]*$", description="FFmpeg's name of an H.264 encoder.")
    preset: str = Field(default="medium", pattern=r"^\w+$", description="libx264's speed; veryfast halves its work.")
    crf: float = Field(default=21.0, ge=1, le=51, description="libx264's quality, within the caps. Lower is better.")
    video_kbps: float = Field(default=290.0, ge=10, le=8000, description="Cap on each segment's bit rate.")
    max_raw_share: float = Field(default=0.0195, gt=0, le=1, description="Cap on its size, as a share of its raw BGR.")
    blur: bool = Field(default=False, description="Blur the heads in `detections`, and record no frame without them.")
    parked_after_s: float = Field(
        default=10.0, ge=0, description="Recording stops once the vehicle has stood this long. 0 records always."
    )
    spool_mb: float = Field(default=2000.0, gt=0, le=1e5, description="The spool's size limit.")
    keep_free_mb: float = Field(default=500.0, ge=0, le=1e9, description="The spool doesn't grow into this last space.")


class EventSettings(Settings):
    """What counts as hard braking or a sharp turn."""

    braking_mps2: float = Field(default=2.5, gt=0, description="Slowing down faster than this is an event.")
    turning_radps: float = Field(default=0.8, gt=0, description="Turning faster than this is an event.")
    cornering_mps2: float = Field(default=2.5, gt=0, description="More sideways acceleration than this is an event.")


class BridgeSettings(SpoolSettings):
    """The store, and how much of the link it may take."""

    store: str = Field(default="", description="A folder, or the URL of a bucket.")
    keep_days: float = Field(
        default=0.0, ge=0, le=MAX_DAYS, description="How long video is kept. 0 takes what the store has on record."
    )
    monthly_budget_gb: float = Field(
        default=_VEHICLE["monthly_budget_gb"].default, ge=0, le=1e9, description="Link data for each calendar month."
    )
    upload_share: float = Field(
        default=0.5, ge=0, le=0.95, description="Uploads stop once this share of the budget is spent, on anything."
    )
    link_kbps: float = Field(default=2000.0, ge=16, le=1e8, description="Rate limit for uploads and updates together.")
    depot_interface: str = Field(
        default="", pattern=r"^[^\s/]{0,15}$", description="The network interface whose data is free, such as wlan0."
    )
    depot_kbps: float = Field(default=50000.0, ge=16, le=1e8, description="The rate limit on that interface.")
    wait_for_depot: bool = Field(default=False, description="Upload through that interface only. Updates don't wait.")
    update_every_s: float = Field(default=60.0, ge=0.1, le=86400, description="How often to look for a release.")
