"""The settings of the studies."""

from pydantic import Field

from tandem.core.settings import Settings


class NetworkSettings(Settings):
    """How the classifiers of the fleet study are trained and measured."""

    network: str = Field("both", pattern="^(vgg16|alexnet|both)$", description="vgg16, alexnet or both.")
    minutes: float = Field(
        2.5,
        gt=0,
        le=10_000,
        description="Minutes of training for each network; measuring comes on top. The default suits a large GPU.",
    )
    images: int = Field(
        0, ge=0, description="For a trial, use at most this many training, validation and test pictures; 0 uses all."
    )
    download: bool = Field(False, description="Let torchvision download CIFAR-10 into DATA.")
    seed: int = Field(0, ge=0, lt=2**32, description="Seeds the first weights and the augmentation.")
