"""config(), start() and stop()."""
from __future__ import annotations

import os
from typing import IO, Iterable, Union

from . import _activation, _findings, _log, _native, _window

_Word = Union[str, int, float, "os.PathLike[str]"]
Setting = Union[bool, _Word, Iterable[_Word], None]

_REPEATED = {"probe", "symbol_path"}

_settings: dict[str, list[str]] = {}
_has_own_collector = False
_started: _window.Window | None = None  # from start() to stop()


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


def _start_collector(command: str, *flags: str, messages: IO[bytes] | None = None) -> None:
    global _has_own_collector
    from . import _collector  # whose own imports are slow
    _collector.start(command, [*sum(_settings.values(), []), *flags], messages)
    _has_own_collector = True
    _activation.activate()


def require_collector() -> None:
    """For windows alone: unless there is one, starts a paused one, and raises if that fails.

    It leaves no session, unless config() has named a folder for it.
    """
    if _activation.config:
        return
    import tempfile
    with tempfile.TemporaryFile() as messages:
        try:
            if _settings.get("output") or _settings.get("output_dir"):
                _start_collector("profile", "--start-paused")
            else:
                _start_collector("collect-temporary", "--start-paused", messages=messages)
        except (OSError, ValueError) as error:
            messages.seek(0)
            cause = messages.read().decode(errors="replace").partition("memtrace: error: ")[2]
            raise _window.NotRecorded(cause.strip() or str(error)) from None


def start() -> bool:
    """Begins or resumes recording, with a collector of its own unless one has launched the program.

    If none can be had, it warns and returns False. Flags that memtrace refuses raise ValueError.
    """
    global _started
    if not _activation.config:
        try:
            _start_collector("profile")
        except OSError as error:
            _log.warn(f"start() records nothing: {error}")
    if _activation.config and not (_started and _started.is_of_this_process()):
        _started = _window.Window()
    _native.announce(_native.ANNOUNCE_RESUME, stack=False)
    return _activation.config is not None


def stop(*, holders: bool = False) -> list[_findings.Row]:
    """Pauses recording, and returns the findings since start(), the most important first.

    The releases of recorded blocks are still recorded. `holders` takes a heap snapshot.
    """
    global _started
    _native.announce(_native.ANNOUNCE_PAUSE, stack=False)
    window, _started = _started, None
    if not window or not window.is_of_this_process():
        return []
    if holders:
        window.take_snapshot()
    return _findings.select(window.report())
