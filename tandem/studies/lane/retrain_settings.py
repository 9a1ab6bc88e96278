"""How much `tandem study lane --retrain` trains and drives."""

from pydantic import Field

from tandem.core.settings import Settings


class LaneRetrainSettings(Settings):
    """How the autoencoders are trained and chosen."""

    dqn: bool = Field(default=False, description="Train the policy itself anew too, which takes half an hour more.")
    minutes: float = Field(default=30, gt=0, le=1440, description="For training all the autoencoders.")
    decisions: int = Field(default=20_000, ge=1, le=100_000, description="Recorded to train on. Each takes 150 kB.")
    threshold: float = Field(default=0.95, gt=0, le=1, description="The share of the unsplit reward to keep.")
    validation_episodes: int = Field(default=100, ge=2, le=10_000, description="A candidate is chosen on these.")
    test_episodes: int = Field(default=200, ge=2, le=10_000, description="Unseen ones, which confirm each choice.")
