"""What /proc and the kernel show of a collector and of its target."""

import ctypes
import errno
import os
import re
import struct
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from measure import BenchError

MIB = 1 << 20
SYS_BPF = 321
BPF_GET_NEXT_ID = {"prog": 11, "map": 12, "link": 31}
# The rings, BPF maps and perf buffers.
SHARED_BUFFER = r".*(/memfd:memtrace|anon_inode:).*"

BpfObject = tuple[str, int]


class Region(NamedTuple):
    start: int
    end: int
    rights: str
    path: str

    @property
    def mib(self) -> float:
        return (self.end - self.start) / MIB


def regions(pid: int) -> list[Region]:
    lines = re.findall(r"^(\w+)-(\w+) (\S+) \S+ \S+ \S+ *(.*)",
                       Path(f"/proc/{pid}/maps").read_text(), re.MULTILINE)
    return [Region(int(start, 16), int(end, 16), *rest) for start, end, *rest in lines]


def status(task: Path) -> dict[str, int]:
    fields = re.findall(r"^(\w+):\s+(\d+)\b", (task / "status").read_text(), re.MULTILINE)
    return {name: int(value) for name, value in fields}


class Sample(NamedTuple):
    private_mib: float
    buffers_mib: float  # as mapped; their pages become resident as they are first used
    descriptors: int
    threads: int
    peak_resident_mib: float


def sample(pid: int) -> Sample:
    fields = status(Path(f"/proc/{pid}"))
    if "RssAnon" not in fields:
        raise BenchError(f"collector {pid} has ended early")
    return Sample(
        (fields["RssAnon"] + fields["VmSwap"]) / 1024,
        sum(region.mib for region in regions(pid) if re.fullmatch(SHARED_BUFFER, region.path)),
        len(os.listdir(f"/proc/{pid}/fd")), fields["Threads"], fields["VmHWM"] / 1024)


def bpf_objects(pid: int) -> set[BpfObject]:
    """Those that it has open. A link that is missed keeps its program alive, and so shows too."""
    found = set()
    for descriptor in Path(f"/proc/{pid}/fdinfo").iterdir():
        with suppress(FileNotFoundError):
            for kind, number in re.findall(r"^(prog|map|link)_id:\s+(\d+)", descriptor.read_text(),
                                           re.MULTILINE):
                found.add((kind, int(number)))
    return found


def bpf_object_exists(kind: str, number: int) -> bool:
    request = ctypes.create_string_buffer(struct.pack("2I", number - 1, 0), 8)
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.syscall(SYS_BPF, BPF_GET_NEXT_ID[kind], request, len(request)) == 0:
        return bool(struct.unpack("2I", request.raw)[1] == number)
    if ctypes.get_errno() != errno.ENOENT:
        raise BenchError(f"cannot look for BPF objects: {os.strerror(ctypes.get_errno())}")
    return False


class Footprint:
    """What a tracer might change in a process, noted before one comes."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._folder = Path(f"/proc/{pid}")
        self._regions = regions(pid)
        self._code = self._read_code()
        self._files = self._open_files()

    def _read_code(self) -> list[bytes]:
        with open(self._folder / "mem", "rb") as memory:
            return [os.pread(memory.fileno(), region.end - region.start, region.start)
                    for region in self._regions if "x" in region.rights and region.path[:1] == "/"]

    def _open_files(self) -> set[str]:
        files = set()
        for link in (self._folder / "fd").iterdir():
            with suppress(FileNotFoundError):
                files.add(os.readlink(link))
        return files

    def changed_code_bytes(self) -> int:
        return sum(old != new for before, after in zip(self._code, self._read_code())
                   if before != after for old, new in zip(before, after))

    def new_files(self) -> set[str]:
        """Apart from the connections of a server's clients."""
        return {file for file in self._open_files() - self._files if not file.startswith("socket:")}

    def traced_threads(self) -> int:
        return sum(bool(status(task)["TracerPid"]) for task in (self._folder / "task").iterdir())

    def new_regions(self) -> list[Region]:
        """Apart from the plain memory that the program maps for itself."""
        return [region for region in regions(self._pid) if region not in self._regions
                and ("x" in region.rights or region.path not in ("", "[heap]", "[stack]"))]

    def shared_resident_mib(self) -> float:
        return status(self._folder)["RssShmem"] / 1024
