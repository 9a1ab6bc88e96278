"""Built engines, and the folder that keeps them."""

from __future__ import annotations

import hashlib
import io
import os
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from tandem.core.files import cache_folder, replace_durably
from tandem.core.frame import Array

FORMAT = 1  # of a file, and of how a graph is rewritten and built
MAX_FOLDER_BYTES = 1 << 30
_DIGEST_BYTES = 32


@dataclass(frozen=True)
class Plan:
    """A serialised engine, and the example that it is checked on each time that it is loaded."""

    engine: bytes
    names: tuple[str, ...]  # of the inputs, and then of the output
    inputs: tuple[Array, ...]
    expected: Array  # by ONNX Runtime

    def encode(self) -> bytes:
        """The plan's bytes, after their digest: TensorRT may crash on a damaged engine."""
        file = io.BytesIO()
        np.savez(file, np.frombuffer(self.engine, np.uint8), np.array(self.names), *self.inputs, self.expected)
        return hashlib.sha256(file.getbuffer()).digest() + file.getvalue()

    @classmethod
    def decode(cls, content: bytes) -> Plan:
        """The plan in those bytes; ValueError if they are damaged."""
        body = content[_DIGEST_BYTES:]
        if hashlib.sha256(body).digest() != content[:_DIGEST_BYTES]:
            raise ValueError("the file is damaged")
        engine, names, *inputs, expected = np.load(io.BytesIO(body)).values()
        return cls(engine.tobytes(), tuple(names.tolist()), tuple(inputs), expected)


class PlanCache:
    """The plans for one GPU and TensorRT release, and why a graph has none. Several processes may share it."""

    def __init__(self, device: str) -> None:
        self.folder = cache_folder() / "tensorrt"
        self._device = device

    def key(self, graph: bytes) -> str:
        """The name of a graph's plan. Other weights, another GPU or another release give another."""
        return hashlib.sha256(f"{FORMAT} {self._device}\0".encode() + graph).hexdigest()

    def plan(self, key: str) -> Plan:
        """A stored plan; OSError or ValueError if it is missing or damaged."""
        path = self.folder / f"{key}.plan"
        plan = Plan.decode(path.read_bytes())
        with suppress(OSError):
            os.utime(path)
        return plan

    def keep(self, key: str, plan: Plan) -> None:
        """Stores a plan, whole or not at all, and deletes the longest unused files beyond the limit."""
        replace_durably(self.folder / f"{key}.plan", plan.encode())
        (self.folder / f"{key}.fault").unlink(missing_ok=True)
        with suppress(FileNotFoundError):  # another process is doing the same
            total = 0
            for path in sorted(self.folder.iterdir(), key=lambda each: -each.stat().st_mtime_ns):
                total += path.stat().st_size
                if total > MAX_FOLDER_BYTES and path.stem != key:
                    path.unlink()

    def fault(self, key: str) -> str:
        """Why the last build of a graph failed; empty if it didn't."""
        with suppress(OSError):
            return (self.folder / f"{key}.fault").read_text("utf-8", "replace")
        return ""

    def note_fault(self, key: str, fault: str) -> None:
        """Leaves the reason for a later process to report."""
        with suppress(OSError):
            replace_durably(self.folder / f"{key}.fault", fault.encode())
