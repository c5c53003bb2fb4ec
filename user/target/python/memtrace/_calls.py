"""--events traceback: each call of a Python function, announced when it returns."""
from __future__ import annotations

import atexit
import os
import sys
import threading
from functools import partial
from time import monotonic_ns
from types import CodeType, FrameType
from typing import Any

from . import _native

_OWN_FOLDER = os.path.dirname(__file__) + os.sep
# Python reserves none of its ids for a tracer, and programs try the free ones from the lowest.
_TOOL_ID = 4


class _Thread(threading.local):
    def __init__(self) -> None:
        self.start_times: list[int] = []


_thread = _Thread()


def _enter(*_: object) -> None:
    _thread.start_times.append(monotonic_ns())


def _leave(code: CodeType, *_: object) -> None:
    if not _thread.start_times:
        return
    duration = monotonic_ns() - _thread.start_times.pop()
    if not code.co_filename.startswith(_OWN_FOLDER):
        text = f"{getattr(code, 'co_qualname', code.co_name)}\n{code.co_filename}"
        _native.announce(_native.ANNOUNCE_CALL, text, code.co_firstlineno, duration, stack=False)


def _profile(frame: FrameType, event: str, _: Any) -> None:
    if event == "call":
        _enter()
    elif event == "return":
        _leave(frame.f_code)


def _finish_profiling() -> None:
    if sys.getprofile() is _profile:
        sys.setprofile(None)
    else:
        _native.announce(_native.ANNOUNCE_GAP, "The trace of Python calls ended early, at an error "
                         "or as the program set a profiler of its own", stack=False)


def _monitor(monitoring: Any) -> None:
    user = monitoring.get_tool(_TOOL_ID)
    if user:
        if user != "memtrace":
            _native.announce(_native.ANNOUNCE_GAP, "Python calls are not traced, as another tool "
                             f"has id {_TOOL_ID} of sys.monitoring", stack=False)
        return
    events = monitoring.events
    callbacks = {events.PY_START: _enter, events.PY_RESUME: _enter, events.PY_THROW: _enter,
                 events.PY_RETURN: _leave, events.PY_YIELD: _leave, events.PY_UNWIND: _leave}
    monitoring.use_tool_id(_TOOL_ID, "memtrace")
    for event, callback in callbacks.items():
        monitoring.register_callback(_TOOL_ID, event, callback)
    monitoring.set_events(_TOOL_ID, sum(callbacks))
    atexit.register(monitoring.set_events, _TOOL_ID, events.NO_EVENTS)


def follow() -> None:
    """From now on, in this thread and in those that start later."""
    if sys.version_info >= (3, 12):
        _monitor(sys.monitoring)
    else:
        # The program's profiler would get the return of a built-in whose call it has not seen.
        setattr(sys, "setprofile", partial(sys.setprofile))
        threading.setprofile(_profile)
        sys.setprofile(_profile)
        if threading.current_thread() is threading.main_thread():
            atexit.register(_finish_profiling)
