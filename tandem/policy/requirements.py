"""What the user asks of the selector. These may change while the vehicle runs."""

from pydantic import Field, field_validator

from tandem.core.settings import Settings

SELECTORS = ("auto",)


class Requirements(Settings):
    """How each frame's strategy is chosen."""

    deadline_ms: float = Field(
        default=100.0, ge=1, le=10_000, description="Longest time from a frame's arrival to its answer."
    )
    selector: str = Field(
        default="auto", description="auto: the highest expected accuracy within the deadline and the data budget."
    )
    strategy: str = Field(default="", description="A strategy to use for every frame, in place of the selector.")
    max_exit: str = Field(
        default="", description="Hold the vehicle to this exit: it runs no deeper part of the network."
    )

    @field_validator("selector")
    @classmethod
    def _is_known(cls, name: str) -> str:
        if name not in SELECTORS:
            raise ValueError(f"there is no selector {name!r}; choose {' or '.join(SELECTORS)}, or set strategy")
        return name
