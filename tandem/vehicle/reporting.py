"""When a vehicle reports to its edge, and what it has measured of the link for that."""

from __future__ import annotations

from tandem.link.pacing import PacedLink
from tandem.policy.link_estimate import UPLINK_OVERHEAD_BYTES
from tandem.policy.observer import Observer
from tandem.policy.recent import Recent, quantile
from tandem.vehicle.answerer import Answerer

_EVERY_S = 5.0
_RATES, _LEAST_RATES, _RATE_STANDS_S = 64, 8, 600.0
_UNQUEUED = 0.8  # the quantile of the rates that is taken to have met no other vehicle's request
_LEAST_TRANSFER_MS = 0.1


class Reporter:
    """A report rides on a probe, so whatever stops probes stops it. For one thread at a time."""

    def __init__(self, link: PacedLink, observer: Observer) -> None:
        self._link = link
        self._observer = observer
        self._rates_mbps = Recent[float](_RATES, _RATE_STANDS_S)
        self._due_s = 0.0

    def observe(self, size: int, network_ms: float, now_s: float) -> None:
        """Takes a request's bytes, and its round trip less the server's time."""
        transfer_ms = max(network_ms - self._observer.link.rtt_ms, _LEAST_TRANSFER_MS)
        self._rates_mbps.add((size + UPLINK_OVERHEAD_BYTES) * 8e-3 / transfer_ms, now_s)

    def review(self, answerer: Answerer, now_s: float) -> None:
        """Called for each frame, so a vehicle whose camera is off reports nothing."""
        if now_s >= self._due_s and len(rates_mbps := self._rates_mbps.values(now_s)) >= _LEAST_RATES:
            self._due_s = now_s + _EVERY_S
            if report := answerer.report(self._observer, quantile(rates_mbps, _UNQUEUED, 0.0), now_s):
                self._link.tell(report.encode())
