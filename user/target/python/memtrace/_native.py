"""The way to the collector: the probed functions of include/abi/announcement.h."""
from __future__ import annotations

import ctypes
from typing import Callable

from . import _launch

# enum announcement
ANNOUNCE_MARK = 1
ANNOUNCE_STEP = 2
ANNOUNCE_PUSH = 3
ANNOUNCE_POP = 4
ANNOUNCE_START = 5
ANNOUNCE_END = 6
ANNOUNCE_OWNER = 13
ANNOUNCE_RESUME = 14
ANNOUNCE_PAUSE = 15
ANNOUNCE_SNAPSHOT = 16
ANNOUNCE_CALL = 17
ANNOUNCE_OPERATOR = 18
ANNOUNCE_OPERATOR_END = 19
ANNOUNCE_ACCESS = 20
ANNOUNCE_OWNER_SCOPE = 21
ANNOUNCE_WATCH = 22
ANNOUNCE_GAP = 23
ANNOUNCE_TENSOR_SCOPE = 30
ANNOUNCE_TENSOR = 31

_BY_MEMTRACE = 0
_INSTALLED_LIBRARY = "libmemtrace.so.1"
# These keep the interpreter's lock, if any, so that an announcement causes no thread switch.
_HOOK = ctypes.PYFUNCTYPE(None, ctypes.c_int, ctypes.c_int, ctypes.c_char_p,
                          ctypes.c_uint64, ctypes.c_uint64, ctypes.c_uint64)

_hooks: list[Callable[..., None]] = []  # without a stack, and with one


def connect() -> None:
    """Loads the collector's library, or else the installed one, for a later `collect -p`."""
    given = _launch.find(_launch.LIBRARY)
    try:
        library = ctypes.PyDLL(given or _INSTALLED_LIBRARY)
    except OSError:
        if given:
            raise
        return
    _hooks[:] = [_HOOK((name, library))
                 for name in ("memtrace_announce_stackless", "memtrace_announce")]


def announce(what: int, text: str | bytes | None = None, id: int = 0, size: int = 0,
             detail: int = 0, *, stack: bool = True) -> None:
    """Does nothing when nobody traces."""
    if _hooks:
        if isinstance(text, str):
            text = text.encode(errors="backslashreplace")
        _hooks[stack](what, _BY_MEMTRACE, text, id, size, detail)
