import os

import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from sensor_msgs.msg import CameraInfo

from tandem.doctor.examining import examine
from tandem_ros.msg import Health
from tests.runtime.gpu import StandInGpu
from tests.sources.test_zed import STAND_INS


def newest(diagnostics, node):
    found = [each for message in diagnostics for each in message.status if each.name == f"/tandem/{node}"]
    return found[-1] if found else DiagnosticStatus()


def test_a_shuttle_is_blind_while_its_zed_is_away_and_says_why_it_lacks_the_gpu(
    bench, bundle_path, tmp_path, monkeypatch
):
    (port := tmp_path / "port").touch()
    with pytest.MonkeyPatch.context() as patch, StandInGpu(tmp_path, patch):
        patch.setenv("PYTHONPATH", str(STAND_INS), prepend=os.pathsep)
        names = ["PYTHONPATH", "LD_LIBRARY_PATH", "STAND_IN_RELEASE"]
        bench.environment |= {name: os.environ[name] for name in names}
    bench.environment |= {"STAND_IN_ZED": str(port), "STAND_IN_NO_GPU": "1"}
    bench.launch("vehicle", bundle=bundle_path, camera="zed")
    healths, infos = bench.listen(Health, "/tandem/health"), bench.listen(CameraInfo, "/tandem/camera_info")
    diagnostics = bench.listen(DiagnosticArray, "/diagnostics")

    for _ in ("missing at the start", "unplugged"):
        port.write_text("")
        bench.until(lambda: "CAMERA_NOT_DETECTED" in newest(diagnostics, "camera_driver").message)
        bench.until(lambda: healths and healths[-1].state == Health.BLIND)
        assert newest(diagnostics, "camera_driver").level == DiagnosticStatus.ERROR
        port.write_text("123")
        bench.until(lambda: healths[-1].state != Health.BLIND and infos)
        bench.until(lambda: newest(diagnostics, "camera_driver").message == "ok")

    assert list(infos[-1].k) == [52, 0, 63, 0, 53, 35, 0, 0, 1] and infos[-1].p[5] == 53
    bench.until(lambda: any("NO_DEVICE" in each.value for each in newest(diagnostics, "split_inference").values))
    assert newest(diagnostics, "split_inference").level != DiagnosticStatus.OK and "NO_DEVICE" in bench.log

    for name in os.environ.keys() - bench.environment.keys():
        monkeypatch.delenv(name)
    for name, value in bench.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("tandem.doctor.examining._CAMERA_START_S", 120)
    assert dict(examine({"image_topic": "image"}, 90, builds=False))["camera"].text == "/tandem/image gives 128x72"
    assert "No frame comes on /none" in dict(examine({"image_topic": "/none"}, 0.5, builds=False))["camera"].text
