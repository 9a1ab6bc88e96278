"""A user's own selector, named as `module:Class`."""

import ctypes
import importlib
import queue
import sys
import threading
import weakref
from collections.abc import Callable

from tandem.core.errors import InputError, TandemError
from tandem.core.strategy import Strategy
from tandem.policy.ladder import Ladder
from tandem.policy.offers import frame_ms_of
from tandem.policy.selector import Observation, Selector

_DEADLINE_SHARE, _FRAME_SHARE = 0.1, 0.25  # a choice may take the shorter of these
_LEAST_LIMIT_MS = 2.0
_QUICK_SWITCH_S = 1e-4
_REST_S = 1.0  # after a slow choice, so that few frames wait for one. One that outlasts this is stopped.


def own_class(name: str) -> Callable[[Ladder], Selector]:
    """Imports it, and so runs its module: the name must come from the user. InputError if that fails."""
    module_name, _, class_name = name.partition(":")
    try:
        module = importlib.import_module(module_name)
    except (Exception, SystemExit) as error:
        is_missing = isinstance(error, ModuleNotFoundError) and f"{module_name}.".startswith(f"{error.name}.")
        remedy = "Install it, or add its folder to PYTHONPATH." if is_missing else "Mend that module."
        raise InputError(f"Can't import the selector {name}: {describe(error)}. {remedy}") from error
    found: Callable[[Ladder], Selector] | None = getattr(module, class_name, None)
    if found is None or not callable(found) or not hasattr(found, "choose"):
        raise InputError(
            f"Can't import the selector {name}: {module_name} has no class {class_name!r} with a method `choose`. "
            "Name it as module:Class."
        )
    return found


def describe(error: BaseException) -> str:
    """One short line."""
    text = str(error) if isinstance(error, TandemError) else f"{type(error).__name__}: {error}"
    return " ".join(text.split())[:200].rstrip(":.")


class Timed:
    """Runs a selector on a thread of its own, and raises TimeoutError rather than wait long for it."""

    def __init__(self, selector: Selector) -> None:
        self._questions: queue.SimpleQueue[Observation | None] = queue.SimpleQueue()
        self._answers: queue.SimpleQueue[Strategy | BaseException] = queue.SimpleQueue()
        self._thread = threading.Thread(
            target=_serve, args=(selector, self._questions, self._answers), name="tandem-selector", daemon=True
        )
        self._thread.start()
        self._trouble = ""  # why it isn't asked
        weakref.finalize(self, self._questions.put, None)

    def choose(self, observation: Observation) -> Strategy:
        """The selector's choice, or its exception."""
        if trouble := self._trouble:
            raise TimeoutError(trouble)
        limit_ms = min(_DEADLINE_SHARE * observation.deadline_ms, _FRAME_SHARE * frame_ms_of(observation))
        self._questions.put(observation)
        try:
            answer = self._answers.get(timeout=(limit_ms := max(limit_ms, _LEAST_LIMIT_MS)) / 1e3)
        except queue.Empty:
            self._trouble = trouble = f"it took over {limit_ms:.0f} ms"
            # While it runs on in Python, a frame would wait 5 ms for the interpreter after each call to a library.
            usual_s = sys.getswitchinterval()
            sys.setswitchinterval(_QUICK_SWITCH_S)
            timer = threading.Timer(_REST_S, self._end_rest, [usual_s])
            timer.daemon = True
            timer.start()
            raise TimeoutError(trouble) from None
        if isinstance(answer, BaseException):
            raise answer
        return answer

    def _end_rest(self, usual_switch_s: float) -> None:
        try:
            self._answers.get_nowait()
            self._trouble = ""
        except queue.Empty:
            self._trouble = f"it took over {_REST_S:g} s, and was stopped"
            if self._thread.is_alive():
                ident = ctypes.c_ulong(self._thread.ident or 0)
                ctypes.pythonapi.PyThreadState_SetAsyncExc(ident, ctypes.py_object(SystemExit))
            self._questions.put(None)
        if usual_switch_s > 2 * _QUICK_SWITCH_S:  # or else another selector's rest began first, and restores it
            sys.setswitchinterval(usual_switch_s)


def _serve(
    selector: Selector,
    questions: queue.SimpleQueue[Observation | None],
    answers: queue.SimpleQueue[Strategy | BaseException],
) -> None:
    while (observation := questions.get()) is not None:
        try:
            answers.put(selector.choose(observation))
        except (Exception, SystemExit) as error:
            answers.put(error)
