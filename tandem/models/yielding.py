"""Lets training make way for an edge server on the same GPU.

Processes take turns on a GPU whatever their streams' priorities, so the edge shows a sign while it is under load. The
sign is a name in Linux's abstract socket namespace: all users see it, it carries no data, and it ends with its process.
"""

from __future__ import annotations

import socket
import threading
import time
from contextlib import suppress

_LOOK_S = 0.02
_REST_PER_STEP = 9  # so training keeps a tenth of its speed
_LONGEST_REST_S = 2.0
_PERIOD_S = 0.25
_LOADED_SHARE = 0.2  # of the GPU's time. An edge that needs less loses little by taking turns.

_training = threading.local()


def yield_to_edge() -> None:
    """For between two training steps: waits while an edge is under load on this GPU, but never for long."""
    import torch

    if torch.cuda.is_initialized() and _is_shown(gpu := gpu_id()):
        torch.cuda.synchronize()  # or the step's kernels would run on through the rest
        now_s = time.monotonic()
        until_s = now_s + min(_REST_PER_STEP * (now_s - getattr(_training, "resumed_s", now_s)), _LONGEST_REST_S)
        while (left_s := until_s - time.monotonic()) > 0 and _is_shown(gpu):
            time.sleep(min(left_s, _LOOK_S))
    _training.resumed_s = time.monotonic()


def gpu_id() -> str:
    """The current GPU's name in every process, whichever devices each of them sees."""
    import torch

    return str(torch.cuda.get_device_properties(torch.cuda.current_device()).uuid)


class LoadSign:
    """The edge's side. One thread may `add`."""

    def __init__(self, gpu: str) -> None:
        self._gpu = gpu
        self._work_ms = 0.0
        self._closed = threading.Event()
        threading.Thread(target=self._show, name="tandem-load-sign", daemon=True).start()

    def add(self, work_ms: float) -> None:
        """Counts work, by what it takes on the idle GPU."""
        self._work_ms += work_ms

    def close(self) -> None:
        """Takes the sign down for good."""
        self._closed.set()

    def _show(self) -> None:
        seen_ms, sign = 0.0, _socket()
        while not self._closed.wait(_PERIOD_S):
            before_ms, seen_ms = seen_ms, self._work_ms
            if seen_ms - before_ms >= _LOADED_SHARE * _PERIOD_S * 1e3:
                with suppress(OSError):  # it is up already, by this edge or another
                    sign.bind(_name(self._gpu))
            elif sign.getsockname():
                sign.close()
                sign = _socket()
        sign.close()


def _is_shown(gpu: str) -> bool:
    with _socket() as looker:
        return looker.connect_ex(_name(gpu)) == 0


def _socket() -> socket.socket:
    return socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)


def _name(gpu: str) -> str:
    return f"\0tandem-edge-under-load-{gpu}"
