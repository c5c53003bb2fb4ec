"""The package's own messages."""
import sys

from . import _native

_given: set[str] = set()


def warn(text: str) -> None:
    if sys.stderr:
        print(f"memtrace: warning: {text}", file=sys.stderr)


def warn_once(text: str, error: Exception) -> None:
    """Through the collector, which also notes that the session is incomplete."""
    if text not in _given:
        _given.add(text)
        _native.announce(_native.ANNOUNCE_GAP, f"{text}: {error!r}", stack=False)
