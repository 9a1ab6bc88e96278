import numpy as np
import pytest

from tandem.core.errors import InputError
from tandem.core.frame import Frame
from tandem.sources import playback
from tandem.sources.playback import PlaybackSettings, chosen_frames, play


class Recording:
    name, fps = "recording", 20.0

    def count(self):
        return 5

    def frames(self, indices):
        return (Frame(index, np.zeros((2, 2, 3), np.uint8)) for index in indices)


class Clock:
    now_s = 0.0

    def monotonic(self):
        return self.now_s

    def wait(self, seconds):
        self.now_s += max(seconds, 0)
        return False


def test_a_loop_goes_back_to_the_first_frame_until_the_limit():
    settings = PlaybackSettings(source="recording", first_frame=3, frames=5, loop=True)
    assert [frame.index for frame in chosen_frames(Recording(), settings)] == [3, 4, 3, 4, 3]


def test_a_first_frame_past_the_end_is_refused():
    with pytest.raises(InputError, match="has 5 frames"):
        chosen_frames(Recording(), PlaybackSettings(source="recording", first_frame=5))


def test_frames_keep_the_recordings_rate_and_a_stall_makes_no_burst(monkeypatch):
    clock, times_s = Clock(), []
    monkeypatch.setattr(playback, "time", clock)
    for frame in play(Recording(), PlaybackSettings(source="recording"), clock):
        times_s.append(clock.now_s)
        clock.now_s += 1 if frame.index == 2 else 0.01
    assert times_s == pytest.approx([0, 0.05, 0.1, 1.125, 1.175])
