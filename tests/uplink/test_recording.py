import errno
import os
import threading
from dataclasses import replace

import numpy as np
import pytest

from tandem.core.answers import Detections
from tandem.core.frame import Frame
from tandem.storage.layout import SegmentName
from tandem.storage.segment import Segment
from tandem.uplink.blurring import blur_heads
from tandem.uplink.cutting import Clip
from tandem.uplink.recording import Recording
from tandem.uplink.settings import UplinkSettings
from tandem.uplink.spool import Spool
from tests.synthetic import scene

PERSON = Detections(np.array([[100, 40, 140, 160]], np.float32), np.ones(1), np.zeros(1, np.int64), ("person",))
CHECKS = np.kron(np.indices((48, 80)).sum(0) % 2, np.full((4, 4), 255)).astype(np.uint8)[..., None].repeat(3, 2)


class Drive:
    """A camera at 10 fps on a virtual clock."""

    def __init__(self, folder, **settings):
        self.tenths = 10
        self.spool = Spool(folder, "car")
        values = {"keep_free_mb": 0} | settings
        self.recording = Recording(UplinkSettings(**values), self.spool, lambda: self.tenths / 10)

    def go(self, count, image=None, stamp_ns=None, meanwhile=lambda frame: None):
        for _ in range(count):
            picture = scene(self.tenths % 90)[0] if image is None else image
            frame = Frame(0, picture, self.tenths * 10**8 if stamp_ns is None else stamp_ns)
            self.recording.add_frame(frame)
            meanwhile(frame)
            self.recording.tick()
            self.tenths += 1

    def segments(self):
        self.recording.close()
        found = [Segment.read(self.spool.read(each)) for each in self.spool.waiting()]
        return sorted(found, key=lambda segment: next(segment.frames()).stamp_ns)

    def stamps(self):
        return [[frame.stamp_ns // 10**8 for frame in segment.frames()] for segment in self.segments()]


def test_frames_are_thinned_and_cut_into_segments(tmp_path):
    drive = Drive(tmp_path, segment_s=1)
    drive.go(24)
    assert drive.stamps() == [[10, 12, 14, 16, 18], [20, 22, 24, 26, 28], [30, 32]]


def test_a_new_size_or_a_jump_of_the_clock_starts_a_segment(tmp_path):
    drive = Drive(tmp_path)
    drive.go(4)
    drive.go(4, image=CHECKS[:101, :151])
    drive.go(4, image=CHECKS[:101, :151], stamp_ns=0)
    assert drive.stamps() == [[0, 0], [10, 12], [14, 16]]


def test_a_camera_that_stops_leaves_a_finished_segment_and_a_warning(tmp_path):
    drive = Drive(tmp_path)
    drive.go(3)
    drive.tenths += 30
    drive.recording.tick()
    drive.recording.spooler.close()
    assert len(drive.spool.waiting()) == 1
    assert drive.recording.state() == ("no frames are coming", True)


def test_privacy_keeps_what_came_before_and_records_nothing_while_on(tmp_path):
    drive = Drive(tmp_path)
    drive.go(4)
    drive.recording.set_private(True)
    drive.recording.mark("private")
    drive.go(4)
    drive.recording.set_private(False)
    drive.go(2)
    assert drive.stamps() == [[10, 12], [18]]
    assert not drive.recording.events


def test_odometry_decides_on_parking_and_a_trigger_overrides_it(tmp_path):
    drive = Drive(tmp_path, parked_after_s=0.5)
    drive.go(20, meanwhile=lambda _: drive.recording.add_odometry(0.0, 0.0))
    assert drive.recording.state() == ("parked, by odometry", False)
    drive.recording.mark("look")
    drive.go(10)
    (segment,) = drive.segments()
    assert (drive.stamps(), segment.events) == ([[10, 12, 14, 30, 32, 34]], {3: "look"})


def test_without_odometry_noise_and_exposure_are_no_movement(tmp_path):
    drive, noise = Drive(tmp_path, parked_after_s=0.5), np.random.default_rng(0)
    for step in range(20):
        drive.go(1, np.clip(scene(0)[0] + noise.normal(step, 6, (192, 320, 3)), 0, 255).astype(np.uint8))
    assert drive.recording.state() == ("parked, by the camera", False)
    drive.go(2)
    assert drive.stamps() == [[10, 12, 14, 30]]


def test_blur_records_only_frames_with_their_own_detections(tmp_path):
    drive = Drive(tmp_path, blur=True, crf=10, max_raw_share=1)
    drive.go(30, CHECKS)
    assert "blur needs detections" in drive.recording.state()[0]
    drive.go(5, CHECKS, stamp_ns=0, meanwhile=lambda frame: drive.recording.add_detections(0, PERSON))
    drive.go(1, CHECKS, meanwhile=lambda frame: drive.recording.add_detections(frame.stamp_ns, PERSON))
    drive.go(2, CHECKS)
    drive.recording.add_detections(drive.tenths * 10**8, PERSON)
    drive.go(1, CHECKS)
    assert drive.stamps() == [[45, 48]]
    for frame in drive.segments()[0].frames():
        assert frame.image[40:64, 100:140].std() < 20 < frame.image[80:160, 100:140].std()


@pytest.mark.parametrize("box", [[-50, -50, 20, 400], [500, 500, 600, 600], [np.nan, 0, 5, 5], [9, 9, 9, 9]])
def test_any_box_can_be_blurred_and_the_picture_given_stays_as_it_was(box):
    image = CHECKS.copy()
    blurred = blur_heads(image, replace(PERSON, xyxy=np.array([box], np.float32)))
    assert np.array_equal(image, CHECKS) and np.array_equal(blurred[60:], CHECKS[60:])


def test_a_stuck_encoder_costs_counted_segments_and_no_waiting(tmp_path, monkeypatch):
    drive, free, encoded = Drive(tmp_path, segment_s=0.6), threading.Event(), Clip.encoded
    monkeypatch.setattr(Clip, "encoded", lambda *given: free.wait(60) and encoded(*given))
    drive.go(61)
    assert drive.recording.spooler.counts.late_segments == 7 and drive.recording.state()[1]
    free.set()
    assert len(drive.segments()) >= 3


def test_a_full_disk_is_counted_and_recording_goes_on(tmp_path, monkeypatch):
    faults, fsync = [OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))], os.fsync

    def fill_once(descriptor):
        if faults:
            raise faults.pop()
        fsync(descriptor)

    drive = Drive(tmp_path, segment_s=0.6)
    monkeypatch.setattr(os, "fsync", fill_once)
    drive.go(8)
    assert drive.stamps() == [[16]] and drive.recording.spooler.counts.failed_segments == 1


def test_an_event_outranks_a_moving_view_which_outranks_a_still_one(tmp_path):
    drive = Drive(tmp_path, segment_s=2, parked_after_s=0)
    drive.recording.mark("look")
    drive.go(20, CHECKS)
    drive.go(20)
    drive.go(20, CHECKS)
    drive.recording.close()
    ranked = [Segment.read(drive.spool.read(each)) for each in drive.spool.waiting()]
    assert [next(each.frames()).stamp_ns // 10**8 for each in ranked] == [50, 30, 10]


def test_a_full_spool_gives_up_the_least_valuable_and_then_the_oldest(tmp_path):
    spool = Spool(tmp_path, "car.7")

    def add(start_ms, value, size=10, keep_free_bytes=0):
        return spool.add(SegmentName(start_ms, start_ms, "car.7", "0" * 8), value, bytes(size), 30, keep_free_bytes)

    assert [add(1, 9), add(2, 5), add(3, 5), add(4, 5), add(5, 1), add(6, 99, size=31)] == [0, 0, 0, 1, 1, 1]
    assert [each.name.start_ms for each in spool.waiting()] == [3, 4, 1]
    spool.remove(spool.waiting()[:1])
    assert add(7, 6, keep_free_bytes=1e18) == 1
    assert [each.name.start_ms for each in spool.waiting()] == [7, 1]
