"""The collector that a program starts for itself; collect/handshake.h has the other side."""
from __future__ import annotations

import atexit
import contextlib
import ctypes
import os
import select
import shlex
import signal
import socket
import subprocess
import sys
from typing import IO, Iterator

from . import _command, _launch, _native

_PR_SET_PTRACER = 0x59616d61


def _spawn(command: str, flags: list[str], messages: IO[bytes] | None) -> socket.socket:
    ours, theirs = socket.socketpair()
    ours.settimeout(None)
    with theirs:
        # In a session of its own, it outlasts Ctrl-C and a launcher that kills the process group.
        status = subprocess.call([_command.find(), command, *flags, f"--pid={os.getpid()}",
                                  "--handshake"], stdin=theirs.fileno(), stderr=messages,
                                 stdout=subprocess.DEVNULL, start_new_session=True)
    if status:
        ours.close()
        raise ValueError(f"memtrace refuses the flags of config(), and has said why on standard "
                         f"error: {shlex.join(flags)}")
    return ours


def _receive_byte(channel: socket.socket) -> bytes:
    byte = channel.recv(1)
    if not byte:
        raise ConnectionError("the collector has ended, and has said why on standard error")
    return byte


def _receive_text(channel: socket.socket) -> str:
    return os.fsdecode(b"".join(iter(lambda: _receive_byte(channel), b"\0")))


@contextlib.contextmanager
def _variables_kept_on_success(variables: dict[str, str]) -> Iterator[None]:
    earlier = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    except BaseException:
        for name in variables:
            del os.environ[name]
        os.environ.update(earlier)
        raise


def _shake_hands(channel: socket.socket) -> int:
    pid = int(_receive_text(channel))
    settings = [text.partition("=") for text in iter(lambda: _receive_text(channel), "")]
    with _variables_kept_on_success({name: value for name, _, value in settings}):
        if not _launch.find(_launch.LIBRARY):
            raise OSError("the collector has no folder from which its library can be run")
        _native.connect()
        # Yama lets only an ancestor trace, or whom the process names. Without Yama this fails.
        ctypes.CDLL(None).prctl(_PR_SET_PTRACER, *map(ctypes.c_ulong, (pid, 0, 0, 0)))
        channel.send(b"\0", socket.MSG_NOSIGNAL)
        _receive_byte(channel)
    return pid


def _finish(channel: socket.socket, collector: int, starter: int) -> None:
    """Waits for the session and the report, as a container may end with the program."""
    with channel, contextlib.suppress(OSError):
        ending = select.poll()
        ending.register(channel, select.POLLIN)
        if os.getpid() == starter and not ending.poll(0):
            if sys.stdout:
                with contextlib.suppress(OSError, ValueError):
                    sys.stdout.flush()
            os.kill(collector, signal.SIGINT)
            ending.poll()


def start(command: str, flags: list[str], messages: IO[bytes] | None = None) -> None:
    """Returns once the collector records this process. `messages` replaces its standard error."""
    try:
        with contextlib.ExitStack() as on_failure:
            channel = on_failure.enter_context(_spawn(command, flags, messages))
            atexit.register(_finish, channel, _shake_hands(channel), os.getpid())
            on_failure.pop_all()
    except FileNotFoundError:
        raise FileNotFoundError("the program memtrace is not on PATH") from None
