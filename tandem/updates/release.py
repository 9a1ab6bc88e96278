"""What a fleet signs. A release names each bundle's index by its hash, and the index names all the rest."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from tandem.bundle.folder import MAX_PART_BYTES
from tandem.bundle.manifest import Digest

BundleId = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]
Size = Annotated[int, Field(ge=0, le=MAX_PART_BYTES)]
UnixTime = Annotated[float, Field(ge=0, lt=1e11)]


class Document(BaseModel):
    """A stored structure. Unknown keys are passed over, since a fleet's machines are upgraded one by one."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Expected(Document):
    """Some values of one tensor on the known frame, and how far off they may be."""

    values: tuple[float, ...]
    tolerance: float  # the root of the mean squared difference, outliers aside


class KnownFrame(Document):
    """The seed of a picture, and what each graph makes of it."""

    seed: str
    results: dict[str, tuple[Expected, ...]]


class Index(Document):
    """A published bundle."""

    format: Literal[1] = 1
    manifest: str  # the text of manifest.json
    sizes: dict[Digest, Size]  # of each part, unpacked
    known_frame: KnownFrame


class Choice(Document):
    """A bundle that a release names."""

    id: BundleId
    index: Digest
    index_bytes: Size
    number: int  # of the release that published or last promoted it


class SignedPolicy(Document):
    """A fleet policy, and where it came from. An edge signs it."""

    format: Literal[1] = 1
    number: int = Field(ge=1, lt=1 << 32)
    content: str  # a `FleetPolicy` as JSON; empty once the policy is withdrawn
    signed_s: int = 0  # its metadata's version
    edge: str  # the id of the edge that keeps it up,
    vehicles: int  # how many that one served,
    served_s: UnixTime  # and when it last said so
    bundle: BundleId  # that it was trained on
    trained_s: UnixTime
    reward: float  # in the simulator
    auto_reward: float


class Release(Document):
    """Which vehicle runs which bundle. None stands for the bundle that a vehicle was started with."""

    format: Literal[1] = 1
    number: int = 0
    everyone: Choice | None = None
    exceptions: dict[str, Choice | None] = {}  # by vehicle
    earlier: tuple[Choice, ...] = ()  # newest first; the edge serves them to vehicles that lag
    revoked_bundles: tuple[str, ...] = ()
    revoked_vehicles: tuple[str, ...] = ()
    rolled_back: tuple[str, ...] = ()  # bundles that a vehicle must not fall back on
    rolled_back_exceptions: dict[str, tuple[str, ...]] = {}  # by vehicle

    def choice_for(self, vehicle: str) -> Choice | None:
        """The bundle that a vehicle should run."""
        return self.exceptions.get(vehicle, self.everyone)

    def rolled_back_for(self, vehicle: str) -> tuple[str, ...]:
        """The bundles that were taken back, and that no promotion has given to a vehicle since."""
        return self.rolled_back_exceptions.get(vehicle, self.rolled_back)

    def served(self) -> list[Choice]:
        """The bundles that an edge should hold, each once, those in use first."""
        named = (self.everyone, *self.exceptions.values(), *self.earlier)
        return list({each.id: each for each in named if each}.values())
