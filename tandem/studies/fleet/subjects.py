"""The models that are studied, and the sets of strategies that a method may be given."""

from __future__ import annotations

import functools
import hashlib
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from tandem.bundle.folder import MANIFEST
from tandem.bundle.manifest import JpegCodec
from tandem.cell.workload import Workload
from tandem.core.errors import InputError
from tandem.studies.measured import DETECTOR, SUFFIX, Measured, measured_bundle, shipped_detector
from tandem.studies.measured_network import MeasuredNetwork

NETWORKS = ("vgg16", "alexnet")
PADDED_BYTES = 900

# float32 is the paper's, coded adds Tandem's entropy-coded features, and all adds JPEG. padded makes each JPEG larger.
Payloads = Literal["float32", "coded", "all", "padded"]
_KINDS = {"float32": ("float32",), "coded": ("float32", "features")}


@dataclass(frozen=True)
class Subject:
    """A model, in a form that is quick to send with each job. A process unpacks it once."""

    name: str
    digest: str
    is_shipped: bool = field(compare=False)
    packed: bytes = field(compare=False, repr=False)

    @classmethod
    def of(cls, name: str, measured: Measured, is_shipped: bool) -> Subject:
        """`name` says whether it is one of the paper's networks."""
        content = measured.model_dump_json().encode()
        return cls(name, hashlib.sha256(content).hexdigest(), is_shipped, zlib.compress(content, 1))

    @property
    def measured(self) -> Measured:
        """Its manifest and profiles."""
        return _unpacked(self)

    @property
    def network(self) -> MeasuredNetwork | None:
        """The same, if it is one of the paper's."""
        return self.measured if isinstance(self.measured, MeasuredNetwork) else None

    def workload(self, part: Literal["validation", "test"], payloads: Payloads = "all") -> Workload:
        """With only the strategies that send such payloads, and the exits."""
        return _workload(self, part, payloads)

    def jpeg_qualities(self) -> dict[str, int]:
        """By each strategy that sends a JPEG to a network's last exit."""
        assert self.network
        manifest, last = self.network.manifest, self.network.exits[-1]
        codecs = {each.name: manifest.codecs[each.codec or ""] for each in manifest.strategies if each.tail == last}
        return {name: codec.quality for name, codec in codecs.items() if isinstance(codec, JpegCodec)}


def open_subjects(places: Sequence[Path]) -> dict[str, Subject]:
    """The shipped ones, less those that the user's replace: a bundle the detector, and a folder the networks in it."""
    own: dict[str, Measured] = {}
    for place in places:
        if (place / MANIFEST).exists():
            found = {DETECTOR: measured_bundle(place)}
        else:
            names = [name for name in NETWORKS if (place / f"{name}{SUFFIX}").exists()]
            found = {name: MeasuredNetwork.open(name, place) for name in names}
        if not found:
            raise InputError(
                f"--profiles {place} holds no {MANIFEST}, and no {' or '.join(name + SUFFIX for name in NETWORKS)}. "
                "Name a bundle, or a folder that `tandem study networks` wrote."
            )
        if twice := own.keys() & found.keys():
            raise InputError(f"--profiles gives the {min(twice)} twice. Run a study for each.")
        own |= found
    shipped = {name: MeasuredNetwork.open(name) for name in NETWORKS} | {DETECTOR: shipped_detector()}
    return {name: Subject.of(name, each, name not in own) for name, each in (shipped | own).items()}


@functools.lru_cache(maxsize=8)
def _unpacked(subject: Subject) -> Measured:
    kind = MeasuredNetwork if subject.name in NETWORKS else Measured
    return kind.model_validate_json(zlib.decompress(subject.packed))


@functools.lru_cache(maxsize=32)
def _workload(subject: Subject, part: str, payloads: Payloads) -> Workload:
    manifest, profile = subject.measured.manifest, getattr(subject.measured, part)
    if kinds := _KINDS.get(payloads):
        kept = tuple(
            each for each in manifest.strategies if not each.codec or manifest.codecs[each.codec].kind in kinds
        )
        manifest = manifest.model_copy(update={"strategies": kept})
    if payloads == "padded":
        rows = dict(profile.strategies)
        for name in subject.jpeg_qualities():
            rows[name] = rows[name].model_copy(update={"bytes": max(rows[name].bytes, PADDED_BYTES)})
        profile = profile.model_copy(update={"strategies": rows})
    return Workload(manifest, profile)
