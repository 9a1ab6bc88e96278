"""A toy bundle with both codecs with memory and a heavy tail, a GPU that isn't one, and a vehicle's calls."""

import queue

import numpy as np

from tandem.bundle.folder import Bundle, digest
from tandem.bundle.manifest import HEAVY_FLOPS, H264Codec
from tandem.coding.changes import ChangeTables
from tandem.coding.features import Tables
from tandem.core.strategy import Strategy
from tandem.link import wire
from tandem.link.client import GrpcTransport
from tandem.link.wire import Reply, Request
from tandem.runtime.model import Model
from tests.edge.serving import PATIENCE_S
from tests.policy.toy import SIDE, picture, toy_bundle


def streamed_bundle():
    toy = toy_bundle()
    old, measured = toy.manifest, toy.profile.strategies
    profile = toy.profile.model_copy(
        update={"strategies": measured | dict.fromkeys(("h264", "heavy", "changes"), measured["jpeg"])}
    )
    stored = profile.model_dump_json().encode()
    added = Strategy("h264", "pixels", "exit1", "h264", "exit3"), Strategy("heavy", "pixels", "exit1", "jpeg", "large")
    added += (Strategy("changes", "split", "exit1", "changes", "exit3"),)
    latents = np.linspace(0, 1, SIDE * SIDE * 3).reshape(1, SIDE, SIDE, 3)
    tables = ChangeTables.fit(Tables.model_validate_json(toy.parts[old.codecs["split1"].tables]), latents, latents)
    part = tables.model_dump_json().encode()
    features = old.codecs["split1"].model_copy(update={"changes": digest(part)})
    changes = {
        "graphs": old.graphs | {"large": old.graphs["exit2"].model_copy(update={"flops": int(HEAVY_FLOPS)})},
        "codecs": old.codecs | {"h264": H264Codec(qp=20), "changes": features},
        "strategies": (*old.strategies, *added),
        "profile": digest(stored),
    }
    return Bundle.of(old.model_copy(update=changes), {**toy.parts, digest(stored): stored, digest(part): part})


class OneByOne:
    most, gpu = 16, "none"

    def __init__(self, model, strategy):
        self._graphs = [model.graph(each) for each in model.manifest.edge_steps(strategy)[1:-1]]

    def __call__(self, inputs):
        for graph in self._graphs:
            inputs = [graph([each]) for each in inputs]
        return inputs

    def batch_ms(self, count):
        return float(count)


def all_batched(bundle, strategies):
    model = Model(bundle, 1)
    return {tail_id: OneByOne(model, each) for tail_id, each in strategies.items()}


class Caller:
    """One vehicle's connection."""

    def __init__(self, server, model, credentials=""):
        self._model, self._ends = model, queue.SimpleQueue()
        self._transport = GrpcTransport(f"127.0.0.1:{server.port}", str(credentials), self._ends.put)

    def payloads(self, name, labels):
        """A stream of pictures, and the replies that they should get."""
        strategy, streams, model = self._model.manifest.strategy(name), self._model.streams(), self._model
        sent = [model.begin(picture(each) + np.uint8(n), streams).encode(strategy) for n, each in enumerate(labels)]
        decoder = model.decoder(strategy.codec)
        return sent, [model.finish_decoded(strategy, decoder.decode(each)) for each in sent]

    def send(self, name, payload, frame=0, left_ms=60_000, stream=1):
        tail_id = self._model.manifest.tail_id(self._model.manifest.strategy(name))
        self._transport.call(frame, wire.FINISH, Request(stream, frame, tail_id, left_ms, payload).encode(), PATIENCE_S)

    def reply(self):
        return Reply.decode(self._ends.get().response)

    def ask(self, *arguments, **options):
        self.send(*arguments, **options)
        return self.reply()

    def probe(self, message):
        self._transport.call(0, wire.PROBE, message, PATIENCE_S)
        return self._ends.get().response

    def close(self):
        self._transport.disconnect()
