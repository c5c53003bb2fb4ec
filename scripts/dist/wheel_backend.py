"""Packs a tree from dist.mk as a wheel. As pip's build backend (PEP 517), it needs no download.

usage: wheel_backend.py TREE PLATFORM_TAG OUTPUT_FOLDER
"""
from __future__ import annotations

import base64
import hashlib
import os
import platform
import stat
import subprocess
import sys
import zipfile
from pathlib import Path

SITE = "lib/python3/site-packages/"


class UnsupportedOperation(Exception):
    pass


def _place(name: str, release: str) -> str:
    """The program is a script, so that no Python runs before it and changes its environment."""
    if name.startswith(SITE):
        return name.removeprefix(SITE)
    if name.startswith("bin/"):
        return f"{release}.data/scripts/{name.removeprefix('bin/')}"
    return f"{release}.data/data/{name}"


def _record_line(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(content)}\n"


def pack(tree: Path, platform_tag: str, folder: Path) -> Path:
    [metadata] = (tree / SITE).glob("*.dist-info")
    release, tag = metadata.stem, f"py3-none-{platform_tag}"
    files = {_place(str(path.relative_to(tree)), release): path.read_bytes()
             for path in sorted(tree.rglob("*"), key=lambda path: (path.parent == metadata, path))
             if path.is_file()}
    files[f"{metadata.name}/WHEEL"] = (f"Wheel-Version: 1.0\nGenerator: memtrace\n"
                                       f"Root-Is-Purelib: false\nTag: {tag}\n").encode()
    record = f"{metadata.name}/RECORD"
    files[record] = ("".join(map(_record_line, files, files.values())) + f"{record},,\n").encode()

    path = folder / f"{release}-{tag}.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (stat.S_IFREG | (0o755 if "/scripts/" in name else 0o644)) << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return path


def build_wheel(wheel_directory: str, config_settings: object = None,
                metadata_directory: str | None = None) -> str:
    dist = Path(os.environ.get("DIST", "build/dist"))
    jobs = len(os.sched_getaffinity(0))
    if subprocess.call(["make", "--silent", f"--jobs={jobs}", "local-tree", f"DIST={dist}"]):
        sys.exit("memtrace: the build failed; make has said why above")
    return pack(dist / "local", f"linux_{platform.machine()}", Path(wheel_directory)).name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    raise UnsupportedOperation("memtrace has no sdist; install its checkout or its git URL")


if __name__ == "__main__":
    print(pack(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3])))
