"""What the bridge asks of CARLA."""

from pydantic import Field

from tandem.core.settings import Settings


class CarlaSettings(Settings):
    """The server, the ego vehicle, its camera, and what counts as visible."""

    host: str = Field(default="127.0.0.1", min_length=1, description="The CARLA server's address.")
    port: int = Field(default=2000, ge=1, le=65535, description="The CARLA server's port.")
    timeout_s: float = Field(default=20, gt=0, le=600, description="How long the server may take to answer.")
    role_name: str = Field(default="hero", min_length=1, description="The ego vehicle, spawned if there is none.")
    vehicle: str = Field(default="vehicle.lincoln.mkz*", description="The blueprint to spawn; * is a wildcard.")
    spawn_point: int = Field(default=0, ge=0, description="The first of the map's spawn points to try.")
    autopilot: bool = Field(
        default=True, description="Let the Traffic Manager drive a vehicle that the bridge spawned."
    )
    traffic_port: int = Field(default=8000, ge=1, le=65535, description="The Traffic Manager's port.")
    # CARLA's physics has substeps for a tick of 0.1 s at most.
    fps: float = Field(default=20, ge=10, le=100, description="Ticks in a simulated second, where the bridge ticks.")
    width: int = Field(default=1280, ge=16, le=4096, description="The picture's width in pixels.")
    height: int = Field(default=720, ge=16, le=4096, description="The picture's height in pixels.")
    fov_deg: float = Field(default=90, ge=10, le=150, description="The horizontal field of view.")
    camera_height_m: float = Field(default=1.5, gt=0, le=10, description="The camera's height, at the vehicle's front.")
    min_visible: float = Field(
        default=0.2, ge=0, le=1, description="An object is left out of the truth if less of its box than this shows."
    )
    min_height_px: int = Field(default=10, ge=1, description="An object is left out of the truth if it is lower.")
