"""Judges a journal: deadlines, the return to the edge, and which models ran."""

import bisect
import itertools
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from benchmarks.faults.journal import Event, Journal

DEADLINE_S, RECOVERY_S, RESTART_S = 0.1, 2.0, 10.0
_LAST_ANSWER_S = 0.3  # after the camera's end, to a frame that was under way
_FRAME_PERIOD_S = 0.1
_SILENCE_S = 1.0  # of a live camera
_BLINDING = ("vehicle", "split_inference", "camera_driver")


@dataclass
class Findings:
    """Of one scenario. A frame is `stalled` if it is late by no more than the machine held it up."""

    frames: int = 0
    stalled_frames: int = 0
    recoveries_s: list[float] = field(default_factory=list)
    restarts_s: list[float] = field(default_factory=list)  # from an end of the inference node to its first answer
    kills: Counter[tuple[str, str]] = field(default_factory=Counter)  # by process and phase
    faults: list[tuple[str, str]] = field(default_factory=list)  # the check, and what it found


class Stalls:
    """The times at which a canary was held up, and the inference node's waits for a core."""

    def __init__(self, journal: Journal) -> None:
        self._waits = journal["wait"]
        self._spans: list[list[float]] = []
        for start_s, end_s in sorted((each.from_s, each.at_s) for each in journal["stall"]):
            if self._spans and start_s <= self._spans[-1][1]:
                self._spans[-1][1] = max(self._spans[-1][1], end_s)
            else:
                self._spans.append([start_s, end_s])

    def within_s(self, start_s: float, end_s: float) -> float:
        """How much of that stretch the canaries' stalls take."""
        first = bisect.bisect(self._spans, start_s, key=lambda span: span[1])
        last = bisect.bisect(self._spans, end_s, key=lambda span: span[0])
        return sum(min(end_s, until_s) - max(start_s, from_s) for from_s, until_s in self._spans[first:last])

    def of_node_s(self, start_s: float, end_s: float) -> float:
        """That, or the node's own waits if they are longer. Each is noted when a frame or an answer has been heard."""
        first, last = (bisect.bisect(self._waits, each, key=lambda it: it.at_s) for each in (start_s, end_s))
        return max(self.within_s(start_s, end_s), sum(each.longest_s for each in self._waits[first : last + 1]))


def edge_answer_after(journal: Journal, time_s: float) -> Event | None:
    """The first report of the edge's answer to a frame that came after that time."""
    frame = journal.first("frame", time_s)
    return frame and journal.first("report", time_s, lambda it: it.by == "edge" and it.stamp >= frame.stamp)


def judge(journal: Journal) -> dict[str, Findings]:
    """What each scenario found."""
    scenarios, stalls = journal["scenario"], Stalls(journal)
    results = {each.name: Findings() for each in scenarios}

    def during(time_s: float) -> Findings:
        return results[scenarios[max(0, bisect.bisect(scenarios, time_s, key=lambda it: it.at_s) - 1)].name]

    def fault(time_s: float, check: str, text: str) -> None:
        during(time_s).faults.append((check, f"at {time_s:.2f} s, {text}"))

    for sent_s, check, text in _frames(journal, stalls):
        during(sent_s).frames += check != "silent"
        during(sent_s).stalled_frames += check == "stalled"
        if text:
            fault(sent_s, check, text)
    for each, taken_s in _recoveries(journal):
        during(each.at_s).recoveries_s.append(taken_s)
    for each in journal["kill"]:
        during(each.at_s).kills[each.process, each.phase] += 1
    for each, taken_s in _restarts(journal):
        if each.process == "split_inference":
            during(each.at_s).restarts_s.append(taken_s)
    for each in (*_slow_returns(journal), *_forbidden_models(journal), *journal["fault"]):
        fault(each.at_s, each.check, each.text)
    return results


def _recoveries(journal: Journal) -> Iterator[tuple[Event, float]]:
    """Each with its seconds. One that never ended is a fault already."""
    for each in journal["recovery"]:
        if answer := edge_answer_after(journal, each.at_s):
            yield each, answer.at_s - each.at_s


def _restarts(journal: Journal) -> Iterator[tuple[Event, float]]:
    """Each last end that stopped the answers, with the seconds until they came again."""
    ends = [each for each in journal["ended"] if each.process in _BLINDING]
    for each, following in itertools.zip_longest(ends, ends[1:]):
        answer = journal.first("answer", each.at_s + _LAST_ANSWER_S)
        if answer and not (following and following.at_s < answer.at_s):
            yield each, answer.at_s - each.at_s


def _slow_returns(journal: Journal) -> Iterator[Event]:
    for each, taken_s in _recoveries(journal):
        if taken_s > RECOVERY_S:
            yield Event(at_s=each.at_s, check="slow", text=f"the edge answered {taken_s:.2f} s after {each.cause}")
    for each, taken_s in _restarts(journal):
        if taken_s > RESTART_S:
            yield Event(at_s=each.at_s, check="slow", text=f"answers came {taken_s:.1f} s after {each.process} ended")


def _forbidden_models(journal: Journal) -> Iterator[Event]:
    allowed_s = {"": -math.inf} | {each.bundle: each.at_s for each in reversed(journal["allowed"])}
    for bundle, run in itertools.groupby(journal["health"], lambda it: it.bundle):
        if (time_s := next(run).at_s) < allowed_s.get(bundle, math.inf):
            yield Event(at_s=time_s, check="model", text=f"{bundle} ran, which the fleet hadn't signed as it was")


def _lives(journal: Journal) -> Iterator[tuple[float, float]]:
    """Each stretch from a first answer to the next end of the inference node or the camera."""
    ends_s = [each.at_s for each in journal["ended"] if each.process in _BLINDING]
    ends_s.append(max([*ends_s, journal["scenario"][-1].at_s, *(each.at_s for each in journal["frame"][-1:])]))
    for before_s, end_s in itertools.pairwise([0.0, *ends_s]):
        if (seeing := journal.first("seeing", before_s)) and seeing.at_s < end_s:
            yield seeing.at_s, end_s


def _frames(journal: Journal, stalls: Stalls) -> Iterator[tuple[float, str, str]]:
    """Each frame's time, the check that it fails if any, and how. The node's own word can only make it later."""
    answered_s = {each.stamp: each.at_s for each in journal["answer"]}
    ages_s = {each.stamp: each.age_ms / 1e3 for each in journal["report"]}
    for start_s, end_s in _lives(journal):
        frames = [each for each in journal["frame"] if start_s < each.at_s < end_s]
        for before_s, after_s in itertools.pairwise([start_s, *(each.at_s for each in frames), end_s]):
            if after_s - before_s - stalls.within_s(before_s, after_s) > _SILENCE_S:
                yield before_s, "silent", f"the camera was silent for {after_s - before_s:.1f} s"
        next_answer_s, verdicts = end_s, []
        for frame in reversed(frames):
            is_answered = frame.stamp in answered_s
            next_answer_s = answered_s.get(frame.stamp, next_answer_s)
            sent_s = min(frame.at_s, next_answer_s - ages_s.get(frame.stamp, 0))
            stalled_s, late_s = stalls.of_node_s(sent_s, next_answer_s), next_answer_s - sent_s - DEADLINE_S
            if not is_answered and next_answer_s == end_s and late_s <= stalled_s:  # it was in flight at the end
                continue
            if not is_answered:  # a newer frame may take its place only if the node was held up until that came
                stalled_s = stalls.of_node_s(sent_s - _FRAME_PERIOD_S, next_answer_s)
                is_excused = stalled_s >= max(_FRAME_PERIOD_S, late_s)
                verdict = "unanswered", f"a frame got no answer, with {stalled_s * 1e3:.0f} ms of stalls"
            else:
                is_excused = stalled_s >= late_s
                verdict = "late", f"a frame was {late_s * 1e3:.0f} ms late, with {stalled_s * 1e3:.0f} ms of stalls"
            is_in_time = is_answered and late_s <= 0
            verdicts.append((sent_s, *(("", "") if is_in_time else ("stalled", "") if is_excused else verdict)))
        yield from reversed(verdicts)
