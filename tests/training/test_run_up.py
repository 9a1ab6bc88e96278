from types import SimpleNamespace

import numpy as np

from tandem.core.frame import Frame
from tandem.training.frames import Drive
from tandem.training.run_up import run_ups


def drive(fps, broken=()):
    def frames(indices):
        return (Frame(each, np.full((4, 8, 3), each, np.uint8), 0) for each in indices if each not in broken)

    return Drive(SimpleNamespace(fps=fps, frames=frames), None)


def test_each_frame_gets_the_sound_frames_just_before_it_and_a_still_gets_none():
    places = [(2, 30), (0, 40), (0, 2), (1, 9), (0, 42), (0, 0)]
    examples = [SimpleNamespace(drive=number, frame=Frame(index, None, 0)) for number, index in places]
    found = list(run_ups([drive(15, broken=[37]), drive(None), drive(1)], examples, 4, 4))
    wanted = [[], [0, 1], [34, 35, 36, 38, 39], [36, 38, 39, 40, 41], [], []]
    assert [[each[0, 0, 0] for each in images] for images in found] == wanted
    assert found[1][0].shape == (2, 4, 3)
