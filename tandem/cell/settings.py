"""What a simulated cell is like. The defaults are the fleet paper's, and `REAL` is Tandem's own setting."""

from __future__ import annotations

from typing import Literal

from pydantic import Field, model_validator

from tandem.core.frame import Array
from tandem.core.settings import Settings

MAX_TASKS_AN_INTERVAL = 1_000_000
FIXED = ("vehicles", "tasks", "sharing", "times", "edge_workers", "streets", "street_spacing_m")  # while a cell runs


class CellSettings(Settings):
    """The fleet, its requirements, the radio and the edge."""

    vehicles: int = Field(default=10, ge=1, le=2000, description="The most that are in the cell at once.")
    tasks_per_s: float = Field(default=150.0, ge=0.1, le=1000, description="Of each vehicle, evenly spaced.")
    interval_s: float = Field(
        default=1.0,
        ge=0,
        le=60,
        description="Between decisions, rounded to whole tasks. With 0, each task has its own.",
    )
    tasks: Literal["paper", "tandem"] = Field(
        default="paper", description="paper: a late task is dropped. tandem: a local exit stands in, as on a vehicle."
    )
    give_up_factor: float = Field(
        default=2.0, ge=1, le=100, description="A paper's task leaves the queues at this multiple of its time limit."
    )

    deadline_ms: float = Field(default=6.5, ge=0.1, le=10_000, description="The latency requirement.")
    min_accuracy: float = Field(default=0.82, ge=0, lt=1, description="The accuracy requirement, for the reward.")
    latency_weight: float = Field(default=1.0, ge=0, le=1000, description="In the reward.")
    accuracy_weight: float = Field(default=0.15, ge=0, le=1000, description="In the reward.")

    times: Literal["flops", "measured"] = Field(
        default="flops", description="flops: a graph's FLOPs over the GFLOPS. measured: the profile's times."
    )
    vehicle_gflops: float = Field(default=28.6, ge=1e-3, le=1e9, description="With `times` at flops.")
    edge_gflops: float = Field(default=41_300.0, ge=1e-3, le=1e9, description="Of each worker, with `times` at flops.")
    vehicle_speed: float = Field(default=1.0, ge=1e-4, le=1e6, description="Divides the vehicles' times.")
    edge_speed: float = Field(default=1.0, ge=1e-4, le=1e6, description="Divides the edge's times.")
    edge_workers: int = Field(default=1, ge=1, le=256, description="Requests in work at once. The paper's edge has 1.")

    sharing: Literal["even", "demand"] = Field(
        default="even", description="even: among all vehicles. demand: among those that have something to send."
    )
    blocks: int = Field(default=200, ge=1, le=100_000, description="The uplink's resource blocks.")
    fading: bool = Field(default=False, description="Rayleigh fading, drawn for each task.")
    rtt_ms: float = Field(default=0.0, ge=0, le=10_000, description="A request's round trip, without its transfer.")
    link_mbps: float = Field(
        default=0.0, ge=0, le=1e6, description="The whole uplink's rate, in place of the radio model; 0 for none."
    )
    block_dbm: float = Field(default=10.0, ge=-50, le=50, description="A vehicle's power on each block.")
    mast_distance_m: float = Field(default=985.0, ge=0, le=20_000, description="From the middle of the streets.")
    streets: int = Field(default=4, ge=2, le=1000, description="In each direction.")
    street_spacing_m: float = Field(default=60.0, ge=10, le=1000, description="Between crossings.")
    speed_m_per_s: float = Field(default=10.0, ge=0, le=70, description="The mean; each vehicle is within 20% of it.")

    @model_validator(mode="after")
    def _can_run(self) -> CellSettings:
        if self.vehicles * self.frames > MAX_TASKS_AN_INTERVAL:
            raise ValueError(f"interval_s: an interval may hold {MAX_TASKS_AN_INTERVAL:,} tasks, so shorten it")
        if self.tasks == "paper" and self.edge_workers > 1:
            raise ValueError("edge_workers: the paper's edge has one, so raise edge_speed instead")
        return self

    @property
    def period_ms(self) -> float:
        """Between a vehicle's tasks."""
        return 1e3 / self.tasks_per_s

    @property
    def frames(self) -> int:
        """A vehicle's tasks in one interval."""
        return max(1, round(self.interval_s * self.tasks_per_s))

    @property
    def vehicle_scale(self) -> float:
        """The ms that a vehicle takes for one unit of a workload's costs."""
        return 1 / self.vehicle_speed / (self.vehicle_gflops if self.times == "flops" else 1.0)

    @property
    def edge_scale(self) -> float:
        """The same for the edge."""
        return 1 / self.edge_speed / (self.edge_gflops if self.times == "flops" else 1.0)

    @property
    def limit_ms(self) -> float:
        """After which a task's answer is late."""
        return max(self.deadline_ms, self.period_ms) if self.tasks == "paper" else self.deadline_ms

    def reward(self, latency_ms: Array, accuracy: Array) -> Array:
        """The fleet paper's."""
        for_latency = self.latency_weight * (1 - latency_ms / self.deadline_ms)
        reward: Array = for_latency + self.accuracy_weight * (accuracy - self.min_accuracy) / (1 - self.min_accuracy)
        return reward

    def changed(self, /, **values: object) -> CellSettings:
        """These settings with other values; InputError names one that is unknown or out of bounds."""
        return self.checked(self.model_dump() | values)


# About a fifth of a 100 MHz carrier's slots go to the uplink. The reward is the accuracy, as for `auto`.
REAL = CellSettings(
    tasks="tandem",
    times="measured",
    sharing="demand",
    tasks_per_s=10,
    deadline_ms=100,
    blocks=50,
    fading=True,
    rtt_ms=20,
    min_accuracy=0,
    latency_weight=0,
    accuracy_weight=1,
)
