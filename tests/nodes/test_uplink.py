import itertools
import os
import signal
import time
from contextlib import suppress
from pathlib import Path

import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image
from std_msgs.msg import Bool, Header, String
from vision_msgs.msg import Detection2DArray

from nodes.wiring.detection_bytes import detections_bytes
from nodes.wiring.messages import LATCHED, image_message
from tandem.launching.description import find_launch_file, read_launch_file
from tandem.launching.processes import Launch
from tandem.storage.opening import open_store
from tandem.storage.retention import pictures
from tandem.storage.segment import Segment
from tandem_ros.msg import FrameReport
from tests.synthetic import scene
from tests.uplink.test_recording import CHECKS, PERSON

NODES = ("uplink_compression", "cloud_bridge")


class Car:
    """The two uplink nodes of the vehicle's launch file, and a camera whose stamps count its frames."""

    def __init__(self, bench, folder, store, **arguments):
        self.bench, self.store, self._log = bench, open_store(store), folder / "nodes.log"
        params = folder / "params.yaml"
        params.write_text("/**/uplink_compression: {ros__parameters: {segment_s: 1, keep_free_mb: 0}}")
        given = {"store": store, "keep_days": "1", "name": "car", "params": str(params)} | arguments
        keys = {name: value for name, value in os.environ.items() if name.startswith("AWS_")}
        nodes = read_launch_file(find_launch_file("vehicle"), given, bench.environment | keys)
        self.nodes = [node for node in nodes if node.name in NODES]
        self._camera = bench.node.create_publisher(Image, "/tandem/image", 1)
        self._diagnostics = bench.listen(DiagnosticArray, "/diagnostics")
        self._numbers = itertools.count(1)

    def run(self):
        with self._log.open("ab") as output, Launch(self.nodes, output) as self.launch:
            yield self

    def film(self, image=None):
        header = Header()
        header.stamp.nanosec = number = next(self._numbers)
        self._camera.publish(image_message(scene(number % 90)[0] if image is None else image, header))
        self.launch.watch()
        return header

    def status(self, node):
        found = [each for message in self._diagnostics for each in message.status if each.name.endswith(node)]
        return found[-1] if found else DiagnosticStatus()

    def value(self, node, key):
        return next((float(each.value) for each in self.status(node).values if each.key == key), 0)

    def segments(self):
        return [Segment.read(self.store.get(entry.key)) for _, entry in pictures(self.store)]

    def stamps(self):
        return [frame.stamp_ns for segment in self.segments() for frame in segment.frames()]

    def events(self):
        return ", ".join(event for segment in self.segments() for event in segment.events.values())


@pytest.fixture
def start(bench, tmp_path):
    runs = []
    (tmp_path / "store").mkdir()

    def start(store=str(tmp_path / "store"), **arguments):
        runs.append(Car(bench, tmp_path, store, **arguments).run())
        return next(runs[-1])

    yield start
    for run in runs:
        run.close()
    assert "Traceback" not in bench.log


def test_the_uplink_starts_only_with_a_store():
    assert not {node.name for node in read_launch_file(find_launch_file("vehicle"), {}, {})} & set(NODES)


def test_every_thread_of_both_nodes_gives_way_to_inference(bench, start):
    car = start()
    bench.until(car.stamps, car.film)
    pids = {car.launch.pid(node) for node in NODES}
    assert len(pids) == 2
    threads = [each for pid in pids for each in Path(f"/proc/{pid}/task").iterdir()]
    niceness = set()
    for thread in threads:
        with suppress(ProcessLookupError):
            niceness.add(os.getpriority(os.PRIO_PROCESS, int(thread.name)))
    assert niceness == {min(19, os.nice(0) + 10)}


def test_video_and_events_reach_a_bucket_and_uploads_yield_to_inference(bench, s3_url, start):
    car = start(s3_url)
    odometry = bench.node.create_publisher(Odometry, "/odom", qos_profile_sensor_data)
    trigger = bench.node.create_publisher(String, "/tandem/trigger", 1)
    reports = bench.node.create_publisher(FrameReport, "/tandem/report", 1)
    turning = Odometry()

    def drive():
        car.film()
        turning.twist.twist.angular.z = 2.0 * (time.monotonic() % 4 < 1)
        odometry.publish(turning)
        trigger.publish(String(data="near miss"))

    bench.until(lambda: "sharp_turn" in car.events() and "near miss" in car.events(), drive)
    assert (stamps := car.stamps()) == sorted(set(stamps))
    assert "takes no updates" in bench.log
    assert bench.set_parameter("/tandem/cloud_bridge", "link_kbps", 500).successful
    assert "greater than or equal to 16" in bench.set_parameter("/tandem/cloud_bridge", "link_kbps", 0).reason
    late = FrameReport(fallback="late")
    bench.until(lambda: 0 < car.value("cloud_bridge", "rate_share") < 0.3, lambda: reports.publish(late))
    for name in NODES:
        assert "libtorch" not in Path(f"/proc/{car.launch.pid(name)}/maps").read_text()


def test_privacy_holds_from_a_latched_past_and_through_a_kill(bench, start):
    latched = bench.node.create_publisher(Bool, "/tandem/privacy", LATCHED)
    latched.publish(Bool(data=True))
    car = start()
    bench.until(lambda: "privacy" in car.status("uplink_compression").message, car.film)
    bench.node.destroy_publisher(latched)
    os.kill(car.launch.pid("uplink_compression"), signal.SIGKILL)
    bench.until(lambda: "Privacy is still on" in bench.log, car.film)
    last_private = car.film().stamp.nanosec
    assert not car.stamps()

    volatile = bench.node.create_publisher(Bool, "/tandem/privacy", qos_profile_sensor_data)
    bench.until(lambda: "Privacy is off" in bench.log, lambda: volatile.publish(Bool(data=False)))
    assert min(bench.until(car.stamps, car.film)) >= last_private


def test_privacy_comes_from_another_namespace_and_outlasts_a_latched_false(bench, start):
    stale = bench.node.create_publisher(Bool, "/tandem/privacy", LATCHED)
    stale.publish(Bool(data=False))
    rear = bench.node.create_publisher(Bool, "/rear/privacy", 1)
    car, _ = start(), start(namespace="/rear")
    bench.until(lambda: bench.log.count("Privacy is on") == 2, lambda: rear.publish(Bool(data=True)))
    bench.node.destroy_publisher(rear)
    os.kill(car.launch.pid("uplink_compression"), signal.SIGKILL)
    bench.until(lambda: "Privacy is still on" in bench.log, car.film)
    heard = bench.listen(DiagnosticArray, "/diagnostics")
    bench.until(lambda: sum("tandem/uplink" in each.name for message in heard for each in message.status) > 2)
    assert "Privacy is off" not in bench.log


def test_recording_resumes_when_only_another_node_hears_that_privacy_is_over(bench, start, tmp_path):
    (flag := tmp_path / "privacy.on").touch()
    car = start(state_folder=str(tmp_path))
    bench.until(lambda: "privacy" in car.status("uplink_compression").message, car.film)
    flag.unlink()
    bench.until(lambda: car.value("uplink_compression", "frames"), car.film)


def test_blur_waits_for_detections_and_then_hides_the_head(bench, start):
    car = start(blur="true")
    bench.until(lambda: "blur needs" in car.status("uplink_compression").message, lambda: car.film(CHECKS))
    assert car.value("uplink_compression", "frames") == 0
    detections = bench.node.create_publisher(Detection2DArray, "/tandem/detections", 1)
    segments = bench.until(car.segments, lambda: detections.publish(detections_bytes(PERSON, car.film(CHECKS))))
    image = next(segments[0].frames()).image
    assert image[44:60, 104:136].std() < 40 < image[80:160, 100:140].std()


def test_a_missing_encoder_and_a_missing_period_are_named(bench, start):
    car = start(encoder="h264_absent", keep_days="0")
    bench.until(lambda: "h264_absent" in bench.log and car.status("cloud_bridge").level == DiagnosticStatus.ERROR)
    assert "keep_days:=N" in car.status("cloud_bridge").message
