from sensor_msgs.msg import Image
from std_msgs.msg import Header

from nodes.wiring.messages import image_message
from tandem.sources.inputs import open_source
from tandem_ros.msg import FrameReport, Health
from tests.edge.serving import serving
from tests.policy.own_selectors import EXAMPLE, save_example


def test_the_pages_example_runs_by_the_launch_argument(bench, bundle_path, drive, tmp_path):
    save_example(tmp_path)
    bench.environment |= {"PYTHONPATH": f"{tmp_path}:{bench.environment.get('PYTHONPATH', '')}"}
    bench.environment["TANDEM_RUNTIME"] = "onnxruntime"  # which compiles sooner
    camera = bench.node.create_publisher(Image, "/image", 1)
    picture = image_message(next(open_source(drive).frames([5])).image, Header())
    healths, reports = bench.listen(Health, "/tandem/health"), bench.listen(FrameReport, "/tandem/report")

    def film():
        camera.publish(picture)

    with serving(bundle_path) as server:
        ways = {"bundle": bundle_path, "edge": f"127.0.0.1:{server.port}", "image_topic": "/image"}
        bench.launch("vehicle", selector=EXAMPLE, deadline_ms=1000, **ways)
        bench.until(lambda: any("network" in each.stages for each in reports), film)  # `auto` would send nothing
        refused = bench.set_parameter("/tandem/split_inference", "selector", "this:Other")
        assert not refused.successful and "imports no code" in refused.reason
        healths.clear()
        bench.until(lambda: any(each.selector == EXAMPLE for each in healths), film)
    assert "Traceback" not in bench.log
