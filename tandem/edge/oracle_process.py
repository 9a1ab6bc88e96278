"""The process that runs the pretrained model: `python -m tandem.edge.oracle_process SOCKET NAME`.

It sends an empty message once it is ready, or the reason why it never will be. Then it replies to each request.
"""

from __future__ import annotations

import contextlib
import os
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING

import numpy as np

from tandem.core.errors import PayloadError, TandemError, not_installed
from tandem.link.pretrained import decode_picture, encode_boxes
from tandem.link.wire import Reply, Status
from tandem.scoring.truth import ORACLE_MIN_SCORE

if TYPE_CHECKING:
    from tandem.models.oracle import Oracle

_NICENESS = 5
# An oracle's scores run high. So that one `min_score` suits both, its sure boxes start where a bundle's do.
_ORACLE_SCORES, _BUNDLE_SCORES = (0.3, ORACLE_MIN_SCORE, 1.0), (0.05, 0.5, 1.0)


def serve(open_oracle: Callable[[str], Oracle]) -> None:
    """Works until the server closes the socket, or dies."""
    os.nice(_NICENESS)
    with contextlib.suppress(EOFError, ConnectionError), Connection(int(sys.argv[1])) as server:
        try:
            oracle = open_oracle(sys.argv[2])
        except ModuleNotFoundError as error:
            server.send_bytes(str(not_installed(error)).encode())
            return
        except TandemError as error:
            server.send_bytes(str(error).encode())
            return
        oracle.detect(np.zeros((432, 768, 3), np.uint8))  # the first run is slow
        server.send_bytes(b"")
        while True:
            server.send_bytes(_reply(oracle, server.recv_bytes()).encode())


def _reply(oracle: Oracle, payload: bytes) -> Reply:
    start_s = time.monotonic()
    try:
        image = decode_picture(payload)
        found = oracle.detect(image)
    except (PayloadError, RuntimeError, ValueError) as error:  # one odd picture must not take the model from the rest
        return Reply.refusing(Status.MALFORMED, 0, str(error))
    found = replace(found, scores=np.interp(found.scores, _ORACLE_SCORES, _BUNDLE_SCORES))
    body = encode_boxes(found, (image.shape[1], image.shape[0]))
    return Reply(Status.ANSWERED, 0, 0.0, (time.monotonic() - start_s) * 1e3, body)


def _open(name: str) -> Oracle:
    from tandem.models.oracle import open_oracle

    return open_oracle(name)


if __name__ == "__main__":
    serve(_open)
