"""The run itself: what starts when, and what is waited for. The nodes decide all the rest."""

import time
from collections.abc import Callable
from pathlib import Path

from tandem.core.errors import TandemError
from tandem.demo.learning import Learning
from tandem.demo.plan import FPS
from tandem.demo.recording import Played, Recording
from tandem.demo.stage import Stage

SCENE_S, CUT_S = 6.0, 3.0
_PRETRAINED_ANSWERS = 6
_POLL_S = 0.1
_PATIENCE_S = 180.0
_LAST_ANSWER_S = 1.0


class Drive:
    """Each of its two runs gives the camera's frames with their answers. `say` is told what happens."""

    def __init__(self, stage: Stage, camera: Path, max_exit: str, say: Callable[[str], None]) -> None:
        self._stage, self._camera, self._max_exit, self._say = stage, camera, max_exit, say
        self._recording = Recording(stage.heard)
        self._learning: Learning | None = None
        self._cut_ns = range(0)
        self._bundle = ""

    def with_a_bundle(self) -> list[Played]:
        """The vehicle and the edge start with the user's bundle."""
        self._stage.start_edge(pretrained=False)
        self._stage.start_vehicle(self._camera, self._max_exit)
        self._cut_the_link()
        return self._end()

    def learning(self, learning: Learning, minutes: float) -> list[Played]:
        """The vehicle starts with no model, and takes what the cloud releases."""
        stage, heard, self._learning = self._stage, self._recording, learning
        patience_s = 3 * (_PATIENCE_S + 60 * minutes)
        stage.start_vehicle(self._camera, self._max_exit)
        stage.start_edge(pretrained=True)
        stage.start_cloud()
        self._wait("the camera's first frame", lambda: heard.frames)
        self._say("The vehicle is driving and uploading. It has no model, and says that it is blind.")
        self._wait("the edge", lambda: heard.answers >= _PRETRAINED_ANSWERS or learning.windows, patience_s)
        if heard.answers:
            self._say("The edge's pretrained model has answered. It is now switched off, to leave the cores free.")
        stage.start_edge(pretrained=False)
        self._wait("the cloud's first bundle", lambda: learning.accepted or learning.is_over, patience_s)
        if not learning.accepted:
            return self._end()

        def has_last_bundle() -> bool:
            return learning.is_over and heard.bundle == learning.accepted[-1]

        # A bundle whose first exit is its best sends nothing, and a cut would show nothing.
        self._wait("the vehicle to take a bundle", lambda: heard.offloads or has_last_bundle(), patience_s)
        self._cut_the_link()
        self._wait("the vehicle to take the last bundle", has_last_bundle, patience_s)
        return self._end()

    def _cut_the_link(self) -> None:
        self._play(SCENE_S)
        self._stage.link.set_up(False)
        from_ns = time.time_ns()
        self._say(f"The link to the edge is cut for {CUT_S:g} s.")
        self._play(CUT_S)
        self._stage.link.set_up(True)
        self._cut_ns = range(from_ns, time.time_ns())

    def _end(self) -> list[Played]:
        self._play(SCENE_S)
        count = self._recording.frames
        self._play(_LAST_ANSWER_S)
        return self._recording.played(self._cut_ns)[:count]

    def _play(self, seconds: float) -> None:
        self._recording.catch_up()
        count = self._recording.frames + seconds * FPS
        self._wait("the camera's frames", lambda: self._recording.frames >= count)

    def _wait(self, what: str, has_happened: Callable[[], object], patience_s: float = _PATIENCE_S) -> None:
        deadline_s = time.monotonic() + patience_s
        while not has_happened():
            if time.monotonic() > deadline_s:
                raise TandemError(f"Waited {patience_s:g} s for {what}.")
            time.sleep(_POLL_S)
            self._stage.watch()
            self._recording.catch_up()
            if self._learning:
                self._learning.catch_up()
                if self._learning.is_over:
                    self._stage.stop("cloud")
                if self._recording.bundle != self._bundle:
                    self._bundle = self._recording.bundle
                    self._say(f"The vehicle has downloaded {self._bundle}, checked its signature, and swapped it in.")
