"""A bundle on disk: `manifest.json`, and `parts/` with each file named by its SHA-256."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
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
    parts: Mapping[str, bytes]  # by digest; an opened bundle leaves the training weights on disk unless asked
    # The text of manifest.json. The id is its hash, so it is kept as it was stored, whatever fields `Manifest` gains.
    document: str = field(compare=False, repr=False)

    @classmethod
    def of(cls, manifest: Manifest, parts: Mapping[str, bytes]) -> Bundle:
        """A bundle that isn't on disk yet."""
        content = manifest.model_dump(mode="json")
        return cls(content_id(content), manifest, parts, _document(content))

    @classmethod
    def open(cls, folder: str | os.PathLike[str], *, weights: bool = False, vehicle_only: bool = False) -> Bundle:
        """The bundle in `folder`, with every part that inference needs checked against its digest.

        `weights` adds the training weights if the folder has them. `vehicle_only` leaves out what only the edge runs.
        """
        path = Path(folder).expanduser()
        if not os.path.isfile(path / MANIFEST):
            raise BundleError(f"{path} is not a bundle: it has no {MANIFEST}. Name a folder that `tandem train` made.")

        def names(manifest: Manifest) -> set[str]:
            needed = manifest.vehicle_parts() if vehicle_only else manifest.parts()
            if weights and manifest.weights and (path / "parts" / manifest.weights).exists():
                needed.add(manifest.weights)
            return needed

        try:
            if (path / MANIFEST).stat().st_size > MAX_MANIFEST_BYTES:
                raise ValueError(f"{MANIFEST} is over {MAX_MANIFEST_BYTES >> 20} MB")
            return cls.read((path / MANIFEST).read_bytes(), str(path), names, partial(read_part, path))
        except (OSError, ValueError, RecursionError) as error:
            fault = first_fault(error) if isinstance(error, ValidationError) else error
            raise BundleError(f"The bundle {path} is damaged: {fault}. Copy it again, or train a new one.") from error

    @classmethod
    def read(
        cls, document: bytes | str, place: str, names: Callable[[Manifest], set[str]], part: Callable[[str], bytes]
    ) -> Bundle:
        """The bundle that a manifest's text describes, with the parts that `names` picks. ValueError if damaged."""
        content = _content(document, place)
        manifest = Manifest.model_validate(content)
        parts = {name: part(name) for name in sorted(names(manifest))}
        bundle = cls(content_id(content), manifest, parts, _document(content))
        if unmeasured := {each.name for each in manifest.strategies} - set(bundle.profile.strategies):
            raise ValueError(f"its profile lacks {min(unmeasured)}")
        return bundle

    def changed(self, new_parts: Iterable[bytes] = (), **fields: object) -> Bundle:
        """Another bundle, with those fields of the manifest replaced, and the parts that they name."""
        parts = {**self.parts, **{digest(part): part for part in new_parts}}
        return Bundle.of(Manifest.model_validate({**dict(self.manifest), **fields}), parts)

    def with_profile(self, profile: Profile) -> Bundle:
        """Another bundle, with that profile."""
        return self.changed([part := profile.model_dump_json().encode()], profile=digest(part))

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
        with tempfile.TemporaryDirectory(prefix=f".{folder.name}.", dir=folder.parent) as scratch:
            staged = Path(scratch, "bundle")
            (staged / "parts").mkdir(parents=True)
            named = {*self.manifest.parts(), self.manifest.weights}
            for name in filter(named.__contains__, self.parts):
                write_durably(staged / "parts" / name, self.parts[name])
            write_durably(staged / MANIFEST, self.document.encode())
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


def _document(content: Mapping[str, object]) -> str:
    return json.dumps({"format": FORMAT, "id": content_id(content), **content}, indent=1)


def _content(document: bytes | str, place: str) -> dict[str, object]:
    try:
        content = json.loads(document)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{MANIFEST} is not JSON ({error})") from error
    if not isinstance(content, dict) or "format" not in content:
        raise ValueError(f"{MANIFEST} names no format")
    if (found := content.pop("format")) != FORMAT:
        raise BundleError(f"The bundle {place} has format {found!r}, and this Tandem reads {FORMAT}. Upgrade it.")
    if content.pop("id", None) != content_id(content):
        raise ValueError(f"{MANIFEST} doesn't match its id")
    return content
