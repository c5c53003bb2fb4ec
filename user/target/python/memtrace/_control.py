"""config(), start() and stop()."""
from __future__ import annotations

import os
from typing import Iterable, Union

from . import _activation, _log, _native

_Word = Union[str, int, float, "os.PathLike[str]"]
Setting = Union[bool, _Word, Iterable[_Word], None]

_REPEATED = {"probe", "symbol_path"}

_settings: dict[str, list[str]] = {}
_has_own_collector = False


def _flags_of(keyword: str, value: Setting) -> list[str]:
    flag = "--" + keyword.replace("_", "-")
    if value is None or isinstance(value, bool):
        return [flag] if value else []
    values = [value] if isinstance(value, str) or not isinstance(value, Iterable) else value
    words = [os.fspath(each) if isinstance(each, os.PathLike) else str(each) for each in values]
    return [f"{flag}={word}" for word in (words if keyword in _REPEATED else [",".join(words)])]


def config(**settings: Setting) -> None:
    """Sets flags of memtrace-profile(1), as keywords, for the collector that start() starts."""
    running = _activation.config
    # A worker that is spawned runs its parent's script again, with this call in it.
    if running and (_has_own_collector or not running.self_started):
        _log.warn("config() has no effect, as the collector is already running; "
                  + ("call it before start()" if running.self_started
                     else "give the flags on memtrace's command line"))
    _settings.update({keyword: _flags_of(keyword, value) for keyword, value in settings.items()})


def start() -> bool:
    """Begins or resumes recording, with a collector of its own unless one has launched the program.

    If none can be had, it warns and returns False. Flags that memtrace refuses raise ValueError.
    """
    global _has_own_collector
    if not _activation.config:
        from . import _collector  # whose own imports are slow
        _has_own_collector = _collector.start(sum(_settings.values(), []))
        if _has_own_collector:
            _activation.activate()
    _native.announce(_native.ANNOUNCE_RESUME, stack=False)
    return _activation.config is not None


def stop() -> None:
    """Pauses recording. The releases of recorded blocks are still recorded."""
    _native.announce(_native.ANNOUNCE_PAUSE, stack=False)
