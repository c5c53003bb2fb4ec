"""The package's own messages."""
import sys


def warn(text: str) -> None:
    if sys.stderr:
        print(f"memtrace: warning: {text}", file=sys.stderr)
