"""The default selector: the highest expected streaming accuracy, within the deadline and the data budget.

A plan is a rung, sent with every n-th frame: as often as the link, the edge and the budget allow. A frame that gets its
own answer in time gains all that the rung has over the best exit. Any other gains a share of that, which falls with the
age of the newest answer. For a classifier that share is 0.
"""

import math
from typing import NamedTuple

from tandem.core.strategy import Strategy
from tandem.link.pacing import CALL_OVERHEAD_BYTES
from tandem.policy.exits import Exits
from tandem.policy.ladder import EQUAL_ACCURACY, Ladder
from tandem.policy.link_estimate import UPLINK_OVERHEAD_BYTES
from tandem.policy.offers import Offer, chance, frame_ms_of, offers_of
from tandem.policy.selector import Observation
from tandem.tracking.carrying import MAX_CARRIED_MS

CARRIED_SHARE = 0.9  # of its gain, that an answer keeps in another frame, before it fades
FADING_MS = 280.0  # in which that falls to 1/e
_LINK_SHARE = 0.8  # of the link's time, at most, so that a queue drains
_BACKLOG_FRAMES = 0.25  # behind more, it is better to send the next frame
_LATE_SPREADS = 2.0  # how far below the usual rate a late transfer is taken to be: many have met a stall
_LOYALTY = 1.05  # to the stream in use, since coming back to it costs a key frame too
_SLACK_MS = 5.0  # after a reply is due
# Prices, in accuracy.
_BYTE_PRICE = 1.5e-7  # for each byte a frame
_LINK_PRICE = 0.015  # of the link's whole time. It goes with the square of the share, as queues do.
_EDGE_PRICE = 0.0025  # of a worker's whole time, so that a slow edge isn't kept busy for answers too old to help
_WAIT_PRICE = 0.002


class _Plan(NamedTuple):
    gain: float  # over the best exit, less the prices
    every: float  # frames
    strategy: Strategy


class AutoSelector:
    """It keeps nothing between frames."""

    def __init__(self, ladder: Ladder) -> None:
        self._exits = Exits(ladder)
        self._locals = {each.name: each for each in ladder.exits}
        self._offers = offers_of(ladder)
        self._carried_share = CARRIED_SHARE * ladder.carries

    def choose(self, observation: Observation) -> Strategy:
        """The best plan's rung if this frame is one to send, and else the best exit."""
        alone = self._exits.best(observation)
        best = local = _Plan(0.0, 1, self._locals[alone.exit])
        frame_ms = frame_ms_of(observation)
        if observation.can_offload and observation.budget_bytes_per_s > 0:
            for offer in self._offers:
                if offer.accuracy - alone.accuracy <= max(best.gain, EQUAL_ACCURACY):
                    break
                best = self._plan(offer, observation, frame_ms, alone.accuracy, best.gain) or best
        every = self._whole_frames(best.every)
        is_due = every == 1 or observation.since_sent_ms >= (every - 0.5) * frame_ms
        if best is not local and is_due and not is_backed_up(observation):
            return best.strategy
        if self._carried_share and (wait_ms := wait_for_earlier(observation, frame_ms)):
            return Strategy(alone.exit, "local", alone.exit, wait_ms=wait_ms)
        return local.strategy

    def _plan(self, offer: Offer, seen: Observation, frame_ms: float, alone: float, to_beat: float) -> _Plan | None:
        """The offer's plan, if its gain is more than `to_beat`."""
        rung, accuracy = offer.rung, offer.accuracy
        edge_ms = offer.work_ms(seen) + seen.edge_queue_ms
        least = self._least_frames(offer, seen, frame_ms, edge_ms, accuracy - alone)
        every, size = _pace(offer, seen, frame_ms, least)
        transfer_ms = (size + UPLINK_OVERHEAD_BYTES) * 8e3 / seen.rate_bps
        ready_ms = max(seen.busy_ms(offer.sending_steps), seen.backlog_ms)
        spare_ms = seen.deadline_ms - seen.age_ms - ready_ms - seen.rtt_ms - edge_ms  # for the transfer
        in_time = chance(spare_ms, transfer_ms, seen.rate_spread)

        # Each answer serves `every` frames, of which the first is its own, or else the first that it is in time for.
        fade = math.exp(-frame_ms / FADING_MS)
        carried = self._carried_share * (1 - fade**every) / (1 - fade) / every
        slowness = math.exp((_LATE_SPREADS if spare_ms > 0 else 0.5) * seen.rate_spread)
        late_ms = max(slowness * transfer_ms - spare_ms + frame_ms / 2, frame_ms)
        late = math.exp(-late_ms / FADING_MS) if late_ms < MAX_CARRIED_MS else 0.0
        share = in_time * (carried + (1 - self._carried_share) / every) + (1 - in_time) * carried * late
        share *= _LOYALTY if rung.name == seen.stream else 1.0
        price = _BYTE_PRICE * (size + CALL_OVERHEAD_BYTES) / every + _LINK_PRICE * (transfer_ms / every / frame_ms) ** 2
        price += _EDGE_PRICE * edge_ms / every / frame_ms + self._toll(offer, seen, size) / every
        if (accuracy - alone) * share - price <= to_beat:
            return None

        standby = self._exits.best(seen, rung)
        lead = accuracy * standby.kept - alone
        gain = lead * share - price - (alone - standby.accuracy) * (1 - in_time) / every
        if gain <= to_beat or lead <= EQUAL_ACCURACY:
            return None
        wait_ms, renewal = 0.0, 1 - self._carried_share * fade**every  # what an answer adds to the one before it
        if lead * in_time * renewal > _WAIT_PRICE or not self._carried_share:
            wait_ms = seen.deadline_ms
        elif lead * late * renewal > _WAIT_PRICE:
            wait_ms = wait_for_earlier(seen, frame_ms)
        return _Plan(gain, every, Strategy(rung.name, rung.kind, standby.exit, rung.codec, rung.tail, wait_ms))

    # A fleet's selector differs in these three.
    def _least_frames(self, offer: Offer, seen: Observation, frame_ms: float, edge_ms: float, lead: float) -> float:
        """From one request to the next, whatever the link and the budget allow."""
        return max(1, math.ceil(max(edge_ms, seen.shares_ms.get(offer.rung.tail or "", 0.0)) / frame_ms))

    def _toll(self, offer: Offer, seen: Observation, size: float) -> float:
        """The accuracy that a request costs other vehicles."""
        return 0.0

    def _whole_frames(self, every: float) -> int:
        """How many frames after the last request this one may follow."""
        return int(every)


def _pace(offer: Offer, seen: Observation, frame_ms: float, every: float) -> tuple[float, float]:
    """Every how many frames the offer can be sent, at no less than `every`, and its payload's bytes then."""
    allowed = min(seen.budget_bytes_per_s, _LINK_SHARE * seen.rate_bps / 8) * frame_ms / 1e3  # bytes a frame
    while (needed := math.ceil(((size := offer.size(seen, every)) + CALL_OVERHEAD_BYTES) / allowed)) > every:
        every = needed
    return every, size


def is_backed_up(seen: Observation) -> bool:
    """Whether the link is so busy with earlier requests that this frame is better left out."""
    return seen.backlog_ms > _BACKLOG_FRAMES * frame_ms_of(seen)


def wait_for_earlier(seen: Observation, frame_ms: float) -> float:
    """The wait that should bring an earlier frame's answer; 0 if none is due by the deadline."""
    spare_ms = seen.deadline_ms - seen.age_ms - seen.due_ms
    if spare_ms <= 0:
        return 0.0
    # Others may follow it a frame apart. The wait stays short of the deadline, since the frame expects none of its own.
    slack_ms = _SLACK_MS + _LATE_SPREADS * seen.rate_spread * frame_ms
    return seen.deadline_ms - max(spare_ms % frame_ms - slack_ms, 1.0)
