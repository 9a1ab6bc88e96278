"""A hand-built classifier that names a picture's strongest colour, with a made-up profile."""

import numpy as np
from onnx import TensorProto, helper

from tandem.bundle.folder import Bundle, digest
from tandem.bundle.manifest import FeatureCodec, Graph, H264Codec, JpegCodec, Manifest, TaskSpec
from tandem.bundle.profile import Profile, StrategyProfile
from tandem.coding.features import Tables
from tandem.core.strategy import Strategy
from tandem.policy.ladder import Ladder
from tandem.policy.requirements import Requirements

SIDE = 16
ACCURACY = {"exit1": 0.5, "exit2": 0.7, "exit3": 0.8, "split1": 0.74, "split2": 0.79, "jpeg": 0.795}
BYTES = {"split1": 800, "split2": 400, "jpeg": 10_000}
KEY_BYTES = 30_000
# So exit1 takes 5 ms, exit2 9 ms and exit3 17 ms.
STEP_MS = {"prepare": 0.5, "read": 0.5, "stage1": 3, "stage2": 4, "stage3": 8, "exit1": 1, "exit2": 1, "exit3": 1}
STEP_MS |= {"latent1": 0.5, "latent2": 0.5, "encode:split1": 0.5, "encode:split2": 0.5, "encode:jpeg": 1}


def picture(label):
    image = np.full((48, 64, 3), 40, np.uint8)
    image[..., label] = 200
    return image


def toy_bundle(accuracy=(), by_age=(), gain=8.0):
    parts = {}

    def stored(content):
        parts[digest(content)] = content
        return digest(content)

    def graph(source, factor, pools=False):
        return Graph(part=stored(_onnx(source == "image", factor, pools)), inputs=(source,))

    graphs = {"stage1": graph("image", 1 / 255), "stage2": graph("stage1", 1), "stage3": graph("stage2", 1)}
    graphs |= {f"exit{n}": graph(f"stage{n}", gain * n / 3, pools=True) for n in (1, 2, 3)}
    latents = np.linspace(0, 1, SIDE * SIDE * 3).reshape(1, SIDE, SIDE, 3)
    tables = stored(Tables.fit(latents, np.full(3, 1 / 15)).model_dump_json().encode())
    codecs = {"jpeg": JpegCodec(quality=80)}
    for n in (1, 2):
        graphs |= {f"latent{n}": graph(f"stage{n}", 1), f"decoder{n}": graph(f"latent{n}", 1)}
        codecs[f"split{n}"] = FeatureCodec(
            source=f"latent{n}", tables=tables, decoder=f"decoder{n}", restores=f"stage{n}"
        )
    strategies = [Strategy(f"exit{n}", "local", f"exit{n}") for n in (1, 2, 3)]
    strategies += [Strategy(f"split{n}", "split", f"exit{n}", f"split{n}", "exit3") for n in (1, 2)]
    strategies.append(Strategy("jpeg", "pixels", "exit2", "jpeg", "exit3"))
    measured = {
        name: StrategyProfile(
            accuracy=value,
            accuracy_by_age=by_age,
            bytes=BYTES.get(name, 0),
            vehicle_flops=0,
            edge_flops=0,
            vehicle_ms=0,
            edge_ms=2 if name in BYTES else 0,
        )
        for name, value in (ACCURACY | dict(accuracy)).items()
    }
    profile = Profile(strategies=measured, step_ms=STEP_MS, frames=0, truth="made up", device="none")
    manifest = Manifest(
        task=TaskSpec(kind="classify", classes=("blue", "green", "red"), class_ids=(0, 1, 2), width=SIDE, height=SIDE),
        graphs=graphs,
        codecs=codecs,
        strategies=strategies,
        profile=stored(profile.model_dump_json().encode()),
    )
    return Bundle.of(manifest, parts)


def toy_detector(accuracy=(), has_memory=False):
    """Its graphs are still a classifier's, so only a simulated model runs it. With memory, `jpeg` is H.264."""
    bundle = toy_bundle({"jpeg": 0.9} | dict(accuracy))
    manifest, profile = bundle.manifest, bundle.profile
    codecs = manifest.codecs | ({"jpeg": H264Codec(qp=30)} if has_memory else {})
    keyed = profile.strategies["jpeg"].model_copy(update={"key_bytes": KEY_BYTES * has_memory})
    part = profile.model_copy(update={"strategies": profile.strategies | {"jpeg": keyed}}).model_dump_json().encode()
    task = manifest.task.model_copy(update={"kind": "detect"})
    return bundle.changed([part], profile=digest(part), task=task, codecs=codecs)


def ladder_of(bundle, has_edge=True, **requirements):
    return Ladder(bundle.manifest, bundle.profile, Requirements(**requirements), has_edge)


def _onnx(from_image, factor, pools):
    shape = [1, SIDE, SIDE, 3]
    nodes = [
        helper.make_node("Cast", ["x"], ["real"], to=TensorProto.FLOAT),
        helper.make_node("Mul", ["real", "factor"], ["scaled" if pools else "y"]),
    ]
    if pools:
        nodes.append(helper.make_node("ReduceMean", ["scaled"], ["y"], axes=[1, 2], keepdims=0))
    graph = helper.make_graph(
        nodes,
        "toy",
        [helper.make_tensor_value_info("x", TensorProto.UINT8 if from_image else TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [1, 3] if pools else shape)],
        [helper.make_tensor("factor", TensorProto.FLOAT, [], [factor])],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8).SerializeToString()
