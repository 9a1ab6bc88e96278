"""Holds decoders for the server: on one of its threads, or as `python -m tandem.edge.decoders SOCKET MEMORY`."""

from __future__ import annotations

import contextlib
import mmap
import pickle
import socket
import sys
from dataclasses import replace
from typing import cast

from tandem.bundle.folder import Bundle
from tandem.coding.codec import Decoder
from tandem.core.frame import Array
from tandem.runtime.engine import Engine
from tandem.runtime.model import Model

_MODELS_KEPT = 64
_NO_ENGINE = cast(Engine, object())  # no graph runs here, so no runtime need be loaded


def without_graphs(bundle: Bundle) -> Bundle:
    """As much of a bundle as its decoders need."""
    kept = bundle.manifest.parts() - {graph.part for graph in bundle.manifest.graphs.values()}
    return replace(bundle, parts={digest: bundle.parts[digest] for digest in kept})


class Decoders:
    """A decoder for each stream, by its number. For one thread at a time."""

    def __init__(self) -> None:
        self._models: dict[str, Model] = {}
        self._decoders: dict[int, Decoder] = {}

    def load(self, bundle: Bundle) -> None:
        """Learns a bundle's codecs."""
        self._models.setdefault(bundle.id, Model(bundle, engine=_NO_ENGINE))
        if len(self._models) > _MODELS_KEPT:
            del self._models[next(iter(self._models))]

    def decode(self, number: int, bundle_id: str, codec: str, payload: bytes) -> Array | None:
        """The tensor in a stream's next payload; None if the bundle must be loaded first."""
        if number not in self._decoders:
            if bundle_id not in self._models:
                return None
            self._decoders[number] = self._models[bundle_id].decoder(codec)
        return self._decoders[number].decode(payload)

    def forget(self, number: int) -> None:
        """Frees a stream's decoder."""
        self._decoders.pop(number, None)


def _serve(server: socket.socket, memory: mmap.mmap) -> None:
    """A byte on the socket says that the memory holds a call, or its result."""
    decoders = Decoders()
    with contextlib.suppress(ConnectionError):
        while server.recv(1):
            method, arguments = pickle.loads(memory)
            try:
                result = getattr(decoders, method)(*arguments)
            except Exception as error:  # the server raises it again
                result = error
            memory.seek(0)
            pickle.dump(result, memory, pickle.HIGHEST_PROTOCOL)
            server.send(b"\0")


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])), mmap.mmap(int(sys.argv[2]), 0))
