import av
import numpy as np
import pytest

from tandem.core.errors import InputError
from tandem.reports.video import VideoWriter
from tandem.sources.inputs import open_source


def green(height, width):
    return np.full((height, width, 3), (20, 200, 40), np.uint8)


@pytest.mark.parametrize(("size", "written"), [((48, 64), (48, 64)), ((181, 321), (182, 322)), ((1, 1), (2, 2))])
def test_a_video_of_any_size_comes_back_in_the_format_that_players_take(tmp_path, size, written):
    path = tmp_path / "new folder" / "a:b.mp4"
    with VideoWriter(path, 30000 / 1001) as writer:
        for _ in range(5):
            writer.write(green(*size))
    with av.open(path) as container:
        assert (container.streams.video[0].codec.name, container.streams.video[0].pix_fmt) == ("h264", "yuv420p")
    source = open_source(path)
    assert source.fps == pytest.approx(29.97, abs=0.001)
    assert [np.abs(each.image.astype(int) - green(*written)).max() <= 4 for each in source.frames()] == [True] * 5
    assert list(tmp_path.rglob("*")) == [path.parent, path]


def test_a_picture_of_another_shape_is_fitted_and_not_squashed(tmp_path):
    with VideoWriter(tmp_path / "a.mp4", 10) as writer:
        writer.write(green(64, 128))
        writer.write(green(200, 200))
    row = next(open_source(tmp_path / "a.mp4").frames([1])).image[32, :, 1]
    assert np.flatnonzero(row > 100).tolist() == list(range(32, 96))


def test_a_failure_leaves_the_older_file_and_nothing_else(tmp_path):
    (path := tmp_path / "a.mp4").write_bytes(b"older")

    def interrupted():
        with VideoWriter(path, 10) as writer:
            for _ in range(60):
                writer.write(green(48, 64))
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    with pytest.raises(InputError, match="no frame"), VideoWriter(path, 10):
        pass
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"older"
