"""What a replay found. Shares and accuracies run from 0 to 1."""

from dataclasses import dataclass
from typing import Literal

from tandem.core.answers import Detections
from tandem.core.frame import Image
from tandem.core.strategy import Kind
from tandem.replay.settings import ReplaySettings
from tandem.scoring.truth import Truth


@dataclass(frozen=True, slots=True)
class Timeline:
    """One row's run, with a value for each of the result's bins of `bin_s`."""

    strategy: tuple[str, ...]  # the one that most frames ran, which is an exit where nothing was sent; "" with no frame
    sent_bps: tuple[float, ...]
    edge_share: tuple[float, ...]  # as the row's `helped_share`


@dataclass(frozen=True, slots=True)
class Row:
    """A selector, or one fixed strategy, over the whole run. Shares are of all the camera's frames."""

    name: str
    kind: Kind | Literal["selector"]  # a selector with no edge is `local`
    codec: str  # a fixed strategy's kind of codec, as in the manifest: features, jpeg, ...; else empty
    budget_gb: float | None  # the monthly data that it was held to; None for no cap
    streaming_ap50: float  # the mean over classes
    class_ap50: dict[str, float]
    ap50_without_part: tuple[float, ...]  # with each part of the stretch left out in turn
    late_share: float  # with no answer of their own by their deadline, dropped ones too
    p50_ms: float  # from a frame's arrival to its answer, over the answered frames
    p99_ms: float
    bytes_per_frame: float  # requests with their header, over all the camera's frames
    gb_per_month: float  # as the data budget counts: both ways, with probes and the protocols' headers
    edge_share: float  # answered by the edge in time
    helped_share: float  # answered by the edge, or with a late answer of its carried forward
    strategy_shares: dict[str, float]  # the strategies that ran, as in `Timeline.strategy`, most used first
    timeline: Timeline


@dataclass(frozen=True, slots=True)
class Point:
    """A strategy on a perfect link with no deadline, as `tandem eval` scores it: one point of a curve."""

    name: str
    kind: Kind
    curve: str  # shared by the rates of one codec into one tail, and by the local exits
    bytes: float  # mean payload
    ap50: float
    vehicle_ms: float
    edge_ms: float


@dataclass(frozen=True, slots=True)
class Sample:
    """One camera frame of the run, with what each row had published for it by its deadline."""

    at_s: float
    index: int  # in the input
    image: Image  # boxes are in its pixels
    truth: Truth
    boxes: dict[str, Detections]  # by row, down to `min_score`
    strategies: dict[str, str]  # by row, as in `Timeline.strategy`


@dataclass(frozen=True, slots=True)
class Timing:
    """Where one side's times came from. Those of the link are always simulated from the trace."""

    name: str  # as in the settings
    origin: Literal["measured", "profile", "estimate"]  # `measured` is with this bundle, here or on the file's device
    description: str  # a sentence or two for the reader


@dataclass(frozen=True, slots=True)
class TraceSummary:
    """The link."""

    name: str
    is_synthetic: bool
    duration_s: float
    mean_bps: float
    longest_outage_s: float


@dataclass(frozen=True, slots=True)
class ReplayResult:
    """All that the report shows."""

    input_name: str
    bundle_id: str
    truth: str  # what the truth is
    class_boxes: dict[str, int]  # the true boxes that count, in one loop of the stretch
    settings: ReplaySettings
    trace: TraceSummary
    vehicle_timing: Timing
    edge_timing: Timing
    first_frame: int  # of the input's stretch that was looped
    drive_frames: int  # in that stretch
    input_frames: int  # in the whole input
    fps: float
    is_fps_assumed: bool  # neither the input nor the settings have a frame rate
    duration_s: float  # of the run
    frames: int  # that the camera gave in the run
    bin_s: float
    link_bps: tuple[float, ...]  # the trace's rate in each bin
    rows: dict[str, Row]  # in the order of `settings.selectors`
    points: tuple[Point, ...]
    samples: tuple[Sample, ...]
    notes: tuple[str, ...]  # what the simulation simplifies in this run, as sentences for the reader
