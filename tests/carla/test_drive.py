import socket

import numpy as np
import pytest

carla = pytest.importorskip("carla", reason="CARLA has no client for this Python and processor")

from tandem.carla.drive import joined  # noqa: E402
from tandem.carla.settings import CarlaSettings  # noqa: E402
from tandem.core.errors import TandemError  # noqa: E402
from tests.carla.stand_in import TAGS, box, place  # noqa: E402

# The camera is then at x = 2 and z = 1.5, with a focal length of 160 pixels.
SMALL = {"width": 320, "height": 180, "spawn_point": 1, "min_height_px": 4}


def ticks(count=1, **settings):
    with joined(CarlaSettings(**SMALL | settings)) as drive:
        return [next(filter(None, (drive.step() for _ in range(1000)))) for _ in range(count)]


def truth():
    found = ticks(autopilot=False)[0].truth
    return sorted(zip(found.names, found.xyxy.tolist(), strict=True))


def test_a_tick_has_the_picture_depth_boxes_and_motion_of_one_instant(server):
    server.add("vehicle.audi.tt", place(14, 0))
    first, second = ticks(2, fps=10)
    assert first.image[100, 160].tolist() == [20, 40, 220]
    assert (second.stamp_ns - first.stamp_ns) % 10**8 in (0, 1, 10**8 - 1)
    for tick in (first, second):
        assert tick.depth_m[100, 160] == pytest.approx(10 - tick.motion.position_m[0], abs=0.001)
        assert tick.depth_m[0, 0] == np.inf
    assert second.motion.position_m[0] - first.motion.position_m[0] == pytest.approx(
        2 * (second.stamp_ns - first.stamp_ns) / 1e9, abs=0.001
    )


def test_actors_and_the_maps_parked_cars_get_tight_boxes_with_cocos_names(server):
    server.add("vehicle.audi.tt", place(14, 0))
    server.add("walker.pedestrian.0001", place(10.25, -4), TAGS.Pedestrians, (0.5, 0.5, 1.8))
    server.add("vehicle.audi.tt", place(-14, 0))
    server.build("Parked_SM_0", TAGS.Car, box(13, 6, 4, 2, 1.5, yaw=90))
    server.build("Parked_SM_1", TAGS.Car, box(12, 6, 1, 0.1, 1, yaw=90))  # its door
    assert truth() == [("car", [144, 90, 176, 114]), ("car", [213, 90, 288, 114]), ("person", [75, 84, 89, 120])]


@pytest.mark.parametrize(("wall_ends_y", "expected"), [(2, []), (0.4, []), (0, [("car", [160, 90, 176, 114])])])
def test_a_hidden_car_is_left_out_and_a_half_hidden_one_is_cut(server, wall_ends_y, expected):
    server.add("vehicle.audi.tt", place(14, 0))
    server.build("Wall_SM_0", TAGS.Walls, box(7, wall_ends_y - 5, 0.01, 10, 3))
    assert truth() == expected


def test_parked_cars_that_share_an_id_get_a_box_each(server):
    for index, y in enumerate((-3, 0, 3)):
        server.build(f"Cars_Inst_{index}_{index}", TAGS.Car, box(14, y, 4, 2, 1.5))
    assert [corners[::2] for _, corners in truth()] == [[96, 137], [144, 176], [183, 224]]


def test_a_bicycle_whose_box_carla_gets_wrong_is_kept(server):
    server.add("vehicle.bh.crossbike", place(11, 0), TAGS.Bicycle, (2, 0.5, 1)).bounding_box = box(0, 3, 2, 0, 1)
    assert truth() == [("bicycle", [155, 98, 165, 120])]


def test_a_taken_spawn_point_is_passed_over_and_the_world_is_restored(server):
    server.add("vehicle.audi.tt", place(20, 0))
    server.settings |= {"no_rendering_mode": True, "max_substeps": 12}
    before = server.state()
    with joined(CarlaSettings(**SMALL | {"spawn_point": 0})):
        assert server.settings["fixed_delta_seconds"] == 0.05 and not server.settings["no_rendering_mode"]
        assert server.is_traffic_synchronous and len(server.actors) == 5
    assert server.state() == before


@pytest.mark.parametrize("has_ticker", [True, False])
def test_a_synchronous_world_keeps_its_ego_and_is_ticked_only_if_nobody_else_does(server, has_ticker):
    server.add("vehicle.audi.tt", place(3, 4), role_name="hero")
    server.settings |= {"synchronous_mode": True, "fixed_delta_seconds": 0.02}
    server.has_ticker, before = has_ticker, server.state()
    assert ticks()[0].motion.position_m == pytest.approx([3, -4, 0])
    assert ("tick" in server.calls) != has_ticker and "set_autopilot" not in server.calls
    assert server.state() == before


@pytest.mark.parametrize(
    "fault",
    [
        {"apply_settings": 1},
        {"get_trafficmanager": 1},
        {"set_autopilot": 1},
        {"spawn_actor": 3},
        {"listen": 2},
        {"get_environment_objects": 1},
        {"tick": 4},
    ],
    ids=str,
)
def test_the_world_is_restored_wherever_the_server_fails(server, fault):
    server.faults, before = fault, server.state()
    with pytest.raises(TandemError, match="went wrong"):
        ticks(5)
    assert server.state() == before


def test_one_failed_step_of_leaving_stops_no_other(server, caplog):
    server.faults, before = {"destroy": 1}, server.state()
    ticks()
    assert server.settings == before["settings"] and len(server.actors) == 1
    assert "couldn't remove" in caplog.text


@pytest.mark.parametrize(
    ("settings", "words"),
    [({"vehicle": "sensor.*"}, "one of: vehicle.audi.tt"), ({"spawn_point": 2}, "2 spawn points")],
)
def test_a_setting_that_the_world_lacks_is_named(server, settings, words):
    before = server.state()
    with pytest.raises(TandemError, match=words):
        ticks(**settings)
    assert server.state() == before


def test_an_ego_that_another_client_removes_ends_the_drive(server):
    ego = server.add("vehicle.audi.tt", place(0, 0), role_name="hero")
    with joined(CarlaSettings(**SMALL)) as drive:
        ego.destroy()
        with pytest.raises(TandemError, match="has left"):
            drive.step()
    assert not server.actors


def test_cameras_that_send_nothing_end_the_drive(server):
    server.settings |= {"synchronous_mode": True, "no_rendering_mode": True}
    server.has_ticker = True
    with pytest.raises(TandemError, match="rendering on"):
        ticks(timeout_s=0.1)


def test_the_real_client_without_a_server_gives_one_message():
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        port = unanswered.getsockname()[1]
        with pytest.raises(TandemError, match=f"CARLA at 127.0.0.1:{port} failed"):
            ticks(port=port, timeout_s=0.2)
