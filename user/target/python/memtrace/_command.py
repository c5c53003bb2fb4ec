"""Finds the program memtrace."""
from __future__ import annotations

import os
import re
import sys


def find() -> str:
    """The one that was installed with the package, or else its name, for a search of PATH."""
    # In a launched program, the collector's copy of the package hides the installed one.
    for entry in os.path.dirname(os.path.dirname(__file__)), *sys.path:
        site = os.path.abspath(entry)
        # With pip install --target, the package and bin share a folder.
        program = re.sub(r"/lib(64)?/python[^/]*/(site|dist)-packages$", "", site) + "/bin/memtrace"
        if os.path.isfile(f"{site}/memtrace/__init__.py") and os.path.isfile(program):
            return program
    return "memtrace"
