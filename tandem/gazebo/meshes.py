"""Vehicles and people from Debian's sweethome3d-furniture, sized in metres and facing along x."""

import re
import zipfile
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tandem.core.errors import InputError
from tandem.gazebo.shapes import Surface

CLASS_NAMES = {1: "person", 2: "bicycle", 3: "car", 4: "motorcycle", 6: "bus", 8: "truck"}  # by COCO's ids
_GLASS = (0.025, 0.035, 0.05)  # opaque, since the box and depth cameras would disagree on what lies behind it


@dataclass(frozen=True)
class Mesh:
    """One of the package's models."""

    library: str
    label: int
    height_m: float
    paint: str = ""  # the material of the body, if it may have any colour


MESHES = {
    "suv": Mesh("Scopia", 3, 1.63, "firstcolor"),
    "seat_leon": Mesh("Scopia", 3, 1.46, "chapa_roja"),
    "peugeot-308": Mesh("Scopia", 3, 1.42, "color-exterior"),
    "renault-scenic": Mesh("Scopia", 3, 1.85),
    "chevrolet": Mesh("Scopia", 3, 1.25, "firstcolor"),
    "smart-car": Mesh("Scopia", 3, 1.55, "second-color"),
    "truck": Mesh("Scopia", 8, 3.2, "red-cabin"),
    "cityBus": Mesh("Scopia", 6, 2.9, "accentColor"),
    "bicycle": Mesh("Scopia", 2, 1.0),
    "yamaha-yzr-r6": Mesh("Scopia", 4, 1.15),
    "female01": Mesh("Reallusion", 1, 1.66),
    "female02": Mesh("Reallusion", 1, 1.68),
    "holdingFemale02": Mesh("Reallusion", 1, 1.66),
    "male01": Mesh("Reallusion", 1, 1.86),
    "male02": Mesh("Reallusion", 1, 1.82),
    "male03": Mesh("Reallusion", 1, 1.84),
    "holdingMale01": Mesh("Reallusion", 1, 1.85),
}


def read_mesh(furniture: Path, name: str, out: Path) -> dict[str, Surface]:
    """The mesh's surfaces by material, standing on the origin. Its textures are written to `out`."""
    library = furniture / f"{MESHES[name].library}.sh3f"
    try:
        with zipfile.ZipFile(library) as archive:
            folder = zipfile.Path(archive, f"{library.stem.lower()}/{name}/")
            surfaces = _surfaces((folder / f"{name}.obj").read_text(encoding="latin-1"))
            for block in (folder / f"{name}.mtl").read_text(encoding="latin-1").split("newmtl ")[1:]:
                if (material := block.split()[0]) in surfaces:
                    surfaces[material] = _dressed(surfaces[material], block, folder, out)
    except (FileNotFoundError, zipfile.BadZipFile) as error:
        raise InputError(f"The mesh {name} can't be read from {library}. Run `make gazebo`.") from error
    points = np.concatenate([each.corners for each in surfaces.values()]).reshape(-1, 3)
    low, high = points.min(0), points.max(0)
    foot, scale = np.array([*(low + high)[:2] / 2, low[2]]), MESHES[name].height_m / (high - low)[2]
    return {key: replace(each, corners=(each.corners - foot) * scale) for key, each in surfaces.items()}


def _surfaces(text: str) -> dict[str, Surface]:
    points, texture_points, material = [[0.0] * 3], [[0.0] * 2], ""  # OBJ counts from 1
    triangles: dict[str, list[list[list[int]]]] = defaultdict(list)
    for key, *words in filter(None, map(str.split, text.splitlines())):
        if key == "v":
            points.append([float(words[axis]) for axis in (2, 0, 1)])  # the package has y up, and z forward
        elif key == "vt":
            texture_points.append([float(each) for each in words[:2]])
        elif key == "usemtl":
            material = words[0]
        elif key == "f":
            face = [[int(index or 0) for index in f"{word}/".split("/")[:2]] for word in words]
            triangles[material] += [[face[0], face[at], face[at + 1]] for at in range(1, len(face) - 1)]
    xyz, uv = np.array(points), np.array(texture_points)
    indices = {key: np.array(each) for key, each in triangles.items()}
    return {key: Surface(xyz[each[..., 0]], uv[each[..., 1]]) for key, each in indices.items()}


def _dressed(surface: Surface, block: str, folder: zipfile.Path, out: Path) -> Surface:
    values = dict(re.findall(r"^\s*(\w+)[ \t]+(.*\S)", block, re.MULTILINE))
    if float(values.get("d", 1)) < 1:
        return replace(surface, colour=_GLASS)
    if "map_Kd" not in values:
        return replace(surface, colour=tuple(map(float, values["Kd"].split())))
    texture = folder / values["map_Kd"]
    (out / texture.name).write_bytes(texture.read_bytes())
    return replace(surface, texture=texture.name)
