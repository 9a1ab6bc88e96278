"""How MADDPG and EdgeML learn."""

from pydantic import Field

from tandem.core.settings import Settings


class DdpgSettings(Settings):
    """The first six are the fleet paper's. It leaves the others open."""

    steps: int = Field(13_000, ge=2, le=1_000_000, description="Length of the training, in the cell's intervals.")
    learning_rate: float = Field(1e-3, gt=0, le=1, description="Adam's, for actors and critics.")
    tau: float = Field(0.01, gt=0, le=1, description="How far each update moves the target networks.")
    gamma: float = Field(0.9, ge=0, lt=1, description="The discount for each step.")
    memory: int = Field(100_000, ge=100, le=1_000_000, description="Transitions kept.")
    batch: int = Field(64, ge=1, le=4096, description="Transitions in an update.")
    steps_per_update: int = Field(
        10, ge=1, le=1000, description="More are quicker, and get less from the same experience."
    )
    warm_up_share: float = Field(0.15, gt=0, lt=1, description="Share of the steps that are random, before any update.")
    episode_steps: int = Field(20, ge=1, le=1_000_000, description="Steps until routes and conditions are drawn anew.")
    noise: float = Field(
        1.0, ge=0, le=100, description="The Ornstein-Uhlenbeck process's first sigma. It falls to zero."
    )
    logit_penalty: float = Field(
        0.1, ge=0, le=100, description="On the actors' squared outputs, so that they can change."
    )
    bfloat16: bool = Field(default=True, description="Multiply in bfloat16. Slow on a CPU that lacks it.")
    seed: int = Field(0, ge=0, lt=2**32, description="Sets the first weights, the episodes, the noise and the batches.")
