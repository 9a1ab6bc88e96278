import os
import time

import pytest

from tandem.launching import processes
from tandem.launching.description import NodeProcess
from tandem.launching.processes import Launch, NodeFailedError


def shell(name, script, *arguments, respawn_delay_s=None):
    return NodeProcess(name, ["sh", "-c", script, name, *map(str, arguments)], os.environ, respawn_delay_s)


def test_a_node_that_ends_well_leaves_the_others_running(tmp_path):
    with Launch([shell("quick", "true"), shell("slow", 'sleep 0.5; touch "$1"', tmp_path / "done")]) as launch:
        launch.wait()
    assert (tmp_path / "done").exists()


def test_a_failed_node_stops_the_launch():
    with Launch([shell("good", "exec sleep 600"), shell("bad", "exit 3")]) as launch:
        with pytest.raises(NodeFailedError, match="bad ended with status 3"):
            launch.wait()
        pid = launch.pid("good")
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


def test_a_respawned_node_starts_again_and_stops_nothing(tmp_path):
    starts = tmp_path / "starts"
    starts.touch()
    with Launch([shell("flaky", 'echo >> "$1"; exit 1', starts, respawn_delay_s=0.01)]) as launch:
        while len(starts.read_text()) < 3:
            assert launch.watch()
            time.sleep(0.01)


def test_a_node_that_ignores_signals_is_killed(tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "_GRACE_S", 0.2)
    with Launch([shell("deaf", 'trap "" INT TERM; touch "$1"; exec sleep 600', tmp_path / "ready")]) as launch:
        while not (tmp_path / "ready").exists():
            time.sleep(0.01)
    with pytest.raises(NodeFailedError, match="signal 9"):
        launch.wait()
