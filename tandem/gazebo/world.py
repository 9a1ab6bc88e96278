"""Fills sim_worlds/town.sdf with its light, scenery and road users."""

import math
from dataclasses import replace
from pathlib import Path
from string import Template

import cv2
import numpy as np
import yaml

from tandem.core.frame import Array
from tandem.gazebo import scenery, textures
from tandem.gazebo.meshes import MESHES, read_mesh
from tandem.gazebo.route import SHUTTLE_LANE_M
from tandem.gazebo.settings import WorldSettings
from tandem.gazebo.shapes import Surface, write_obj
from tandem.gazebo.traffic import PAINTS, RoadUser, road_users
from tandem.launching.prefixes import PACKAGE, package_share


def write_world(settings: WorldSettings, out: Path) -> Path:
    """The world's file, in a folder that gets every mesh and texture too, so that Gazebo fetches nothing."""
    sources = package_share(PACKAGE) / "sim_worlds"
    light = yaml.safe_load((sources / "lights.yaml").read_bytes())[settings.light]
    users = road_users()
    _write_meshes(Path(settings.folder).expanduser() / "furniture", users, out)
    x_m, y_m, yaw = RoadUser("shuttle", 0, 0.0, SHUTTLE_LANE_M, settings.speed_mps).pose(settings.start_s)
    shuttle = Template((sources / "shuttle.sdf").read_text()).substitute(
        width=settings.width_px, height=settings.width_px * 9 // 16, fps=settings.fps
    )
    (out / "shuttle.sdf").write_text(shuttle)
    world = Template((sources / "town.sdf").read_text()).substitute(
        light,
        shuttle_pose=f"{x_m} {y_m} 0 0 0 {yaw}",
        scenery="\n".join(_scenery(out, light["windows"])),
        road_users="\n".join(_model(number, each, settings.start_s) for number, each in enumerate(users)),
    )
    (out / "town.sdf").write_text(world)
    return out / "town.sdf"


def _mesh_file(user: RoadUser) -> str:
    return f"{user.mesh}{user.paint if MESHES[user.mesh].paint else ''}.obj"


def _write_meshes(furniture: Path, users: list[RoadUser], out: Path) -> None:
    for name, mesh in MESHES.items():
        surfaces = read_mesh(furniture, name, out)
        write_obj(out / f"{name}_shadow.obj", [_shadow(np.concatenate([each.corners for each in surfaces.values()]))])
        for file, paint in {_mesh_file(each): PAINTS[each.paint] for each in users if each.mesh == name}.items():
            painted = [replace(each, colour=paint) if key == mesh.paint else each for key, each in surfaces.items()]
            write_obj(out / file, painted)


def _shadow(corners: Array) -> Surface:
    """A dark patch with round corners, to lie under a mesh. Real shadows are too slow without a GPU."""
    angles = np.linspace(0, math.tau, 17)
    circle = np.stack([np.cos(angles), np.sin(angles), 0 * angles], axis=1)
    rim = np.sign(circle) * np.sqrt(abs(circle)) * corners.max((0, 1)) + (0, 0, 0.03)
    centre = np.broadcast_to((0, 0, 0.03), rim[1:].shape)
    return Surface(np.stack([centre, rim[:-1], rim[1:]], axis=1), np.zeros((16, 3, 2)), (0.025, 0.025, 0.03))


def _scenery(out: Path, windows: float) -> list[str]:
    visuals, pictures = [], scenery.pictures()
    for name, surface in scenery.surfaces().items():
        write_obj(out / f"{name}.obj", [surface])
        picture, glow = pictures[name]
        cv2.imwrite(str(out / f"{name}.png"), picture)
        maps, emissive = f"<albedo_map>{name}.png</albedo_map>", ""
        if glow is not None and windows:
            cv2.imwrite(str(out / f"{name}_glow.png"), glow)
            maps += f"<emissive_map>{name}_glow.png</emissive_map>"
            emissive = f"<emissive>{windows} {windows} {windows} 1</emissive>"
        material = f"<diffuse>1 1 1 1</diffuse>{emissive}<pbr><metal>{maps}<metalness>0</metalness>"
        material += "<roughness>1</roughness></metal></pbr>"
        visuals.append(_visual(name, f"{name}.obj", f"<material>{material}</material>"))
    return visuals


def _model(number: int, user: RoadUser, time_s: float) -> str:
    x_m, y_m, yaw = user.pose(time_s)
    z_m = 0 if textures.ROAD_EDGES_M[0] < user.offset_m < textures.ROAD_EDGES_M[1] else scenery.KERB_M
    label = _plugin("label", "Label", f"<label>{MESHES[user.mesh].label}</label>")
    visuals = _visual("body", _mesh_file(user), label) + _visual("shadow", f"{user.mesh}_shadow.obj")
    velocity = f"<initial_linear>{abs(user.speed_mps)} 0 0</initial_linear>"
    velocity += f"<initial_angular>0 0 {user.turn_rate}</initial_angular>"
    motion = _plugin("velocity-control", "VelocityControl", velocity) if user.speed_mps else "<static>true</static>"
    return (
        f'<model name="{user.mesh}_{number}"><pose>{x_m} {y_m} {z_m} 0 0 {yaw}</pose>{motion}'
        f'<link name="link"><gravity>false</gravity>{visuals}</link></model>'
    )


def _visual(name: str, file: str, more: str = "") -> str:
    return f'<visual name="{name}"><geometry><mesh><uri>{file}</uri></mesh></geometry>{more}</visual>'


def _plugin(file: str, name: str, body: str) -> str:
    return f'<plugin filename="gz-sim-{file}-system" name="gz::sim::systems::{name}">{body}</plugin>'
