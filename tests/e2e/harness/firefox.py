"""A page in real headless Firefox, driven through its own Marionette protocol on loopback."""
import json
import os
import socket
import subprocess
import time
from pathlib import Path
from typing import Any

from harness import machine

# No name resolves, so the browser's own services reach nobody.
PREFERENCES = {"marionette.port": 0, "network.dns.disabled": True, "network.proxy.type": 0,
               "network.connectivity-service.enabled": False,
               "network.captive-portal-service.enabled": False}


class Firefox:
    def __init__(self, profile: Path) -> None:
        profile.mkdir()
        (profile / "user.js").write_text("".join(
            f'user_pref("{name}", {json.dumps(value)});\n' for name, value in PREFERENCES.items()))
        self._process = subprocess.Popen(
            [machine.installed("firefox-esr"), "--headless", "--marionette", "--no-remote",
             "--profile", profile], env={**os.environ, "HOME": str(profile)},
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            self._connect(profile / "MarionetteActivePort")
        except BaseException:
            self.close()
            raise

    def _connect(self, port: Path) -> None:
        deadline = time.monotonic() + machine.PATIENCE
        while not (port.exists() and port.read_text()):
            assert self._process.poll() is None and time.monotonic() < deadline, "no Firefox"
            time.sleep(0.05)
        with socket.create_connection(("127.0.0.1", int(port.read_text())),
                                      machine.PATIENCE) as connection:
            self._stream = connection.makefile("rwb")
        self._receive()
        self.call("NewSession")
        self.call("SetTimeouts", implicit=int(machine.PATIENCE * 1000))

    def close(self) -> None:
        self._process.terminate()
        self._process.wait()

    def _receive(self) -> Any:
        length = b"".join(iter(lambda: self._stream.read(1).strip(b":"), b""))
        return json.loads(self._stream.read(int(length)))

    def call(self, command: str, **parameters: object) -> Any:
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert not error, error
        return result.get("value") if isinstance(result, dict) else result

    def _find(self, selector: str) -> str:
        (element,) = self.call("FindElement", using="css selector", value=selector).values()
        return element

    def text(self, selector: str) -> str:
        return self.call("GetElementText", id=self._find(selector))

    def click(self, selector: str) -> None:
        self.call("ElementClick", id=self._find(selector))
