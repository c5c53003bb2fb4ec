"""Fails on an #include that points the wrong way between two folders.

usage: check_includes.py FILE...
"""

import functools
import re
import sys
from pathlib import Path
from typing import Iterator

# Each processor's folders, and those that they have in common, count as one set.
ARCH = "user/arch/*"
SEARCH_PATH = [".", "user", "include", *map(str, Path().glob(ARCH))]

# What each folder may include, together with all that those may. An engine is in nobody's list.
USES: dict[str, list[str]] = {
    # Freestanding, for the kernel and the traced process too.
    "include": [],
    f"{ARCH}/machine": [],
    "include/common": [f"{ARCH}/machine"],
    "include/abi": ["include/common"],
    "user/unwind": ["include/abi"],
    "include/capture": ["user/unwind"],
    "bpf": ["include/capture"],
    "user/target/library": ["include", "include/abi"],
    "user/target/cuda": ["user/target/library"],
    f"{ARCH}/recorder": ["include/abi"],
    "user/target/recorder": ["include/capture", f"{ARCH}/recorder"],
    f"{ARCH}/lookup": ["user/target/recorder"],
    f"{ARCH}/trapper": ["user/target/recorder"],
    # Files and processes.
    "user/base": ["include/common"],
    "user/binary": ["user/base", "user/unwind"],
    f"{ARCH}/code": ["user/binary"],
    f"{ARCH}/thread": ["user/base", "include/abi"],
    "user/session": ["user/base", "include/abi"],
    "user/process": [f"{ARCH}/code", f"{ARCH}/thread", "user/session"],
    # Snapshots.
    "user/snapshot/model": ["user/process"],
    "user/snapshot/capture": ["user/snapshot/model"],
    "user/snapshot/glibc": ["user/snapshot/model"],
    "user/snapshot/python": ["user/snapshot/model"],
    "user/snapshot/native": ["user/snapshot/roots"],
    "user/snapshot/roots": ["user/snapshot/model"],
    "user/snapshot/resident": ["user/snapshot/model"],
    "user/snapshot/graph": ["user/snapshot/python", "user/snapshot/native"],
    "user/snapshot": ["user/snapshot/graph", "user/snapshot/glibc", "user/snapshot/roots",
                      "user/snapshot/resident", "user/snapshot/capture"],
    # Recording.
    "user/collect/options": ["user/session"],
    "user/collect/probes": ["user/collect/options", "user/snapshot"],
    "user/collect/ledgers": ["user/collect/probes"],
    "user/collect/probes/heap": ["user/collect/ledgers"],
    "user/collect/probes/marks": ["user/collect/ledgers"],
    "user/collect/probes/runtimes": ["user/collect/ledgers"],
    "user/collect/probes/drivers": ["user/collect/probes/runtimes"],
    "user/collect/pipeline": ["user/collect/probes/marks"],
    "user/collect/launch": ["user/collect/pipeline"],
    "user/collect/engine": ["user/collect/pipeline"],
    "user/collect/engine/ptrace": ["user/collect/engine"],
    "user/collect/engine/uprobe": ["user/collect/engine"],
    "user/collect/watch": ["user/collect/engine"],
    "user/collect/snapshots": ["user/collect/pipeline"],
    "user/collect/supervisor": ["user/collect/watch", "user/collect/snapshots",
                                "user/collect/launch"],
    "user/collect/debug_control": ["user/collect/supervisor"],
    "user/collect": ["user/collect/debug_control"],
    # Reporting.
    "user/import": ["user/session", "user/binary"],
    "user/replay": ["user/import", "user/binary"],
    "analyzers/core": ["user/replay"],
    "analyzers/snapshot": ["analyzers/core"],
    "analyzers/usage": ["analyzers/snapshot"],
    "analyzers/leaks": ["analyzers/usage"],
    "analyzers/device": ["analyzers/usage"],
    "analyzers/access": ["analyzers/usage"],
    "analyzers/page": ["analyzers/leaks", "analyzers/device", "analyzers/access"],
    "analyzers/compare": ["analyzers/page"],
    "analyzers/findings": ["analyzers/leaks"],
    "analyzers/check": ["analyzers/leaks"],
    "user/output": ["analyzers/compare", "analyzers/findings"],
    "user/output/tables": ["user/output"],
    "user/output/summary": ["user/output"],
    "user/output/html": ["user/output/tables"],
    "user/output/export": ["user/output/tables"],
    "user/checkpoint": ["analyzers/usage"],
    # Commands.
    "user/top": ["user/collect", "analyzers/leaks"],
    "user/debug": ["user/collect", "user/replay"],
    "user/windows": ["analyzers/findings"],
    "user/serve": ["user/output/export"],
    "user/cli": ["user/windows", "user/top", "user/debug", "analyzers/check", "user/output/summary",
                 "user/output/html", "user/serve", "user/checkpoint"],
    # What only `make dist` links.
    "scripts/dist": [],
}


@functools.cache
def allowed_in(folder: str) -> frozenset[str]:
    return frozenset([folder]).union(*(allowed_in(used) for used in USES[folder]))


def folder_of(file: Path) -> str:
    return re.sub(r"^user/arch/\w+", ARCH, str(file.parent))


def complaints(file: Path) -> Iterator[str]:
    folder = folder_of(file)
    if folder not in USES:
        yield f"{file}: add {folder} to {sys.argv[0]}"
        return
    for number, line in enumerate(file.read_text().splitlines(), 1):
        include = re.match(r'\s*#\s*include "([^"]+)"', line)
        if not include:
            continue
        places = [Path(root, include[1]) for root in SEARCH_PATH]
        found = next((folder_of(place) for place in places if place.exists()), None)
        if found not in allowed_in(folder):
            yield f"{file}:{number}: {folder} may not include {include[1]}"


def main(files: list[str]) -> int:
    found = [complaint for file in files for complaint in complaints(Path(file))]
    for complaint in found:
        print(complaint)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
