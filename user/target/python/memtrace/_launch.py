"""The folder of files that the collector gives a program (collect/launch_files.c)."""
from __future__ import annotations

import os

LIBRARY = "libmemtrace-launch.so"
CONFIG = "config"


def find(name: str) -> str | None:
    """The path of a file in that folder, or None if no collector has given one."""
    above_package = os.path.normpath(os.path.join(__file__, "..", "..", "..", LIBRARY))
    # The variable leads a copy that pip installed there.
    for library in above_package, os.environ.get("NVTX_INJECTION64_PATH", ""):
        if os.path.basename(library) == LIBRARY and os.path.exists(library):
            return os.path.join(os.path.dirname(library), name)
    return None
