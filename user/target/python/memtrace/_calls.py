"""--events traceback: each call of a Python function, announced when it returns."""
from __future__ import annotations

import atexit
import os
import sys
import threading
from time import monotonic_ns
from types import FrameType
from typing import Any, Callable

from . import _native

_OWN_FOLDER = os.path.dirname(__file__) + os.sep


def _follow_thread() -> Callable[[FrameType, str, Any], None]:
    start_times: list[int] = []

    def hear(frame: FrameType, event: str, _: Any) -> None:
        if event == "call":
            start_times.append(monotonic_ns())
        elif event == "return" and start_times:
            duration = monotonic_ns() - start_times.pop()
            code = frame.f_code
            if not code.co_filename.startswith(_OWN_FOLDER):
                text = f"{getattr(code, 'co_qualname', code.co_name)}\n{code.co_filename}"
                _native.announce(_native.ANNOUNCE_CALL, text, code.co_firstlineno, duration,
                                 stack=False)

    sys.setprofile(hear)
    return hear


def _finish(hear: object) -> None:
    if sys.getprofile() is hear:
        sys.setprofile(None)
    else:
        _native.announce(_native.ANNOUNCE_GAP, "The trace of Python calls ended early, at an error "
                         "or as the program set a profiler of its own", stack=False)


def follow() -> None:
    """From now on, in this thread and in those that start later."""
    threading.setprofile(lambda *first_event: _follow_thread()(*first_event))
    hear = _follow_thread()
    if threading.current_thread() is threading.main_thread():
        atexit.register(_finish, hear)
