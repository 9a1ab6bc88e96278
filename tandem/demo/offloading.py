"""The demo's last step: a replay of the drive's end over a synthetic cellular trace, and its report."""

import textwrap
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from tandem.bundle.folder import Bundle
from tandem.core.errors import TandemError
from tandem.core.frame import Frame
from tandem.demo.accuracy import labelled
from tandem.demo.footage import read_frames
from tandem.demo.plan import Plan
from tandem.demo.settings import DemoSettings
from tandem.replay.engine import replay
from tandem.replay.report_verdict import judge
from tandem.replay.settings import ReplaySettings
from tandem.replay.synthetic import synthetic_trace
from tandem.scoring.truth import Truth
from tandem.sources.source import Source
from tandem.training.frames import Example

_TRACE, _RUN_S = "city", 45.0  # up to the end of its first outage
_FRAMES, _LARGE_TAIL_FRAMES = 125, 20
_FEWEST_LABELS = 10


def write_report(
    path: Path, source: Source, bundle: Bundle, plan: Plan, unseen: Sequence[Example], settings: DemoSettings
) -> str:
    """Writes the report, and gives the summary's lines on it. If there can be none, they say why."""
    is_large = any(map(bundle.manifest.heavy_graphs, bundle.manifest.strategies))
    stretch = plan.end[: _LARGE_TAIL_FRAMES if is_large else _FRAMES]
    try:
        from tandem.replay.report import report_page  # a plain install has no matplotlib
        from tandem.reports.page import write_page

        examples = [each for each in unseen if each.frame.index in stretch]
        if len(examples) < _FEWEST_LABELS:  # a long drive's are far apart, and a given bundle needed none
            wanted = np.linspace(stretch[0], stretch[-1], _FEWEST_LABELS).astype(int).tolist()
            examples = labelled(read_frames(source, wanted), settings.oracle)
        labels = _OracleLabels(examples, settings.oracle)
        run = ReplaySettings(seconds=_RUN_S, frames=len(stretch))
        result = replay(source, bundle, synthetic_trace(_TRACE), labels, run)
    except ModuleNotFoundError as error:
        return f"There is no report on offloading: it needs {error.name}, which is in the [all] install."
    except TandemError as error:
        return f"There is no report on offloading. {error}"
    training = "may have been trained on these frames" if settings.bundle else "was not trained on these frames"
    note = f"The bundle {training}. To keep the demo short, only {len(examples)} of them are labelled and scored."
    result = replace(result, notes=(note, *result.notes))
    verdict = judge(result, bundle.manifest)
    write_page(path, report_page(result, verdict))
    lead = f"{path.name} replays the drive's end over a synthetic cellular trace, with every exit allowed:"
    sentences = " ".join([verdict.headline, *verdict.reasons])
    return f"{lead}\n{textwrap.indent(textwrap.fill(sentences, 100, break_on_hyphens=False), '  ')}"


class _OracleLabels:
    """The boxes of a few frames, which the oracle may have seen at a smaller size."""

    def __init__(self, examples: Sequence[Example], oracle: str) -> None:
        self._examples = {each.frame.index: each for each in examples}
        self.classes = examples[0].truth.boxes.classes if examples else ()
        self.class_ids = tuple(range(len(self.classes)))
        self.description = f"model-labelled, by {Path(oracle).name}"

    def indices(self, source: Source) -> list[int]:
        return sorted(self._examples)

    def truth(self, source: Source, frame: Frame) -> Truth:
        known = self._examples[frame.index]
        y, x = np.divide(frame.image.shape[:2], known.frame.image.shape[:2])
        return replace(known.truth, boxes=known.truth.boxes.scaled(x, y))
