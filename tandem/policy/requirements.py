"""What the user asks of the selector. These may change while the vehicle runs."""

from pydantic import Field, field_validator

from tandem.core.settings import Settings

AUTO, FLEET, DYNAMIC = SELECTORS = "auto", "tandem", "dynamic"


class Requirements(Settings):
    """How each frame's strategy is chosen."""

    deadline_ms: float = Field(
        default=100.0, ge=1, le=10_000, description="Longest time from a frame's arrival to its answer."
    )
    selector: str = Field(
        default=AUTO,
        description="auto: the highest expected accuracy within the deadline and the data budget. "
        "tandem: the same for a whole fleet, by its policy. "
        "dynamic: the lowest latency at nearly the best exit's accuracy. Or your own, as module:Class.",
    )
    strategy: str = Field(default="", description="A strategy to use for every frame, in place of the selector.")
    max_exit: str = Field(
        default="", description="Hold the vehicle to this exit: it runs no deeper part of the network."
    )

    @field_validator("selector")
    @classmethod
    def _is_known(cls, name: str) -> str:
        """By its form alone. Requirements may come from the network, so nothing is imported here."""
        module, _, own = name.partition(":")
        if name not in SELECTORS and not all(each.isidentifier() for each in (*module.split("."), own)):
            known = ", ".join(SELECTORS)
            raise ValueError(f"there is no selector {name!r}; choose {known} or a module:Class, or set strategy")
        return name
