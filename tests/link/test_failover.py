import heapq
import itertools
import random

import pytest

from tandem.link import wire
from tandem.link.pacing import MAX_IN_FLIGHT, PacedLink
from tandem.link.transport import Completion
from tandem.link.wire import Reply, Request, Status

FPS = 15


class Edge:
    """A transport and its server. Connecting takes three round trips."""

    def __init__(self, road):
        self.road, self.mood, self.spares, self.calls, self.connected_s = road, "serves", [], 0, None

    def call(self, number, method, message, timeout_s):
        now_s, rtt_s = self.road.now_s, self.road.rtt_s
        self.calls += 1
        self.connected_s = self.connected_s or now_s + 3 * rtt_s
        end_s, response = max(now_s, self.connected_s) + rtt_s, self._respond(method, message)
        if self.mood == "silent" or end_s > now_s + timeout_s:
            end_s, response = now_s + timeout_s, None
        heapq.heappush(self.road.ends, (end_s, number, Completion(number, end_s, response, "failed")))

    def disconnect(self):
        self.connected_s = None

    def _respond(self, method, message):
        frame = Request.decode(message).frame if method == wire.FINISH else 0
        if self.mood == "closed":
            return None
        if message and self.mood == "lacks the tail":
            return Reply.refusing(Status.UNKNOWN_TAIL, frame, "no such tail").encode()
        if (message and self.mood == "overloaded") or (frame and self.mood == "too slow for one vehicle"):
            return Reply.skipping(frame, 0, 400, 400).encode()
        return Reply(Status.ANSWERED, frame, 0, 0, b"").encode() if method == wire.FINISH else b""


class Road:
    """A vehicle that sends every frame, with a second to live, on a virtual clock. It is its own meter."""

    left_bytes = 10**12

    def __init__(self, count=2, rtt_s=0.04):
        random.seed(0)
        self.now_s, self.rtt_s, self.ends, self.frames = 0.0, rtt_s, [], itertools.count(1)
        self.edges = [Edge(self) for _ in range(count)]
        self.edges[0].spares = self.edges[1:]
        self.link = PacedLink(self.edges[0], self, lambda: self.now_s)
        self.changes, self.unended = 0, set()

    def spend(self, count):
        self.left_bytes -= count

    def drive(self, seconds):
        """The share of the frames that were answered."""
        answered = 0
        for _ in range(round(seconds * FPS)):
            frame_s = self.now_s + 1 / FPS
            while self.ends and self.ends[0][0] <= frame_s:
                self.now_s, _, end = heapq.heappop(self.ends)
                if (exchange := self.link.complete(end)) and exchange.frame:
                    self.unended.remove(exchange.frame)
                    answered += getattr(exchange.result, "status", None) == Status.ANSWERED
                self._tick()
            self.now_s = frame_s
            self._tick()
            if self.link.obstacle(MAX_IN_FLIGHT) is None:
                self.unended.add(frame := next(self.frames))
                self.link.send(frame, b"the tail", b"", 1000, 0)
        return answered / round(seconds * FPS)

    def _tick(self):
        before = self.link.edge
        assert self.link.tick(100) > 0
        self.changes += self.link.edge != before


def test_a_spare_is_never_called_while_the_first_edge_serves():
    road = Road()
    assert road.drive(30) > 0.98 and road.edges[1].calls == 0


@pytest.mark.parametrize("mood", ["closed", "silent", "lacks the tail", "overloaded"])
def test_the_vehicle_fails_over_in_two_seconds_stays_there_cheaply_and_comes_back(mood):
    road = Road()
    road.drive(5)
    road.edges[0].mood = mood
    road.drive(2.3)
    assert (road.link.edge, road.link.fault()) == (1, "")
    calls = road.edges[0].calls
    assert road.drive(600) > 0.999 and road.edges[0].calls - calls < 35
    road.edges[0].mood = "serves"
    assert road.drive(190) > 0.999
    assert (road.link.edge, road.changes, road.edges[1].connected_s) == (0, 2, None)
    assert len(road.unended) <= 1


def test_the_best_edge_that_works_is_found_among_several():
    road = Road(4)
    road.edges[0].mood, road.edges[1].mood = "silent", "lacks the tail"
    road.drive(2)
    assert road.drive(60) > 0.99 and road.link.edge == 2


def test_an_edge_that_comes_and_goes_is_left_alone_for_longer_and_longer():
    road = Road()
    for mood in ["serves", "closed"] * 60:
        road.edges[0].mood = mood
        road.drive(5)
    assert road.changes <= 11


def test_a_vehicle_that_overloads_any_edge_by_itself_changes_seldom():
    road = Road()
    for edge in road.edges:
        edge.mood = "too slow for one vehicle"
    road.drive(300)
    road.changes = 0
    road.drive(300)
    assert road.changes <= 6


def test_a_short_overload_is_sat_out():
    road = Road()
    road.drive(5)
    road.edges[0].mood = "overloaded"
    road.drive(0.5)
    road.edges[0].mood = "serves"
    road.drive(10)
    assert road.edges[1].calls == 0


def test_after_an_outage_of_the_link_any_edge_that_works_is_used_at_once():
    road = Road()
    for edge in road.edges:
        edge.mood = "silent"
    road.drive(80)
    assert road.link.fault().startswith("edge unreachable")
    road.edges[1].mood = "serves"
    road.drive(2)
    assert road.drive(5) > 0.98


def test_when_all_edges_refuse_the_vehicle_says_so_and_seldom_asks_the_others():
    road = Road()
    for edge in road.edges:
        edge.mood = "lacks the tail"
    road.drive(600)
    assert road.link.fault() == "edge refuses: no such tail" and road.edges[1].calls < 30


def test_a_round_trip_of_300_ms_connects_and_carries_every_frame():
    road = Road(1, rtt_s=0.3)
    road.drive(3)
    assert road.drive(10) > 0.99
