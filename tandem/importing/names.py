"""Class names, as users keep them."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import yaml

from tandem.core.errors import InputError
from tandem.core.text_files import read_text

UNUSED = "N/A"  # a number that stands for no class
NAMES_FILE = "classes.txt"
MAX_BYTES = 1 << 20
_NUMBERED = re.compile(r"\s*(\d{1,4})[\s:,]+([^\s:,].*)")  # a line of a label map; `30 km/h` is a name
# By COCO's own numbers, of which some are unused.
COCO_BY_ID = (
    UNUSED, "person", "bicycle", "car", "motorcycle", "airplane", "bus", "train", "truck", "boat", "traffic light",
    "fire hydrant", UNUSED, "stop sign", "parking meter", "bench", "bird", "cat", "dog", "horse", "sheep", "cow",
    "elephant", "bear", "zebra", "giraffe", UNUSED, "backpack", "umbrella", UNUSED, UNUSED, "handbag", "tie",
    "suitcase", "frisbee", "skis", "snowboard", "sports ball", "kite", "baseball bat", "baseball glove",
    "skateboard", "surfboard", "tennis racket", "bottle", UNUSED, "wine glass", "cup", "fork", "knife", "spoon",
    "bowl", "banana", "apple", "sandwich", "orange", "broccoli", "carrot", "hot dog", "pizza", "donut", "cake",
    "chair", "couch", "potted plant", "bed", UNUSED, "dining table", UNUSED, UNUSED, "toilet", UNUSED, "tv",
    "laptop", "mouse", "remote", "keyboard", "cell phone", "microwave", "oven", "toaster", "sink", "refrigerator",
    UNUSED, "book", "clock", "vase", "scissors", "teddy bear", "hair drier", "toothbrush",
)  # fmt: skip
COCO = tuple(name for name in COCO_BY_ID if name != UNUSED)


def asked_names(text: str) -> tuple[str, ...]:
    """The names that `--classes` gives."""
    if text.lower() == "coco":
        return COCO
    path = os.path.expanduser(text)  # noqa: PTH111 (Path.expanduser can raise)
    if os.path.isfile(path) or text.lower().endswith((".txt", ".names", ".yaml", ".yml", ".json")):
        return read_names(Path(path))
    return listed_names(text.strip(", ").split(","), "--classes")


def read_names(path: Path) -> tuple[str, ...]:
    """The names in a text file, a data set's YAML file, or a Hugging Face config.json."""
    if path.suffix.lower() in (".yaml", ".yml", ".json"):
        return listed_names(read_document(path), str(path))
    lines = [line for line in _read_text(path).splitlines() if line.strip()]
    numbered = {int(each[1]): each[2] for each in map(_NUMBERED.fullmatch, lines) if each}
    if len(numbered) == len(lines) > 1 and min(numbered) <= 1:
        first = int(min(numbered) == 1 and max(numbered) == len(numbered))  # 1, 2, 3 only counts the lines
        return listed_names({str(number - first): name for number, name in numbered.items()}, str(path))
    return listed_names(lines[0].split(",") if len(lines) == 1 else lines, str(path))


def read_document(path: Path) -> object:
    """The content of a small YAML or JSON file."""
    return parse_document(_read_text(path), str(path))


def parse_document(text: str, origin: str) -> object:
    """YAML, JSON or a Python dict, with every scalar as text: `no` and `007` may be names."""
    if len(text) > MAX_BYTES:
        raise InputError(f"There is over {MAX_BYTES >> 20} MB of text in {origin}. Give the names with --classes.")
    try:
        return yaml.load(re.sub("[\t\N{NO-BREAK SPACE}]", " ", text), yaml.BaseLoader)
    except (yaml.YAMLError, ValueError, OverflowError, RecursionError) as error:
        raise InputError(f"Can't read {origin}: {' '.join(str(error).split())}. Mend it, or export again.") from error


def listed_names(content: object, origin: str) -> tuple[str, ...]:
    """The names in a list, or in a mapping from their numbers, which may lie under `names` or `id2label`."""
    if isinstance(content, dict):
        content = content.get("names", content.get("id2label", content))
    if isinstance(content, dict) and content and all(key.isdecimal() and len(key) < 5 for key in content):
        content = [content.get(str(number), UNUSED) for number in range(max(map(int, content)) + 1)]
    if not isinstance(content, list) or not content or not all(isinstance(n, str) and n.strip() for n in content):
        raise InputError(f"{origin} holds no list of class names. Give them in the model's order, with none empty.")
    # JSON escapes a rare character as two halves, which YAML doesn't join.
    names = (name.strip().encode("utf-16", "surrogatepass").decode("utf-16", "replace") for name in content)
    return tuple(UNUSED if name == "__background__" else name for name in names)


def with_background(names: tuple[str, ...]) -> tuple[str, ...]:
    """The names by torchvision's numbers, where 0 is the background."""
    if names == COCO:
        return COCO_BY_ID
    return (UNUSED, *names[names[0].lower() in ("n/a", "background") :])


def class_ids(names: Sequence[str]) -> dict[str, int]:
    """Each class's number: COCO's own for a model of COCO's classes, else the model's."""
    numbered = COCO_BY_ID if tuple(names) == COCO else names
    return {name: number for number, name in enumerate(numbered) if name != UNUSED}


def _read_text(path: Path) -> str:
    return read_text(path, "file", MAX_BYTES)
