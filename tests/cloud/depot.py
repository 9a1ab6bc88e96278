"""A fleet with a folder store, uploads of the synthetic drive, and an oracle that knows that drive's colours."""

import functools
import itertools
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from tandem.cloud.loop import Loop
from tandem.cloud.samples import list_samples, read_sample
from tandem.cloud.settings import CloudSettings
from tandem.cloud.status import WindowReport, read_record, read_status, report_key
from tandem.cloud.workers import attempt
from tandem.core.answers import Detections
from tandem.core.frame import Frame
from tandem.link import fleet
from tandem.storage.folder import FolderStore
from tandem.storage.layout import SegmentName
from tandem.storage.retention import keep_days
from tandem.updates.publishing import Publisher
from tandem.uplink.encoding import encode_segment
from tandem.uplink.settings import UplinkSettings
from tests.synthetic import FPS, scene

SEGMENT_FRAMES, SEGMENT_MS = 30, 2000
SETTINGS = {"window_s": 6, "window_frames": 24, "gap_s": 0.2, "sampler": "periodic", "poll_s": 0.01, "once": True}
SHORTEST_TRAINING = {"training_s": 1, "steps": 1, "batch": 2, "whole_updates": "never", "judged_frames": 4}


@functools.cache
def segment(number, is_empty=False):
    """One of the drive's three segments."""
    first = number % 3 * SEGMENT_FRAMES
    images = [scene(first + each)[0] for each in range(SEGMENT_FRAMES)]
    frames = [
        Frame(index, np.full_like(image, 90) if is_empty else image, (first + index) * 10**9 // FPS)
        for index, image in enumerate(images)
    ]
    return encode_segment(frames, UplinkSettings(preset="ultrafast", video_kbps=2000, max_raw_share=1))


class ColourOracle:
    def __init__(self, classes=("N/A", "person", "bicycle", "car")):
        self.classes = classes
        self.calls = 0

    def detect(self, image):
        self.calls += 1
        boxes, labels = [], []
        for name, channel in (("person", 0), ("car", 2)):
            rows, columns = np.nonzero((image[..., channel] > 190) & (image[..., 2 - channel] < 60))
            if len(rows) > 50 and name in self.classes:
                boxes.append([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
                labels.append(self.classes.index(name))
        xyxy, scores = np.array(boxes, np.float32).reshape(-1, 4), np.full(len(boxes), 0.99, np.float32)
        return Detections(xyxy, scores, np.array(labels, np.int64), self.classes)


class ThreadWorkers:
    """Workers in the test's own process, which see what it has patched."""

    def __init__(self, _address):
        self._pool = ThreadPoolExecutor(1)

    def count(self):
        return 1

    def submit(self, job):
        return self._pool.submit(attempt, job)

    def close(self):
        self._pool.shutdown()


class Depot:
    def __init__(self, folder, store=None):
        fleet.init(folder / "fleet")
        self.credentials = folder / "fleet" / "cloud"
        self.store = store or FolderStore(folder / "store")
        keep_days(self.store, 7)
        self.publisher = Publisher(self.store, self.credentials)
        self.said = []
        self._start_ms = round(time.time() - 3600) * 1000
        self._numbers = itertools.count()

    def upload(self, vehicle="van", count=3, content=None, is_empty=False):
        names = []
        for number in itertools.islice(self._numbers, count):
            start_ms = self._start_ms + number * SEGMENT_MS
            names.append(SegmentName(start_ms, start_ms + SEGMENT_MS, vehicle, f"{number:08x}"))
            self.store.put(names[-1].upload_key, segment(number % 3, is_empty) if content is None else content)
        return names

    def settings(self, **changes):
        return {"store": self.store.url, "credentials": str(self.credentials), **SETTINGS, **changes}

    def loop(self, store=None, **changes):
        return Loop(CloudSettings.checked(self.settings(**changes)), self.said.append, store, ThreadWorkers)

    def run(self, store=None, **changes):
        self.loop(store, **changes).run()
        return read_status(self.store)

    def report(self, number):
        return read_record(self.store, report_key(number), WindowReport)

    def samples(self):
        return list(list_samples(self.store, lambda _: False))

    def pictures(self):
        return [picture for each in self.samples() for picture in read_sample(self.store, each)]


def options(settings):
    """The settings as a command line."""
    pairs = ((f"--{name.replace('_', '-')}", value) for name, value in settings.items() if value is not False)
    return [text for name, value in pairs for text in ([name] if value is True else [name, str(value)])]
