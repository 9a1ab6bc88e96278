"""The settings of retraining."""

from pydantic import Field

from tandem.core.settings import Settings
from tandem.training.settings import TrainSettings


class RetrainSettings(Settings):
    """How a window of new frames changes the model."""

    whole_updates: str = Field(
        "auto",
        pattern="^(auto|never|always)$",
        description="When the trunk is retrained too, which makes an update several times larger: auto (when that "
        "pays), never or always.",
    )
    poor_ap50: float = Field(
        0.85, ge=0, le=1, description="If the exits alone leave the new window under this, auto tries the trunk."
    )
    whole_gain: float = Field(
        0.03, ge=0, le=1, description="The AP50 that such a trunk must add on the validation frames to be kept."
    )
    replay_share: float = Field(0.5, ge=0, le=0.9, description="The share of training crops from earlier windows.")
    pace: float = Field(0.5, gt=0, le=2, description="The learning rate of an update, as a share of a first run's.")
    steps: int = Field(0, ge=0, description="Train the exits for this many steps, however long; 0 keeps to the time.")
    batch: int = Field(0, ge=0, le=512, description="Small crops in a step; 0 is 16 on a CPU and 48 on a GPU.")
    backbone: str = Field(
        TrainSettings.model_fields["backbone"].default,
        description="The backbone of a first bundle, as for `tandem train`. Later ones keep their parent's.",
    )
    seed: int = Field(0, ge=0, lt=2**32, description="Seeds the first weights and the augmentation.")
