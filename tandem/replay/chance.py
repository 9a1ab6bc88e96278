"""How much of a gain may be chance: a paired jackknife over consecutive parts of the stretch."""

import math
import statistics
from collections.abc import Sequence

from scipy.special import stdtrit

from tandem.replay.results import ReplayResult, Row

PART_S = 2.0  # at least; neighbouring frames show the same objects, and are no separate evidence
FEWEST_PARTS, _MOST_PARTS = 3, 10
_FEW_BOXES = 30


def parts_of(scored_at_s: Sequence[float]) -> list[int]:
    """The part of each scored frame, given their times. All are in one if they span too few parts."""
    span_s = scored_at_s[-1] - scored_at_s[0] if scored_at_s else 0.0
    count = min(int(span_s / PART_S), _MOST_PARTS, len(scored_at_s))
    if count < FEWEST_PARTS:
        return [0] * len(scored_at_s)
    return [at * count // len(scored_at_s) for at in range(len(scored_at_s))]


def gain(row: Row, other: Row) -> float:
    """In streaming AP50."""
    return row.streaming_ap50 - other.streaming_ap50


def margin(row: Row, other: Row) -> float:
    """Half the width of the gain's 95% interval; inf with too few parts."""
    gains = [own - theirs for own, theirs in zip(row.ap50_without_part, other.ap50_without_part, strict=True)]
    if len(gains) < FEWEST_PARTS:
        return math.inf
    return float(stdtrit(len(gains) - 1, 0.975)) * math.sqrt((len(gains) - 1) * statistics.pvariance(gains))


def interval(row: Row, other: Row) -> tuple[float, float] | None:
    """The gain's 95% interval, if there are parts enough."""
    if math.isinf(half := margin(row, other)):
        return None
    low, high = max(row.streaming_ap50 - half, 0), min(row.streaming_ap50 + half, 1)
    return low - other.streaming_ap50, high - other.streaming_ap50


def rare_classes(result: ReplayResult, row: Row) -> list[str]:
    """Each may be a single object, which sways the mean as much as a whole class, and in every part alike."""
    return [name for name in row.class_ap50 if result.class_boxes[name] < _FEW_BOXES]


def common_gain(result: ReplayResult, row: Row, other: Row) -> float:
    """The gain without the rare classes, unless all are."""
    rare = rare_classes(result, row)
    gains = [ap50 - other.class_ap50[name] for name, ap50 in row.class_ap50.items() if name not in rare]
    return statistics.fmean(gains) if gains and rare else gain(row, other)
