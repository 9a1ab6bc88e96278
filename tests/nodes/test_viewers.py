import json
import re
from pathlib import Path

import yaml

from tandem_ros.msg import FrameReport, Health

CONFIG = Path(__file__).parents[2] / "config"


def panels(layout):
    return [layout] if isinstance(layout, str) else panels(layout["first"]) + panels(layout["second"])


def test_the_viewers_name_only_what_a_vehicle_offers(bench):
    text = (CONFIG / "foxglove.json").read_text()
    foxglove, rviz = json.loads(text), yaml.safe_load((CONFIG / "tandem.rviz").read_text())
    assert sorted(panels(foxglove["layout"])) == sorted(foxglove["configById"])
    rules = foxglove["configById"]["Indicator!health"]["rules"]
    assert all(int(rule["rawValue"]) == getattr(Health, rule["label"].upper()) for rule in rules)
    for topic, field in re.findall(r'"/tandem/(\w+)\.(\w+)"', text):
        assert field in {"health": Health, "report": FrameReport}[topic].get_fields_and_field_types()

    names = set(re.findall(r'"(/[\w/]+)', text))
    names |= {display["Topic"]["Value"] for display in rviz["Visualization Manager"]["Displays"]}
    bench.launch("vehicle")
    node = bench.node
    bench.until(lambda: names <= dict(node.get_topic_names_and_types() + node.get_service_names_and_types()).keys())
