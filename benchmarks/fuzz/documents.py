"""The JSON of bundles and policies. A target's files are in the current folder, which is its own."""

import contextlib
import json
import math
from pathlib import Path

import numpy as np

from benchmarks.fuzz.target import Target
from tandem.bundle.folder import Bundle, digest
from tandem.bundle.manifest import FeatureCodec, Graph, H264Codec, Manifest, TaskSpec, content_id
from tandem.bundle.profile import Profile, StrategyProfile
from tandem.coding.features import Tables
from tandem.core.strategy import Strategy
from tandem.policy.fleet_policy import FleetPolicy
from tandem.runtime.coders import coder_for


def manifest() -> Target:
    """A bundle's manifest, with its id mended."""
    bundle = _bundle()
    folder = Path("bundle")
    bundle.save(folder)

    def read(content: bytes) -> None:
        with contextlib.suppress(ValueError, RecursionError, AttributeError):
            fields = json.loads(content)
            mended = content_id({key: value for key, value in fields.items() if key not in ("id", "format")})
            content = json.dumps(fields | {"id": mended}).encode()
        (folder / "manifest.json").write_bytes(content)
        _use(Bundle.open(folder, vehicle_only=True))

    return Target(read, [bundle.document.encode()])


def profile() -> Target:
    """A bundle's profile."""
    bundle = _bundle()
    folder = Path("bundle")
    bundle.save(folder)

    def read(content: bytes) -> None:
        (folder / "manifest.json").write_text(bundle.changed(profile=digest(content)).document)
        (part := folder / "parts" / digest(content)).write_bytes(content)
        try:
            _use(Bundle.open(folder))
        finally:
            part.unlink()

    return Target(read, [bundle.profile.model_dump_json().encode()])


def fleet_policy() -> Target:
    """What an edge has learned."""
    return Target(FleetPolicy.decode, [FleetPolicy().encode()])


def tables() -> Target:
    """A bundle's tables for features, with which a latent must then come back as it was rounded."""
    bundle, latent = _bundle(), np.arange(-4, 4, dtype=np.float32).reshape(1, 4, 2)
    codec = bundle.manifest.codecs["features"]

    def read(content: bytes) -> None:
        codecs = {"features": codec.model_copy(update={"tables": digest(content)})}
        coder = coder_for(bundle.changed([content], codecs=codecs), "features")
        given = Tables.model_validate_json(content)
        if math.prod(shape := (1, *given.cells, len(given.steps))) < 1000:
            rounded = coder.decode(coder.encode(np.resize(latent, shape)))
            assert rounded.shape == shape and np.isfinite(rounded).all()

    return Target(read, [Tables.fit(latent, np.full(2, 2, np.float32)).model_dump_json().encode()])


def _bundle() -> Bundle:
    strategies = (Strategy("exit", "local", "exit"), Strategy("split", "split", "exit", "features", "exit"))
    times = {"vehicle_flops": 1, "edge_flops": 1, "vehicle_ms": 1, "edge_ms": 1}
    measured = StrategyProfile(accuracy=0.5, accuracy_by_age=((66, 0.4), (133, 0.3)), bytes=9, **times)
    by_name = {each.name: measured for each in strategies}
    part = Profile(strategies=by_name, step_ms={"exit": 1}, frames=1, truth="", device="").model_dump_json().encode()
    inputs = {"trunk": "image", "exit": "trunk", "encoder": "trunk", "decoder": "encoder"}
    features = FeatureCodec(source="encoder", tables=digest(b""), decoder="decoder", restores="trunk")
    described = Manifest(
        task=TaskSpec(kind="detect", classes=("car",), class_ids=(3,), width=64, height=32),
        graphs={name: Graph(part=digest(b""), inputs=(each,)) for name, each in inputs.items()},
        codecs={"features": features, "h264": H264Codec(qp=30)},
        strategies=strategies,
        profile=digest(part),
    )
    return Bundle.of(described, {digest(b""): b"", digest(part): part})


def _use(bundle: Bundle) -> None:
    for each in bundle.manifest.strategies:
        bundle.manifest.heavy_graphs(each)
        assert each.kind == "local" or bundle.manifest.tail_id(each)
        assert all(0 <= kept <= 1 for _, kept in bundle.profile.strategies[each.name].kept_by_age())
        f"{each.name}{bundle.manifest.task.classes[0]}".encode()


TARGETS = [manifest, profile, fleet_policy, tables]
