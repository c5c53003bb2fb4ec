"""A shell in a real terminal: a tmux server of the test's own."""
import re
import subprocess
import time

import pytest

from harness.machine import PATIENCE
from harness.process import wait_until
from harness.workspace import Workspace


class Terminal:
    """The shell is dash, which unlike bash repairs no terminal modes after a command."""

    def __init__(self, workspace: Workspace, columns: int = 100, rows: int = 30) -> None:
        self._workspace = workspace
        self._sessions: list[str] = []
        settings = workspace.write("tmux.conf", "set -g default-shell /bin/sh\n"
                                                "set -g escape-time 0\n")
        self._tmux("-f", settings, "new-session", "-d", "-x", columns, "-y", rows,
                   "exec env PS1='prompt> ' dash")
        self.expect("prompt>")

    def _tmux(self, *arguments: object) -> str:
        return self._workspace.output("tmux", "-S", "tmux.socket", *arguments)

    def type(self, *words: object) -> None:
        self._tmux("send-keys", "-l", " ".join(map(str, words)) + "\n")

    def press(self, *keys: str) -> None:
        self._tmux("send-keys", *keys)

    def resize(self, columns: int, rows: int) -> None:
        self._tmux("resize-window", "-x", columns, "-y", rows)

    def state(self, name: str) -> str:
        return self._tmux("display-message", "-p", f"#{{{name}}}").strip()

    def screen(self) -> str:
        return self._tmux("capture-pane", "-p")

    def expect(self, *patterns: str) -> str:
        """Returns the first screen that matches them all."""
        deadline = time.monotonic() + PATIENCE
        while True:
            screen = self.screen()
            if all(re.search(pattern, screen, re.MULTILINE) for pattern in patterns):
                return screen
            if time.monotonic() > deadline:
                pytest.fail(f"gave up waiting for {patterns} on this screen:\n{screen}")
            time.sleep(0.03)

    def hang_up(self) -> None:
        """Closes the terminal, and opens another in its place."""
        self._sessions.append(self.state("pane_pid"))
        self._tmux("respawn-pane", "-k")

    def close(self) -> None:
        """Waits for the shell's jobs, which may still be clearing up in the workspace."""
        self._sessions.append(self.state("pane_pid"))
        self._tmux("kill-server")
        jobs = ["pgrep", "--runstates", "R,S,D", "--session", ",".join(self._sessions)]
        wait_until(lambda: not subprocess.run(jobs, capture_output=True).stdout, "the jobs to end")
