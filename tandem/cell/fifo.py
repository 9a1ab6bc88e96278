"""First-in, first-out queues whose tasks expire, computed for all tasks at once."""

import numpy as np

from tandem.core.frame import Array

ROUNDING_MS = 1e-5  # a time that is this near to its limit meets it


def fifo(arrival_ms: Array, work_ms: Array, expiry_ms: Array, free_ms: Array) -> tuple[Array, Array]:
    """When each task is done (inf if it expires first), and when each server is free again.

    Tasks are [place in line, queue], and one that arrives at inf is left out. A task is worked on until it is done or
    has expired, and never leaves before the one ahead of it.
    """
    comes = arrival_ms < np.inf
    work_ms = work_ms * comes
    total_ms = work_ms.cumsum(0)
    # A task leaves at min(max(the one ahead left, it came) + its work, its expiry). Less the total work so far, that is
    # the time of the one ahead, clamped. Clamps compose, so all of them take a logarithmic number of passes.
    low = np.where(comes, arrival_ms + work_ms - total_ms, -np.inf)
    low[0] = np.maximum(low[0], free_ms)
    left_ms = np.maximum.accumulate(low) + total_ms
    if not (comes & (left_ms > expiry_ms)).any():
        return np.where(comes, left_ms, np.inf), left_ms[-1]
    latest_ms = np.maximum(np.maximum.accumulate(np.where(comes, expiry_ms, -np.inf)), free_ms)
    high = latest_ms - total_ms
    low = np.minimum(low, high)
    high[0], reach = low[0], 1
    while reach < len(low):
        later_low, later_high = low[reach:], high[reach:]
        new_low = np.minimum(np.maximum(low[:-reach], later_low), later_high)
        high[reach:] = np.minimum(np.maximum(high[:-reach], later_low), later_high)
        low[reach:], reach = new_low, 2 * reach
    left_ms = low + total_ms
    done_ms = np.maximum(np.concatenate([free_ms[None], left_ms[:-1]]), arrival_ms) + work_ms
    return np.where(done_ms <= expiry_ms + ROUNDING_MS, done_ms, np.inf), left_ms[-1]
