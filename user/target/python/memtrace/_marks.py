"""Steps, marks, ranges and snapshots."""
from __future__ import annotations

from contextlib import contextmanager
from typing import Iterator

from . import _compiler, _native

_STEP_RANGE = "step start"

# Once it does, no optimizer's step may be taken for a step.
script_marks_steps = False
_optimizer_marked_steps = False


def step() -> None:
    """Ends one step of the program's main loop, and begins the next."""
    global script_marks_steps
    if not _compiler.allows_announcing():
        return
    # The first call mostly follows an optimizer's step, which has ended the same step.
    is_ended = _optimizer_marked_steps and not script_marks_steps
    script_marks_steps = True
    if not is_ended:
        _native.announce(_native.ANNOUNCE_STEP)


def optimizer_step() -> None:
    global _optimizer_marked_steps
    if not script_marks_steps:
        _optimizer_marked_steps = True
        _native.announce(_native.ANNOUNCE_STEP)


def mark(text: str) -> None:
    """Marks this moment."""
    if _compiler.allows_announcing():
        _native.announce(_native.ANNOUNCE_MARK, str(text))


@contextmanager
def range(text: str) -> Iterator[None]:
    """Marks the time that a `with` block, or each call of a decorated function, takes."""
    global script_marks_steps
    script_marks_steps |= text == _STEP_RANGE
    # Paired by an id, since the ranges of coroutines do not nest within their thread.
    token = object()
    _native.announce(_native.ANNOUNCE_START, str(text), id(token))
    try:
        yield
    finally:
        _native.announce(_native.ANNOUNCE_END, None, id(token), stack=False)


def take_snapshot(name: str = "") -> None:
    """Has the report list what each of this process's ledgers holds now."""
    if _compiler.allows_announcing():
        _native.announce(_native.ANNOUNCE_SNAPSHOT, str(name))
