from collections import Counter

from tandem import sample
from tandem.scoring.labels import read_labels
from tandem.sources.inputs import open_source


def test_sample_is_small_and_credits_its_meshes():
    assert sum(each.stat().st_size for each in sample.VIDEO.parent.iterdir() if each.is_file()) <= 4_000_000
    assert "CC BY 3.0" in sample.VIDEO.with_name("CREDITS.md").read_text(encoding="utf-8")


def test_sample_has_truth_for_every_frame_by_day_and_at_dusk():
    source, labels = open_source(str(sample.VIDEO)), read_labels(sample.TRUTH)
    assert source.fps == sample.FPS
    assert labels.indices(source) == [*sample.FRAMES["day"], *sample.FRAMES["dusk"]] == list(range(source.count()))
    brightness = {}
    for light, indices in sample.FRAMES.items():
        frames = list(source.frames(list(indices[::50])))
        seen = Counter(name for frame in frames for name in labels.truth(source, frame).boxes.names)
        assert seen["car"] >= 10 and seen["person"] >= 10
        brightness[light] = sum(frame.image.mean() for frame in frames)
    assert brightness["dusk"] < 0.6 * brightness["day"]
