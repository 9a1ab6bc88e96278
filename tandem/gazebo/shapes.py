"""Triangles, and the OBJ files that Gazebo reads them from."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tandem.core.frame import Array

_CREASE_COSINE = 0.8  # an edge that bends more than this stays sharp


@dataclass(frozen=True, eq=False)
class Surface:
    """Triangles of one material, anticlockwise from outside."""

    corners: Array  # [n, 3, 3] metres, z up
    texture_points: Array  # [n, 3, 2]
    colour: tuple[float, ...] = (1.0, 1.0, 1.0)
    texture: str = ""  # a file beside the OBJ


def write_obj(path: Path, surfaces: list[Surface]) -> None:
    """Writes the mesh and its materials, with normals: Gazebo draws a mesh without them white."""
    lines, materials, first = [f"mtllib {path.stem}.mtl"], [], 1
    for number, surface in enumerate(surfaces):
        name, colour = f"{path.stem}_{number}", " ".join(f"{each:.3f}" for each in surface.colour)
        materials += [f"newmtl {name}", f"Ka {colour}", f"Kd {colour}", "Ks 0.05 0.05 0.05"]
        materials += [f"map_Kd {surface.texture}"] if surface.texture else []
        lines += [f"o {name}", f"usemtl {name}"]
        for key, rows in (("v", surface.corners), ("vn", _normals(surface.corners)), ("vt", surface.texture_points)):
            line = key + " %.3f" * rows.shape[-1] + "\n"
            lines.append(line * 3 * len(rows) % tuple(rows.ravel().tolist()))
        indices = np.arange(first, first + 3 * len(surface.corners)).repeat(3)
        lines.append("f %d/%d/%d %d/%d/%d %d/%d/%d\n" * len(surface.corners) % tuple(indices.tolist()))
        first += 3 * len(surface.corners)
    path.write_text("\n".join(lines))
    path.with_suffix(".mtl").write_text("\n".join(materials) + "\n")


def _normals(corners: Array) -> Array:
    flat = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]).repeat(3, axis=0)
    point = np.unique(corners.reshape(-1, 3).round(4), axis=0, return_inverse=True)[1].ravel()
    sums = np.zeros_like(flat)
    np.add.at(sums, point, flat)
    flat, smooth = (each / (np.linalg.norm(each, axis=1, keepdims=True) + 1e-12) for each in (flat, sums[point]))
    is_smooth = (flat * smooth).sum(1, keepdims=True) > _CREASE_COSINE
    return np.asarray(np.where(is_smooth, smooth, flat)).reshape(-1, 3, 3)
