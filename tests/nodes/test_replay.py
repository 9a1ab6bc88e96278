import json

import pytest
from rosbags.highlevel import AnyReader
from std_srvs.srv import Trigger
from vision_msgs.msg import Detection2DArray

from tandem.launching.description import find_launch_file, read_launch_file
from tandem.launching.prefixes import package_share
from tandem.launching.processes import Launch, NodeFailedError
from tandem.sources.bag_types import IMAGE, stamp_ns
from tandem.sources.inputs import open_source
from tests.sources.bags import camera_info, compressed, drive_messages, stamp_of, write_bag

FRAMES, BROKEN = 20, 7


def recorded(path):
    """Each topic's (time, message) pairs, decoded by nothing but the bag's own definitions."""
    with AnyReader([path]) as reader:
        topics = {each.topic: [] for each in reader.connections}
        for connection, time_ns, content in reader.messages():
            topics[connection.topic].append((time_ns, reader.deserialize(content, connection.msgtype)))
        return topics, {each.msgtype: each.digest for each in reader.connections}


def test_a_bag_is_answered_frame_by_frame_recorded_and_scored_and_the_launch_ends(bench, tmp_path, bundle_path):
    messages = list(drive_messages(range(FRAMES), truth="/camera/truth"))
    messages[2 * BROKEN] = (*messages[2 * BROKEN][:2], (IMAGE, b"\0\1\0\0 no image"))
    messages += [("/camera/camera_info", stamp_of(index), camera_info(stamp_of(index))) for index in range(FRAMES)]
    bag, out, score = write_bag(tmp_path / "drive", messages), tmp_path / "out", tmp_path / "score.json"
    launch = bench.launch("replay", bag=bag, bundle=bundle_path, out=out, score=score, rate=4, min_score=0.05)
    bench.until(lambda: not launch.watch())

    topics, hashes = recorded(out)
    stamps = [stamp_of(index) for index in range(FRAMES) if index != BROKEN]
    for name in ("detections", "report"):
        assert sorted(stamp_ns(message) for _, message in topics[f"/tandem/{name}"]) == stamps, bench.log
    assert len(topics["/tandem/truth"]) == len(topics["/tandem/camera_info"]) == FRAMES
    on_the_bags_clock = [time_ns for each in topics.values() for time_ns, _ in each]
    on_the_bags_clock += [stamp_ns(message) for _, message in topics["/tandem/health"] if message.answered]
    assert stamp_of(0) <= min(on_the_bags_clock) < max(on_the_bags_clock) < stamp_of(FRAMES)
    for kind in ("tandem_ros/msg/FrameReport", "tandem_ros/msg/Health", "vision_msgs/msg/Detection2DArray"):
        package, _, name = kind.partition("/")
        built = json.loads((package_share(package) / f"{name}.json").read_text())["type_hashes"]
        assert {"type_name": kind, "hash_string": hashes[kind]} in built
    result = json.loads(score.read_text())
    assert (result["frames"], result["answered"]) == (FRAMES, FRAMES - 1) and result["ap50"] > 0
    assert "skipped 1 broken" in bench.log and "Traceback" not in bench.log


def test_a_flood_of_frames_is_answered_from_first_to_last_and_no_truth_fails_a_least_ap(bench, tmp_path, bundle_path):
    bag, out = write_bag(tmp_path / "drive", drive_messages(range(40), form=compressed), "SQLITE3"), tmp_path / "out"
    options = {"images": "true", "rate": 0, "every_frame": "false", "min_ap50": 0.1}
    launch = bench.launch("replay", bag=bag, bundle=bundle_path, out=out, **options)
    with pytest.raises(NodeFailedError, match="scorer"):
        bench.until(lambda: not launch.watch())
    bench.until(lambda: "Recorded" in bench.log)
    answered = [stamp_ns(message) for _, message in recorded(out)[0]["/tandem/detections"]]
    assert (answered[0], answered[-1]) == (stamp_of(0), stamp_of(39))
    assert list(open_source(out).frames())[-1].stamp_ns == stamp_of(39)
    assert "No truth has come" in bench.log and "no AP50 to hold to min_ap50" in bench.log


def test_a_replay_that_never_began_leaves_no_bag_in_the_way_of_the_next(bench, tmp_path, bundle_path):
    bag, out = write_bag(tmp_path / "drive", drive_messages(range(3))), tmp_path / "out"
    arguments = {"bag": str(bag), "bundle": str(bundle_path), "out": str(out)}
    nodes = read_launch_file(find_launch_file("replay"), arguments, bench.environment)
    with Launch([each for each in nodes if each.name in ("bag_player", "bag_recorder")]):
        bench.until(lambda: bench.node.count_subscribers("/tandem/truth"))
        assert out.exists()
    assert not out.exists()


def test_the_scorer_gives_its_score_on_request(bench, tmp_path, bundle_path):
    arguments = {"bag": "unused", "bundle": str(bundle_path), "score": str(tmp_path / "score.json")}
    nodes = read_launch_file(find_launch_file("replay"), arguments, bench.environment)
    truth = bench.node.create_publisher(Detection2DArray, "/tandem/truth", 1)
    client = bench.node.create_client(Trigger, "/tandem/score")
    replies = []

    def ask():
        truth.publish(Detection2DArray())
        replies.append(client.call_async(Trigger.Request()))

    with Launch([each for each in nodes if each.name == "scorer"]):
        bench.until(lambda: any(each.done() and "frames with truth" in each.result().message for each in replies), ask)
        assert json.loads((tmp_path / "score.json").read_text())["frames"] > 0
