import inspect
import re

import pytest

carla = pytest.importorskip("carla", reason="CARLA has no client for this Python and processor")

from tandem.carla.truth import NAMES  # noqa: E402
from tests.carla import stand_in  # noqa: E402

CLASSES = [
    each
    for name, each in vars(stand_in).items()
    if inspect.isclass(each) and each.__module__ == stand_in.__name__ and name not in ("Server", "_Record")
]


def overloads(method):
    """Each overload's parameters after self, from the docstring that Boost.Python writes: a name, and any default."""
    lines = [line.partition("->")[0] for line in method.__doc__.splitlines() if "->" in line]
    return [re.findall(r"\(\w+\)(\w+)(?:=([^\s\])]+))?", line)[1:] for line in lines]


def agrees(own, real):
    return (
        not any(default == "" for _, default in real[len(own) :])
        and all(
            each.kind == each.POSITIONAL_ONLY
            or (each.name, "" if each.default is each.empty else repr(each.default)) == theirs
            for each, theirs in zip(own, real, strict=False)
        )
        and len(own) <= len(real)
    )


@pytest.mark.parametrize("kind", CLASSES, ids=lambda kind: kind.__name__)
def test_each_method_has_the_real_clients_signature(kind):
    real = getattr(carla, kind.__name__)
    for name, method in vars(kind).items():
        if inspect.isfunction(method):
            own = list(inspect.signature(method).parameters.values())[1:]
            assert any(agrees(own, each) for each in overloads(getattr(real, name))), name
    assert not issubclass(kind, list) or hasattr(real, "__iter__")


def test_each_field_is_one_of_the_real_clients():
    server = stand_in.street()
    ego = server.add("vehicle.audi.tt", stand_in.place(0, 0))
    sensor = server.add(
        "sensor.camera.rgb", stand_in.place(2, 0, 1), parent=ego, image_size_x=16, image_size_y=8, fov=90
    )
    snapshot = server.advance()
    blueprints = stand_in.World().get_blueprint_library()
    for each in [ego, sensor, snapshot, snapshot.timestamp, server._picture(sensor), *server.scenery, *blueprints]:
        assert {name for name in vars(each) if name[0] != "_"} <= set(dir(getattr(carla, type(each).__name__)))


def test_the_tags_are_the_real_clients():
    renamed = {"Pedestrians": "person", "Rider": "person"}
    labels = {tag: carla.CityObjectLabel.values[tag].name for tag in NAMES}
    assert {tag: renamed.get(label, label.lower()) for tag, label in labels.items()} == NAMES
