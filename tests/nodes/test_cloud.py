import os
import subprocess
from pathlib import Path

import yaml
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus

from tandem.cloud.status import read_status
from tandem.launching.description import find_launch_file, read_launch_file
from tests.cloud.depot import Depot


def test_node_shows_its_backlog_and_stops_in_mid_training(bench, tmp_path, bundle_path):
    depot = Depot(tmp_path)
    depot.upload(count=12)
    params = tmp_path / "cloud.yaml"
    values = {"window_s": 6, "gap_s": 0.2, "window_frames": 16, "training_s": 3000}
    params.write_text(yaml.safe_dump({"/**": {"ros__parameters": values}}))
    bench.environment["HF_HOME"] = os.environ.get("HF_HOME", str(Path.home() / ".cache" / "huggingface"))
    heard = bench.listen(DiagnosticArray, "/diagnostics")
    launch = bench.launch(
        "cloud", store=depot.store.url, credentials=depot.credentials, oracle=bundle_path, params=params
    )

    status = bench.until(
        lambda: heard and "training on window 1" in heard[-1].status[0].message and heard[-1].status[0]
    )
    assert status.level == DiagnosticStatus.WARN and "behind by 18 s" in status.message
    assert {each.key: each.value for each in status.values}["backlog_segments"] == "9"

    launch.stop()
    assert read_status(depot.store).activity == "stopped" and not list(depot.store.entries("loop/claims/"))
    assert "Traceback" not in bench.log


def test_once_in_a_parameter_file_is_refused_where_the_launch_could_never_end(bench, tmp_path):
    (params := tmp_path / "cloud.yaml").write_text("/**: {ros__parameters: {once: true}}")
    arguments = {"store": str(tmp_path), "credentials": str(tmp_path), "params": str(params)}
    (node,) = read_launch_file(find_launch_file("cloud"), arguments, bench.environment)
    with subprocess.Popen(node.command, env=node.environment, stderr=subprocess.PIPE, text=True) as process:
        said = next((line for line in process.stderr if line.startswith("Error")), "")
        process.kill()
    assert "Give once:=true as an argument" in said
