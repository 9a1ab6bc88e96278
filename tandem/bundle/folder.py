"""A bundle on disk: `manifest.json`, and `parts/` with each file named by its SHA-256."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import ValidationError

from tandem.bundle.manifest import FORMAT, Manifest, content_id
from tandem.bundle.profile import Profile
from tandem.core.errors import BundleError, first_fault
from tandem.core.files import write_durably

MANIFEST = "manifest.json"
MAX_MANIFEST_BYTES = 4 << 20
MAX_PART_BYTES = 2 << 30  # the largest file that ONNX can hold


def digest(part: bytes) -> str:
    """The name of a part."""
    return hashlib.sha256(part).hexdigest()


@dataclass(frozen=True)
class Bundle:
    """A verified bundle. It holds its parts in memory, so its folder may change while it is in use."""

    id: str
    manifest: Manifest
    parts: Mapping[str, bytes]  # by digest; an opened bundle leaves the training weights on disk

    @classmethod
    def of(cls, manifest: Manifest, parts: Mapping[str, bytes]) -> Bundle:
        """A bundle that isn't on disk yet."""
        return cls(content_id(manifest.model_dump(mode="json")), manifest, parts)

    @classmethod
    def open(cls, folder: str | os.PathLike[str]) -> Bundle:
        """The bundle in `folder`, with every part that inference needs checked against its digest."""
        path = Path(folder).expanduser()
        if not os.path.isfile(path / MANIFEST):
            raise BundleError(f"{path} is not a bundle: it has no {MANIFEST}. Name a folder that `tandem train` made.")
        try:
            stored_id, manifest = _read_manifest(path / MANIFEST)
            bundle = cls(stored_id, manifest, {name: read_part(path, name) for name in manifest.parts()})
            if unmeasured := {each.name for each in manifest.strategies} - set(bundle.profile.strategies):
                raise ValueError(f"its profile lacks {min(unmeasured)}")
        except (OSError, ValueError, RecursionError) as error:
            fault = first_fault(error) if isinstance(error, ValidationError) else error
            raise BundleError(f"The bundle {path} is damaged: {fault}. Copy it again, or train a new one.") from error
        return bundle

    def changed(self, new_parts: Iterable[bytes] = (), **fields: object) -> Bundle:
        """Another bundle, with those fields of the manifest replaced, and the parts that they name."""
        parts = {**self.parts, **{digest(part): part for part in new_parts}}
        return Bundle.of(Manifest.model_validate({**dict(self.manifest), **fields}), parts)

    @cached_property
    def profile(self) -> Profile:
        """What training measured."""
        if self.manifest.profile is None:
            raise ValueError("it has no profile")
        return Profile.model_validate_json(self.parts[self.manifest.profile])

    def save(self, folder: Path) -> None:
        """Writes the bundle beside `folder`, verifies it, and renames it into place.

        A bundle that was there moves to `<folder>.previous`.
        """
        folder = folder.resolve()
        check_destination(folder)
        folder.parent.mkdir(parents=True, exist_ok=True)
        content = self.manifest.model_dump(mode="json")
        with tempfile.TemporaryDirectory(prefix=f".{folder.name}.", dir=folder.parent) as scratch:
            staged = Path(scratch, "bundle")
            (staged / "parts").mkdir(parents=True)
            named = {*self.manifest.parts(), self.manifest.weights}
            for name in filter(named.__contains__, self.parts):
                write_durably(staged / "parts" / name, self.parts[name])
            document = {"format": FORMAT, "id": content_id(content), **content}
            write_durably(staged / MANIFEST, json.dumps(document, indent=1).encode())
            Bundle.open(staged)
            if (folder / MANIFEST).exists():
                shutil.rmtree(_previous(folder), ignore_errors=True)
                folder.rename(_previous(folder))
            staged.rename(folder)


def check_destination(folder: Path) -> None:
    """Refuses a place where saving a bundle would fail, or destroy anything but an older bundle."""
    folder = folder.resolve()
    for place in (folder, _previous(folder)):
        if place.exists() and not _is_replaceable(place):
            raise BundleError(f"{place} exists and holds more than a bundle. Name a new or empty folder.")
    if os.path.ismount(folder):
        raise BundleError(f"{folder} is a mount point, which can't be replaced in one step. Name a folder inside it.")
    parent = next(each for each in folder.parents if each.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise BundleError(f"Can't write the bundle {folder}: {parent} is not a folder that you may write in.")


def read_part(folder: Path, name: str) -> bytes:
    """A part's bytes; ValueError if they are missing or don't match the name."""
    path = folder / "parts" / name
    if not path.is_file():
        raise ValueError(f"part {name[:12]} is missing")
    if path.stat().st_size > MAX_PART_BYTES or digest(part := path.read_bytes()) != name:
        raise ValueError(f"part {name[:12]} doesn't match its checksum")
    return part


def _is_replaceable(place: Path) -> bool:
    if not place.is_dir():
        return False
    names = {each.name for each in place.iterdir()}
    if names != {MANIFEST, "parts"}:
        return not names
    return all(re.fullmatch("[0-9a-f]{64}", each.name) for each in (place / "parts").iterdir())


def _previous(folder: Path) -> Path:
    return folder.parent / f"{folder.name}.previous"


def _read_manifest(path: Path) -> tuple[str, Manifest]:
    if path.stat().st_size > MAX_MANIFEST_BYTES:
        raise ValueError(f"{MANIFEST} is over {MAX_MANIFEST_BYTES >> 20} MB")
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{MANIFEST} is not JSON ({error})") from error
    if not isinstance(content, dict) or "format" not in content:
        raise ValueError(f"{MANIFEST} names no format")
    if (found := content.pop("format")) != FORMAT:
        raise BundleError(f"The bundle {path.parent} has format {found!r}, and this Tandem reads {FORMAT}. Upgrade it.")
    stored_id = content.pop("id", None)
    if stored_id != content_id(content):
        raise ValueError(f"{MANIFEST} doesn't match its id")
    return stored_id, Manifest.model_validate(content)
