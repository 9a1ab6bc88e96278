"""The settings of a training run."""

from pydantic import Field

from tandem.core.settings import Settings

DEFAULT_ORACLE = "facebook/detr-resnet-50"
ROAD_USERS = ("person", "bicycle", "car", "motorcycle", "bus", "truck")


class TrainSettings(Settings):
    """How long to train, on what, and from which pretrained models."""

    minutes: float = Field(10.0, ge=0.5, le=10_080, description="Bounds the whole run, labelling included.")
    classes: str = Field(
        "",
        description="The classes to detect, separated by commas. By default the road users "
        f"({', '.join(ROAD_USERS)}), or every class of a COCO label file.",
    )
    use_first: float = Field(1.0, gt=0, le=1, description="The share of each input to use, from its start.")
    size: str = Field(
        "",
        pattern=r"^(\d{2,4}\s*[xX\u00d7]\s*\d{2,4})?$",
        description="The model's input as WIDTHxHEIGHT, in multiples of 32. By default the area of 512x288, "
        "in the shape of the frames.",
    )
    oracle: str = Field(
        DEFAULT_ORACLE,
        description="The model that labels frames: a Hugging Face name or folder, a Faster R-CNN of torchvision, "
        "or a file of its weights, or an ONNX file. End it with @0.6 to take boxes that score above 0.6 as true.",
    )
    backbone: str = Field(
        "mobilenetv4_conv_small.e2400_r224_in1k",
        description="A pretrained MobileNet or EfficientNet of timm, or local-dir:FOLDER. Or torchvision's SSDLite: "
        "ssdlite (COCO's weights), ssdlite:FILE or ssdlite:imagenet.",
    )
    large_tail: str = Field(
        "",
        description=f"A large Hugging Face detector, such as {DEFAULT_ORACLE}, whose later layers the edge is to run "
        "on the vehicle's features. It takes half of the minutes, and the edge needs a GPU to run it in time.",
    )
    large_scale: int = Field(
        0, ge=0, le=2, description="The large model's input, in times the model's; 0 is 2 on a GPU and 1 on a CPU."
    )
    seed: int = Field(0, ge=0, lt=2**32, description="Seeds the first weights and the augmentation.")
