"""The uplink's bytes, and what its video costs the student, with and without blurred heads.

python -m benchmarks.uplink DATA --out FOLDER --bundle BUNDLE [--jobs N]

Each student learns from the same moments of the smooth drives' first 70%: as the camera gave them, or as they come out
of the segments, and labelled by the oracle on those very pictures. All are scored on raw frames of the last 25%.
"""

import functools
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

import tandem
from benchmarks import learning
from benchmarks.drives import SMOOTH_DRIVES, video
from benchmarks.learning import SCORES, Options, Row
from benchmarks.markdown import print_table
from tandem.core.frame import Frame
from tandem.scoring.truth import Truth
from tandem.sources.inputs import open_source
from tandem.storage.segment import Segment
from tandem.training.retrain_settings import RetrainSettings
from tandem.training.settings import DEFAULT_ORACLE
from tandem.training.trying import answers_of

KINDS = ("raw", "uplinked", "blurred")
_SIZES = "sizes.json"


def encode(options: Options) -> None:
    """Writes each drive's segments as a vehicle would, plain and blurred, and a note of their sizes."""
    from tandem.uplink.blurring import blur_heads
    from tandem.uplink.cutting import segments_of
    from tandem.uplink.settings import UplinkSettings
    from tandem.vehicle.settings import VehicleSettings

    model, min_score, sizes = tandem.load(options.bundle), VehicleSettings.model_fields["min_score"].default, {}

    def blurred(frame: Frame) -> Frame:
        found = model.detect(frame.image)
        return replace(frame, image=blur_heads(frame.image, found[found.scores >= min_score]))

    for drive in options.drives:
        source = open_source(video(options.data, drive))
        for kind, frames in (("blurred", map(blurred, source.frames())), ("uplinked", source.frames())):
            (folder := options.segments / kind / drive).mkdir(parents=True, exist_ok=True)
            for stale in folder.glob("*.mp4"):
                stale.unlink()
            contents = list(segments_of(frames, UplinkSettings()))
            for number, content in enumerate(contents):
                (folder / f"{number:04}.mp4").write_bytes(content)
        sent = [(frame.stamp_ns, frame.image.nbytes) for frame in _decoded(folder)]
        camera = [(frame.stamp_ns, frame.image.nbytes) for frame in source.frames()]
        index_of = {stamp_ns: index for index, (stamp_ns, _) in enumerate(camera)}
        total = sum(map(len, contents))
        sizes[drive] = {
            "kbit/s": total / 125 / (len(camera) / (source.fps or 1)),
            "% of the camera's frames": 100 * total / sum(size for _, size in camera),
            "% of the frames sent": 100 * total / sum(size for _, size in sent),
            "indices": [index_of[stamp_ns] for stamp_ns, _ in sent],
        }
    (options.segments / _SIZES).write_text(json.dumps(sizes))


def _decoded(folder: Path) -> Iterator[Frame]:
    for file in sorted(folder.glob("*.mp4")):
        yield from Segment.read(file.read_bytes()).frames()


def frames_of(options: Options, kind: str) -> Iterator[Frame]:
    """The frames that a student learns from."""
    sizes = json.loads((options.segments / _SIZES).read_text())
    for drive in options.drives:
        allowed, indices = learning.spans(options, drive)[0], sizes[drive]["indices"]
        wanted = [each for each in indices if each in allowed][:: options.every]
        if kind == "raw":
            yield from open_source(video(options.data, drive)).frames(wanted)
        else:
            decoded = zip(indices, _decoded(options.segments / kind / drive), strict=True)
            yield from (frame for index, frame in decoded if index in wanted)


def label(options: Options, kind: str) -> list[Truth]:
    """The oracle's truth for those frames."""
    from tandem.training.labelling import Labeller

    return list(map(Labeller(DEFAULT_ORACLE).truth, frames_of(options, kind)))


def run(options: Options, case: Row, truths: Sequence[Truth]) -> None:
    """Trains one student, and writes its row."""
    training = [learning.example(*each) for each in zip(frames_of(options, case["kind"]), truths, strict=True)]
    model = learning.fitted({}, training, RetrainSettings(steps=options.steps, batch=options.batch, seed=case["seed"]))
    figures = learning.scores(options, options.drives, functools.partial(answers_of, model))
    learning.add_row(learning.folder_for(options) / "uplink.jsonl", case | {"frames": len(training)} | figures)


def report(options: Options, rows: Sequence[Row]) -> None:
    """Prints the sizes, and the students' AP50."""
    sizes = json.loads((options.segments / _SIZES).read_text())
    columns = [key for key in next(iter(sizes.values())) if key != "indices"]
    lines = [[name, *(f"{each[key]:.2f}" for key in columns)] for name, each in sizes.items()]
    print_table(["Drive", *columns], lines)
    by_kind = {kind: some for kind in KINDS if (some := [row for row in rows if row["kind"] == kind])}
    lines = [
        [f"{kind}, {len(some)} seeds", *(learning.spread([row[key] for row in some if key in row]) for key in SCORES)]
        for kind, some in by_kind.items()
    ]
    print_table(["Trained on", *SCORES], lines)
    means = {kind: np.mean([row["ap50"] for row in some]) for kind, some in by_kind.items()}
    for kind in KINDS[1:]:
        if {kind, "raw"} <= means.keys():
            print(f"{kind} less raw: {100 * (means[kind] - means['raw']):+.1f} points")


def main() -> None:
    """Runs the benchmark."""
    parser = learning.parser_for(__doc__)
    parser.add_argument("--bundle", type=Path, required=True, help="finds the heads to blur")
    parser.add_argument("--every", type=int, default=1, help="learn from one in this many of the uplinked frames")
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--seeds", type=int, default=3)
    parser.set_defaults(drives=SMOOTH_DRIVES)
    options = parser.parse_args()
    if options.quick:
        vars(options).update(steps=4, batch=8, seeds=1, every=40, drives=SMOOTH_DRIVES[:1])
    file = learning.folder_for(options) / "uplink.jsonl"
    cases = learning.missing(file, [{"kind": kind, "seed": seed} for seed in range(options.seeds) for kind in KINDS])
    options.segments = file.with_name("segments")
    if not (options.segments / _SIZES).exists():
        encode(options)
    if cases and not options.report:
        with learning.workers(options) as pool:
            truths = {kind: pool.submit(label, options, kind) for kind in {each["kind"] for each in cases}}
            learning.wait_for([pool.submit(run, options, each, truths[each["kind"]].result()) for each in cases])
    report(options, learning.read_rows(file))


if __name__ == "__main__":
    main()
