"""Where things are, and what this machine lets the tests do: found by trying, not by memtrace."""
import ctypes
import functools
import os
import platform
import re
import shutil
import struct
import subprocess
from pathlib import Path
from typing import Callable

import pytest

CHECKOUT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("MEMTRACE_BUILD", CHECKOUT / "build")).resolve()
MEMTRACE = Path(os.environ.get("MEMTRACE", BUILD / "memtrace")).resolve()
PROGRAMS = BUILD / "tests" / "programs"
# NVIDIA's libraries and PyTorch, where scripts/setup.sh could install them.
RUNTIMES = Path(subprocess.check_output([CHECKOUT / "scripts/runtimes", "--path"], text=True)[:-1])
IN_GUEST = "MEMTRACE_VM" in os.environ
IS_X86 = platform.machine() == "x86_64"
# The arm64 guest has only the packages of scripts/arm64-root.
IS_CROSS = IN_GUEST and not IS_X86
PAGE = os.sysconf("SC_PAGE_SIZE")
LIBRARIES = f"/usr/lib/{platform.machine()}-linux-gnu"
LOADER = "/lib64/ld-linux-x86-64.so.2" if IS_X86 else "/lib/ld-linux-aarch64.so.1"
# The bound on every wait, in seconds. Only a test that fails comes near it.
PATIENCE = 600 if IN_GUEST else 90
PATH = "/usr/bin:/bin:/usr/sbin:/sbin"
traps = pytest.mark.needs("trapper")


def long_form(*values: object) -> object:
    """Parameters that only `make check-programs` runs."""
    return pytest.param(*values, marks=pytest.mark.third_party)


def _can_use_bpf() -> bool:
    sys_bpf, map_create, hash_map = 321 if IS_X86 else 280, 0, 1
    attributes = struct.pack("4I", hash_map, 4, 4, 1)
    descriptor = ctypes.CDLL(None).syscall(sys_bpf, map_create, attributes, len(attributes))
    if descriptor < 0:
        return False
    os.close(descriptor)
    return Path("/sys/bus/event_source/devices/uprobe").exists()


def _can_unshare() -> bool:
    command = ["unshare", "--map-root-user", "--pid", "--fork", "--net", "--mount-proc", "true"]
    return subprocess.run(command, capture_output=True, timeout=PATIENCE).returncode == 0


def _can_trap() -> bool:
    linux = tuple(int(part) for part in re.findall(r"\d+", platform.release())[:2])
    return platform.machine() == "x86_64" and linux >= (5, 14)


def _has_watchpoints() -> bool:
    """For any user, as the ptrace engine's tests do not run as root."""
    sys_perf_event_open = 298 if IS_X86 else 241
    type_breakpoint, user_mode_only, on_write = 5, 0x60, 2
    word = ctypes.c_uint64()
    attributes = struct.pack("II32xQ4xIQQ", type_breakpoint, 72, user_mode_only, on_write,
                             ctypes.addressof(word), ctypes.sizeof(word))
    descriptor = ctypes.CDLL(None).syscall(sys_perf_event_open, attributes, 0, -1, -1, 0)
    if descriptor < 0:
        return False
    os.close(descriptor)
    return int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) <= 2


def memory_cgroup() -> Path:
    """Where tests may make cgroups. In v2 only the root can have both processes and children."""
    own = re.search(r":memory:/(.*)", Path("/proc/self/cgroup").read_text())
    return Path("/sys/fs/cgroup/memory", own[1]) if own else Path("/sys/fs/cgroup")


def _can_make_cgroups() -> bool:
    return IN_GUEST or os.access(memory_cgroup() / "memory.oom_control", os.W_OK)


ABILITIES: dict[str, Callable[[], bool]] = {
    "root": lambda: os.geteuid() == 0,
    "bpf": _can_use_bpf,
    "namespaces": _can_unshare,
    "setuid": lambda: not os.statvfs("/tmp").f_flag & os.ST_NOSUID,
    "trapper": _can_trap,
    "protection-keys": lambda: "ospke" in Path("/proc/cpuinfo").read_text().split(),
    "watchpoints": _has_watchpoints,
    "memory-cgroup": _can_make_cgroups,
}
# A guest under KVM has the host's processor, so only an emulated one can make up for these.
OF_THE_PROCESSOR = {"protection-keys"}


@functools.cache
def has(ability: str) -> bool:
    return ABILITIES[ability]()


def skip_reason(lacking: set[str]) -> str:
    return "needs " + " and ".join(sorted(lacking))


def installed(name: str) -> str:
    """The path of a program or file of the distribution. Without it, the test is skipped."""
    path = name if os.path.isabs(name) else shutil.which(name, path=PATH)
    if not path or not os.path.exists(path):
        pytest.skip(f"{name} is not installed; run scripts/setup.sh")
    return path


def require(name: str) -> None:
    """The same for `make check-programs`, which fails without it."""
    if not (os.path.exists(name) if os.path.isabs(name) else shutil.which(name, path=PATH)):
        pytest.fail(f"{name} is not installed; run scripts/setup.sh --programs", pytrace=False)


def built(name: str) -> str:
    """A test program that is built only where scripts/runtimes has installed its headers."""
    if not (PROGRAMS / name).exists():
        pytest.skip(f"{name} needs NVIDIA's headers; install micromamba and run scripts/setup.sh")
    return name


PYTHON_VERSIONS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.13t", "3.14t"]


def python_home(version: str) -> Path:
    home = Path(f"{RUNTIMES}-python") / version
    if not (home / "packages").exists():
        pytest.skip(f"Python {version} is missing; install micromamba and run scripts/setup.sh")
    return home


def python_with_torch() -> str:
    if not (RUNTIMES / "bin/python").exists():
        pytest.skip("PyTorch 2 is missing; install micromamba and run scripts/setup.sh")
    return str(RUNTIMES / "bin/python")
