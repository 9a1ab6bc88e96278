import cv2
import pytest
from builtin_interfaces.msg import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from std_srvs.srv import Trigger
from vision_msgs.msg import Detection2DArray

from nodes.wiring.messages import image_message
from tandem.sources.inputs import open_source
from tandem_ros.msg import Health


@pytest.fixture(scope="module")
def picture(drive):
    return next(open_source(drive).frames([5])).image


def test_two_cameras_share_a_file_and_are_paused_and_tuned_apart(bench, bundle_path, picture, tmp_path):
    params = tmp_path / "saved_on_windows.yaml"
    text = "/**/split_inference:\r\n\tros__parameters:\r\n\t\tmin_score: 0\r\n\t\tblind_after_ms: 600000\r\n"
    params.write_bytes(text.encode("utf-16"))
    for name in ("front", "rear"):
        bench.launch("vehicle", bundle=bundle_path, namespace=name, min_score=1, params=params)
    cameras = [bench.node.create_publisher(Image, f"/{name}/image", 1) for name in ("front", "rear")]
    front, rear = (bench.listen(Detection2DArray, f"/{name}/detections") for name in ("front", "rear"))
    healths = bench.listen(Health, "/front/health")
    header = Header()

    def film():
        header.stamp.sec += 1
        for camera in cameras:
            camera.publish(image_message(picture, header))

    bench.until(lambda: front and rear, film)
    assert front[-1].detections and rear[-1].detections

    assert bench.call(Trigger, "/front/pause").success
    paused_at = header.stamp.sec
    bench.until(lambda: healths and "paused" in healths[-1].cause and rear[-1].header.stamp.sec > paused_at + 5, film)
    assert healths[-1].state == Health.BLIND
    assert front[-1].header.stamp.sec <= paused_at
    assert bench.call(Trigger, "/front/resume").success
    bench.until(lambda: front[-1].header.stamp.sec > paused_at and healths[-1].state != Health.BLIND, film)

    node = "/rear/split_inference"
    assert "less than or equal to 1" in bench.set_parameter(node, "min_score", 1.5).reason
    assert "read-only" in bench.set_parameter(node, "threads", 2).reason
    assert "has no strategy 'exit99'" in bench.set_parameter(node, "strategy", "exit99").reason
    assert bench.set_parameter(node, "min_score", 1).successful
    bench.until(lambda: not rear[-1].detections, film)
    assert front[-1].detections
    assert "Traceback" not in bench.log


def test_answers_go_on_while_the_simulated_clock_stands_and_stamps_and_sizes_jump(bench, bundle_path, picture):
    bench.launch("vehicle", bundle=bundle_path, preset="carla_ros2", strategy="exit1", min_score=0)
    clock = bench.node.create_publisher(Clock, "/clock", 1)
    camera = bench.node.create_publisher(Image, "/carla/hero/rgb/image", 1)
    detections = bench.listen(Detection2DArray, "/tandem/detections")
    healths = bench.listen(Health, "/tandem/health")
    bench.until(
        lambda: sum(each.header.stamp.sec == 10 for each in healths) >= 3,
        lambda: clock.publish(Clock(clock=Time(sec=10))),
    )

    def best_box(image, stamp_s):
        message = image_message(image, Header(stamp=Time(sec=stamp_s)))
        bench.until(lambda: detections and detections[-1].header == message.header, lambda: camera.publish(message))
        return max(detections[-1].detections, key=lambda box: box.results[0].hypothesis.score)

    before = best_box(picture, 10)
    after = best_box(cv2.resize(picture, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST), 0)
    assert after.id != before.id
    middle, width = before.bbox.center.position.x, before.bbox.size_x
    assert any(abs(box.bbox.center.position.x - 2 * middle) < width / 4 for box in detections[-1].detections)
