import shutil
import socket
import threading
from datetime import timedelta
from functools import partial

import pytest
from typer.testing import CliRunner

from tandem.bundle.folder import Bundle
from tandem.bundle.manifest import Calibration
from tandem.cli.main import app
from tandem.core.errors import InputError
from tandem.doctor.examining import examine
from tandem.link import certificates, fleet
from tandem.storage.opening import open_store
from tandem.updates.following import Follower
from tandem.updates.installed import Installed
from tests.edge.serving import serving
from tests.runtime.gpu import StandInGpu
from tests.vehicle.releases import Releases


@pytest.fixture(autouse=True)
def _at_home(tmp_path, monkeypatch, caplog):
    caplog.set_level("NOTSET", "tandem.runtime")  # so that it is restored after the command has quietened it
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("TANDEM_RUNTIME", "onnxruntime")  # which compiles soonest


@pytest.fixture
def releases(tmp_path):
    return Releases(tmp_path)


def lines(timeout_s=90, builds=False, **arguments):
    findings = examine({name: str(value) for name, value in arguments.items()}, timeout_s, builds)
    return {subject: f"{finding.level}: {finding.text}" for subject, finding in findings}


def recalibrated(bundle_path):
    bundle = Bundle.open(bundle_path)
    return bundle.changed(calibration={each.name: Calibration(bias=0.1) for each in bundle.manifest.strategies})


def test_a_sound_vehicle_passes_every_check_and_its_state_is_left_alone(bundle_path, drive, releases, tmp_path):
    with serving(bundle_path, credentials=releases.edge) as edge:
        words = [f"edge:=127.0.0.1:{edge.port}", f"credentials:={releases.cart}", f"store:={releases.url}"]
        words += ["keep_days:=7", "deadline_ms:=10000", f"camera:={drive}", f"state_folder:={tmp_path / 'state'}"]
        result = CliRunner().invoke(app, ["doctor", "--bundle", str(bundle_path), "--timeout-s", "90", *words])
    assert [line.split()[0] for line in result.stdout.splitlines()] == ["ok"] * 7, result.output
    assert result.exit_code == 0 and not (tmp_path / "state").exists()


def test_each_fault_gets_its_line_and_the_command_fails(tmp_path):
    (tmp_path / "file").touch()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        words = ["bundle:=none", "camera:=/dev/video9999", f"edge:=127.0.0.1:{closed.getsockname()[1]}"]
        result = CliRunner().invoke(app, ["doctor", *words, f"store:={tmp_path}/file/store", "--timeout-s", "90"])
    faults = {line.split()[1]: line for line in result.stdout.splitlines() if line.startswith("fault")}
    assert result.exit_code == 1 and faults.keys() == {"bundle", "camera", "edge", "store"}
    assert "Start `tandem edge`" in faults["edge"] and "name another store" in faults["store"]


def test_with_nothing_named_nothing_is_checked_but_the_install():
    assert {subject for subject, line in lines().items() if not line.startswith("skipped")} == {"launch", "runtime"}


def test_arguments_and_the_parameter_file_count_as_in_the_launch(tmp_path):
    with pytest.raises(InputError, match="Did you mean bundle"):
        lines(bundel="x")
    with pytest.raises(InputError, match="threads"):
        lines(threads=0)
    (params := tmp_path / "params.yaml").write_text(
        "bus: {split_inference: {ros__parameters: {bundle: second}}}\n/**/other: {ros__parameters: {bundle: third}}"
    )
    assert "second is not a bundle" in lines(bundle="first", params=params, namespace="bus")["bundle"]
    assert "first is not a bundle" in lines(bundle="first", params=params)["bundle"]
    params.write_text("- bundle")
    with pytest.raises(InputError, match="not a ROS parameter file"):
        lines(params=params)


def test_without_the_ros_package_the_rest_is_still_checked(monkeypatch, tmp_path):
    monkeypatch.setattr("sys.prefix", str(tmp_path))
    monkeypatch.delenv("AMENT_PREFIX_PATH", raising=False)
    found = lines(camera="/dev/video9999", threads=2)
    assert "Source the workspace" in found["launch"] and "no camera" in found["camera"]


def test_an_edge_of_another_fleet_or_bundle_or_that_revoked_the_vehicle_is_a_fault(bundle_path, releases, tmp_path):
    fleet.init(tmp_path / "other")
    stranger, van = fleet.enrol(tmp_path / "other", "cart"), fleet.enrol(releases.edge.parent, "van")
    fleet.revoke(releases.edge.parent, "van")
    recalibrated(bundle_path).save(tmp_path / "newer")
    with serving(bundle_path, credentials=releases.edge) as edge:
        ask = partial(lines, edge=f"127.0.0.1:{edge.port}")
        assert "credentials of the same fleet" in ask(credentials=stranger)["edge"]
        assert "is revoked). Enrol" in ask(credentials=van)["edge"]
        assert "Give it the vehicle's bundle" in ask(credentials=releases.cart, bundle=tmp_path / "newer")["edge"]
        assert "serves no pretrained model" in ask(credentials=releases.cart)["edge"]


def test_each_of_several_edges_is_checked(bundle_path):
    with serving(bundle_path) as edge, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        up, down = f"127.0.0.1:{edge.port}", f"127.0.0.1:{closed.getsockname()[1]}"
        found = lines(bundle=bundle_path, edge=f"{up}, {down}", deadline_ms=5000)["edge"]
    assert found.startswith(f"fault: {up} is a round trip") and f"{down} doesn't serve" in found


def test_a_silent_edge_and_store_are_given_up_on(monkeypatch):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "test")
    others = set(threading.enumerate())
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        found = lines(timeout_s=0.2, edge=address, store=f"http://{address}/bucket")
    for thread in set(threading.enumerate()) - others:
        thread.join(90 if thread.name == "tandem-doctor" else 0)
    assert found["edge"].startswith("fault") and "doesn't answer within 0.2 s" in found["store"]


@pytest.mark.parametrize(
    ("name", "days", "line"),
    [
        ("_MEMBER_LIFE", 30, "warning: The certificate ends"),
        ("_MEMBER_LIFE", -0.001, "fault: The certificate ended"),
        ("_CLOCK_SKEW", -30, "fault: The clock says"),
    ],
)
def test_a_certificates_dates_are_checked(releases, monkeypatch, name, days, line):
    monkeypatch.setattr(certificates, name, timedelta(days))
    assert lines(credentials=fleet.enrol(releases.edge.parent, "van"))["certificates"].startswith(line)


def test_mixed_or_wrong_credentials_are_a_fault(releases, tmp_path):
    assert "not vehicle credentials" in lines(credentials=releases.edge)["certificates"]
    shutil.copy(fleet.init(tmp_path / "other") / "authority.pem", releases.cart)
    assert "from two fleets" in lines(credentials=releases.cart)["certificates"]


def test_the_installed_release_is_checked_and_another_fleets_is_a_fault(bundle_path, releases, tmp_path):
    released = releases.promote(recalibrated(bundle_path))
    Follower(open_store(releases.url), releases.cart, tmp_path / "state").poll()
    ask = partial(lines, store=releases.url, keep_days=1, state_folder=tmp_path / "state")
    found = ask(credentials=releases.cart, bundle=bundle_path)
    assert f"{released}, a release," in found["bundle"] and "holds the signed release" in found["store"]
    fleet.init(tmp_path / "other")
    assert "is refused" in ask(credentials=fleet.enrol(tmp_path / "other", "cart"))["store"]


def test_a_release_that_was_rolled_back_does_not_pass_for_the_vehicles_model(bundle_path, releases):
    released = releases.install(Bundle.open(bundle_path))
    Installed(releases.cart, releases.state).report_running(released)
    releases.publisher.rollback(None)
    releases.follower.poll()
    found = lines(store=releases.url, keep_days=1, state_folder=releases.state, credentials=releases.cart)
    assert "a vehicle is blind" in found["bundle"]


def test_a_folder_store_that_the_vehicle_would_make_is_sound_and_is_not_made(releases, tmp_path):
    ask = partial(lines, store=tmp_path / "new", credentials=releases.cart)
    assert ask()["store"].startswith("fault: There is no store")
    found = ask(keep_days=7)["store"]
    assert found.startswith("ok") and "holds no release yet" in found and not (tmp_path / "new").exists()


def test_a_bucket_is_tried_and_left_as_it_was(s3_url, monkeypatch):
    assert "no retention period" in lines(store=s3_url)["store"]
    assert "no_such_encoder" in lines(store=s3_url, encoder="no_such_encoder")["store"]
    assert lines(store=s3_url, keep_days=3)["store"].startswith("ok")
    assert not [each for prefix in ("status/", "privacy/") for each in open_store(s3_url).entries(prefix)]
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    assert "SignatureDoesNotMatch" in lines(store=s3_url, keep_days=3)["store"]


def test_tensorrts_missing_engines_are_a_warning_and_a_failed_build_a_fault(bundle_path, tmp_path, monkeypatch):
    def refuse(*_):
        raise RuntimeError("its parser refuses it")

    with StandInGpu(tmp_path, monkeypatch) as gpu:
        assert lines(bundle=bundle_path)["runtime"].startswith("warning: tensorrt 10.3.0 on Orin, for 0 of")
        assert not gpu.builds()
        monkeypatch.setattr("tandem.runtime.tensorrt.engine.build", refuse)
        for builds in (True, False):
            found = lines(builds=builds, bundle=bundle_path, deadline_ms=10_000)
            assert "fault: TensorRT can't run" in found["runtime"] and found["bundle"].startswith("ok")
