import array
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from rclpy.serialization import serialize_message
from sensor_msgs.msg import Image
from tandem_nodes.wiring.discovery import new_threads_held_back
from tandem_nodes.wiring.image_subscription import ImageSubscription

from tandem.launching.prefixes import PACKAGE, package_share
from tandem.launching.transport import PROFILE

# Two older subscriptions keep frames coming to the process's port, as a dead node's does after a restart.
SUBSCRIBING = """
import random
import time
import rclpy
from sensor_msgs.msg import Image
from tandem.core.settings import Settings
from tandem_nodes.wiring.arguments import start_ros
from tandem_nodes.wiring.image_subscription import ImageSubscription
from tandem_nodes.wiring.node import TandemNode

start_ros()
older = rclpy.create_node("older")
for _ in range(2):
    older.create_subscription(Image, "image", len, 1, raw=True)
for wanted in [3] * 150 + [40]:
    node, heights = TandemNode("reader", Settings), []
    time.sleep(random.random() * 0.005)
    ImageSubscription(node, "/image", {"sensor_msgs/msg/Image": Image}, 10, lambda frame: heights.append(frame.height))
    time.sleep(0.02)
    while len(heights) < wanted:
        rclpy.spin_once(node)
    assert heights == [720] * wanted
    node.destroy_node()
"""


def test_a_subscription_that_begins_in_mid_frame_gets_whole_frames(bench):
    frame = Image(height=720, data=array.array("B", bytes(1280 * 720 * 3)))
    camera, stop = bench.node.create_publisher(Image, "/image", 2), threading.Event()
    environment = bench.environment | {PROFILE: str(package_share(PACKAGE) / "config/image_reader.xml")}

    def film():
        while not stop.wait(0.002):
            camera.publish(frame)

    with ThreadPoolExecutor(1) as thread:
        filming = thread.submit(film)
        try:
            result = subprocess.run([sys.executable, "-c", SUBSCRIBING], env=environment, timeout=90, check=False)
        finally:
            stop.set()
    filming.result()
    assert result.returncode == 0


def test_an_empty_message_has_the_subscription_replaced_and_a_cut_off_one_is_dropped(bench):
    node, heard, frame = bench.node, [], Image(height=720, data=array.array("B", bytes(1000)))
    node.every = node.create_timer
    camera = node.create_publisher(Image, "/image", 10)
    images = ImageSubscription(node, "/image", {"sensor_msgs/msg/Image": Image}, 10, heard.append)
    (first,) = bench.until(lambda: list(node.subscriptions))
    first.callback(b"")
    (second,) = node.subscriptions
    assert second is not first and images.is_reliable
    bench.until(lambda: heard, lambda: [camera.publish(each) for each in (serialize_message(frame)[:-100], frame)])
    assert heard == [frame] * len(heard)


def test_threads_that_were_held_back_run_as_usual_afterwards():
    def scheduling():
        return os.sched_getscheduler(0), os.sched_getaffinity(0)

    usual = scheduling()
    with ThreadPoolExecutor(1) as thread:
        with new_threads_held_back():
            policy, cores = thread.submit(scheduling).result()
        assert (policy, len(cores)) == (os.SCHED_BATCH, 1)
        assert scheduling() == thread.submit(scheduling).result() == usual
