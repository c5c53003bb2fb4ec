"""A part of this process's run, whose findings come from the running session.

session/link.h tells how the collector is reached, and cli/windows.c has the requests.
"""
from __future__ import annotations

import contextlib
import itertools
import json
import os
import struct
import threading
from typing import Any, Iterator

from . import _activation, _native
from ._findings import Result, incomplete


class NotRecorded(Exception):
    """Its text says why."""


class _Link:
    """The connection of one process."""

    def __init__(self) -> None:
        self.pid = os.getpid()
        self._lock = threading.RLock()
        self._is_busy = False
        self._socket: Any = None
        # Made once, so that waiting for an answer adds nothing to a window.
        self._buffer = bytearray(1 << 16)

    def _connect(self) -> None:
        import socket
        session = _activation.config.session if _activation.config else ""
        if not session:
            raise NotRecorded("the collector stores no session; give it -o DIR")
        file = os.stat(os.path.join(session, "records"))
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(None)
        self._no_signal = socket.MSG_NOSIGNAL
        self._socket.connect(f"\0memtrace-session-{file.st_dev}-{file.st_ino}")
        peer = self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        if struct.unpack("iII", peer)[1] not in (0, file.st_uid, os.geteuid()):
            raise NotRecorded("another user has taken the collector's socket")
        self._socket.sendall(b"W", self._no_signal)

    def _exchange(self, request: str) -> bytearray:
        if not self._socket:
            self._connect()
        self._socket.sendall(request.encode(), self._no_signal)
        answer = bytearray()
        while not answer.endswith(b"\0"):
            count = self._socket.recv_into(self._buffer)
            if not count:
                raise ConnectionResetError
            answer += self._buffer[:count]
        return answer[:-1]

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = None

    def ask(self, request: str) -> dict[str, Any]:
        with self._lock:
            if self._is_busy:
                raise NotRecorded("a signal handler interrupted another call of memtrace")
            self._is_busy = True
            try:
                answer: dict[str, Any] = json.loads(self._exchange(request))
            except BaseException as error:
                self.close()  # or the next request would get this one's answer
                if isinstance(error, (ConnectionError, FileNotFoundError)):
                    raise NotRecorded("the collector has stopped recording") from None
                # One without a number comes from the program's own signal handler.
                if isinstance(error, OSError) and error.errno:
                    raise NotRecorded(f"the collector cannot be reached: {error}") from None
                raise
            finally:
                self._is_busy = False
        if "Error" in answer["STATUS"]:
            raise NotRecorded(answer["STATUS"]["Error"])
        return answer


_link: _Link | None = None
_numbers = itertools.count()


class Window:
    """It begins when it is made. If it cannot be recorded, its findings say so."""

    def __init__(self) -> None:
        global _link
        if _link and _link.pid != os.getpid():
            _link.close()
            _link = None
        self._link = _link = _link or _Link()
        self._number = next(_numbers)
        self._problem = ""
        self._is_closed = False
        self._began_paused = self._ask("open").get("STATUS", {}).get("Paused") == "yes"

    def _ask(self, verb: str) -> dict[str, Any]:
        try:
            return {} if self._problem else self._link.ask(f"{verb} {self._number}\n")
        except NotRecorded as error:
            self._problem = str(error)
            return {}

    def is_of_this_process(self) -> bool:
        return self._link.pid == os.getpid()

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        """Records the block, even during a pause. Afterwards only releases count."""
        if self._began_paused:
            _native.announce(_native.ANNOUNCE_RESUME, stack=False)
        try:
            yield
        finally:
            # A forked child may come this way too.
            if self.is_of_this_process():
                if self._ask("seal").get("STATUS", {}).get("Paused") == "yes":
                    self.close()
                    self._problem = "recording was paused, by memtrace.stop() or --steps"
                if self._began_paused:
                    _native.announce(_native.ANNOUNCE_PAUSE, stack=False)

    def live_bytes(self) -> int:
        """At least what any one layer of the report would have."""
        return int(self._ask("seal").get("STATUS", {}).get("Live Bytes", 0))

    def take_snapshot(self) -> None:
        self._ask("snapshot")

    def report(self, *, imports: bool = True) -> Result:
        """Closes the window."""
        answer = self._ask("report" if imports else "report-no-imports")
        self._is_closed = True
        if self._problem:
            return Result([incomplete(self._problem)], [])
        return Result(answer["FINDINGS"], answer["TOTALS"])

    def close(self) -> None:
        if not self._is_closed:
            self._ask("close")
        self._is_closed = True
