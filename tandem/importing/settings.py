"""What an ONNX file may not say about itself."""

from pydantic import Field

from tandem.core.settings import Settings


class ImportSettings(Settings):
    """By default each is read from the file, or from those that were exported beside it."""

    classes: str = Field(
        default="",
        description="The model's class names, in its own order: separated by commas, or in a text or YAML file, or "
        "`coco`. By default those in its metadata, or in a config.json or classes.txt beside it.",
    )
    size: str = Field(
        default="",
        pattern=r"^(\d{2,4}\s*[xX\u00d7]\s*\d{2,4})?$",
        description="The input as WIDTHxHEIGHT, for a model that takes any size or that stretches its pictures.",
    )
    layout: str = Field(
        default="",
        pattern=r"^(yolov5|yolov8|rows)?$",
        description="How to read a single output whose shape is ambiguous: yolov5, yolov8 or rows.",
    )
    iou: float = Field(
        default=0.0,
        ge=0,
        le=1,
        description="A box that overlaps a better one by more is dropped. By default as the model's makers do.",
    )
