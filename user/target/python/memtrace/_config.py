"""The collector's flags, as far as they concern the package. The collector has checked them."""
from __future__ import annotations

import os
from typing import NamedTuple

from . import _launch


class Config(NamedTuple):
    level: frozenset[str] = frozenset()  # of op and kernel
    events: frozenset[str] = frozenset()  # of alloc, free, launch, access and traceback
    analysis: frozenset[str] = frozenset()  # of leaks, inefficient and decompose, if any is named
    steps: str = ""  # as typed; the collector applies it
    watch: str = ""  # as typed
    self_started: bool = False  # by start(), in this process or an ancestor
    session: str = ""  # its folder


def _names(text: str) -> frozenset[str]:
    return frozenset(filter(None, text.split(",")))


def read() -> Config | None:
    """None if no collector has given any."""
    path = _launch.find(_launch.CONFIG)
    if not path:
        return None
    with open(path, "rb") as file:
        values = os.fsdecode(file.read()).split("\0")
    level, events, analysis, steps, watch, origin, session, _ = values
    return Config(_names(level), _names(events), _names(analysis), steps, watch, bool(origin),
                  session)
