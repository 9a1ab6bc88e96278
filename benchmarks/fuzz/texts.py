"""Text that people edit or type. A target's files are in the current folder, which is its own."""

import json
import math
import os
from pathlib import Path

from benchmarks.fuzz.payloads import PICTURES
from benchmarks.fuzz.target import Target
from tandem.cli.times import span_ms
from tandem.core.frame import Frame
from tandem.importing.names import read_names
from tandem.launching.description import read_launch_file
from tandem.launching.parameter_files import as_ros_reads_it, read_parameter_file, reject_misnamed, values_for
from tandem.link.address import edges_in
from tandem.replay.trace import Bottleneck
from tandem.replay.trace_files import open_trace
from tandem.scoring.labels import read_labels
from tandem.scoring.precision import ap50
from tandem.storage.opening import bucket_in
from tandem.tracking.files import every_frame, read_boxes

_FOUND = [{"image_id": 1, "category": "car", "category_id": 3, "bbox": [1, 2, 30, 20], "score": 0.95}] * 2
_LAUNCH = """launch:
- arg: {name: a, default: "1", choice: [{value: "1"}]}
- let: {name: b, value: $(env B $(var a))}
- node:
    {pkg: tandem_ros, exec: scorer, output: screen, if: $(var b), respawn: "true", respawn_delay: 0.5, namespace: n,
     param: [{name: p, value: $(var a)}, {from: input}], remap: [{from: x, to: z}], env: [{name: E, value: e}]}
"""


def trace() -> Target:
    """A link's trace, over which a request is then sent."""

    def read(content: bytes) -> None:
        link = open_trace(_saved(content))
        assert math.isfinite(link.mean_bps + link.longest_outage_s) and Bottleneck(link).send(3000, 1.0) >= 1.0

    seeds = ["1\n1\n4\n# a note\n9\n", "time_s,rate_mbps\n0,1.5\n1,0\n", "Zeit\nt (ms);up (kB/s)\n0;1.200,5\n500;3\n"]
    seeds.append("date\tdl Mbps\tul Mbps\n2027-03-01 14:00:05+01:00\t9\t2\n2027-03-01T13:00:06Z\t8\t1e0\n")
    return Target(read, [*map(str.encode, seeds), seeds[1].encode("utf-16")])


def labels() -> Target:
    """A label file of either kind, which is then scored against itself."""

    class Drive:
        name = "drive"

        def count(self) -> int:
            return 3

    def read(content: bytes) -> None:
        given, drive = read_labels(_saved(content)), Drive()
        truths = [given.truth(drive, Frame(index, PICTURES[0])) for index in given.indices(drive)]
        assert all(0 <= each <= 1 for each in ap50([each.boxes for each in truths], truths).values())
        "".join(given.classes).encode()

    data_set = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 48, "height": 32}],
        "categories": [{"id": 3, "name": "car"}, {"id": 4, "name": "DontCare"}],
        "annotations": [{"image_id": 1, "category_id": n, "bbox": [1, 2, 30, 20], "iscrowd": 0} for n in (3, 4)],
    }
    return Target(read, [json.dumps(each).encode() for each in (data_set, _FOUND)])


def mot() -> Target:
    """Detections for `tandem track`."""
    seeds = ["frame,id,x,y,w,h,conf\n1,-1,5,6,30,20,0.9\n4,-1,5,6,30,20\n", "1;-1;5,5;6;30;20\n", json.dumps(_FOUND)]
    return Target(lambda content: list(every_frame(read_boxes(_saved(content)), 3)), [*map(str.encode, seeds)])


def class_names() -> Target:
    """Class names: as YAML, if they have a colon."""
    seeds = [b"car\nbus\n", b"car, bus", b"names:\n  0: car\n  2: 'bus'\n", b'{"id2label": {"0": "\\u00e4"}}']
    return Target(lambda text: "".join(read_names(_saved(text, ".yaml" if b":" in text else ""))).encode(), seeds)


def parameters() -> Target:
    """A ROS parameter file, as a node checks and takes it."""

    def read(content: bytes) -> None:
        sections, node = read_parameter_file(path := _saved(content)), "/tandem/split_inference"
        as_ros_reads_it(sections).encode()
        values_for(node, sections)
        reject_misnamed(path, node, ["min_score"], ["split_inference"])

    seeds = ['/**/split_inference: &a\n  ros__parameters:\n    min_score: 0.5\n    b: [1, "x"]\nn:\n  <<: *a\n']
    seeds.append(
        "tandem:\r\n\t'*':\r\n\t\tros__parameters: {a: {b: !!float 1, c: 2027-03-01, d: 0x1F, e: ~, f: 1:30}}\r\n"
    )
    seeds.append("/cart/split_inference:\n  ros__parameters:\n    a: |\n      x\n    b: !!binary eA==\n    c: .inf\n")
    return Target(read, [*map(str.encode, seeds), seeds[0].encode("utf-16")])


def launch_file() -> Target:
    """A launch file. No node is started."""
    return Target(lambda content: read_launch_file(_saved(content), {}, {}), [_LAUNCH.encode()])


def store_url() -> Target:
    """A store's name. Nothing is opened."""
    seeds = [b"s3://bucket/a/b", b"https://host.invalid:9000/bucket", b"file:///a%20b", b"./a:1"]
    return Target(lambda content: bucket_in(os.fsdecode(content)), seeds)


def edge_addresses() -> Target:
    """The setting `edge`. Nothing is called."""
    return Target(lambda content: edges_in(os.fsdecode(content)), [b"localhost:1, [::1]:2,host.invalid:3"])


def times() -> Target:
    """A time, as `tandem fleet forget` takes it."""
    seeds = [b"2027-03-01 14:00:05.5+01:00", b"1 Mar 2027 2pm Europe/Berlin", b"2.5h ago", b"@1790000000", b"today"]
    return Target(lambda content: span_ms(os.fsdecode(content), os.fsdecode(content), "local"), seeds)


def _saved(content: bytes, suffix: str = "") -> Path:
    (path := Path(f"input{suffix}")).write_bytes(content)
    return path


TARGETS = [trace, labels, mot, class_names, parameters, launch_file, store_url, edge_addresses, times]
