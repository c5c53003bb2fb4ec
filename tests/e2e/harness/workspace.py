"""A folder to work in, and a user to run commands as."""
import os
import pwd
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Optional

from harness.machine import PATH, PATIENCE
from harness.process import Process


def public_folder() -> Path:
    """Unlike pytest's own folders, one that any user can reach."""
    folder = Path(tempfile.mkdtemp(prefix="e2e-", dir="/tmp"))
    folder.chmod(0o755)
    return folder


class Workspace:
    def __init__(self, memtrace: Path, programs: Path, user: Optional[str] = None) -> None:
        self.memtrace = memtrace
        self.programs = programs
        self.folder = public_folder()
        self._processes: list[Process] = []
        self._identity: dict[str, Any] = {}
        self.uid = os.geteuid()
        if user and self.uid == 0:
            entry = pwd.getpwnam(user)
            self.uid = entry.pw_uid
            self._identity = {"user": entry.pw_uid, "group": entry.pw_gid, "extra_groups": []}
            os.chown(self.folder, entry.pw_uid, entry.pw_gid)

    def _settings(self) -> dict[str, Any]:
        # PyTorch's idle threads would spin, on processors that other tests need.
        environment = {"PATH": f"{PATH}:{self.programs}", "HOME": str(self.folder),
                       "LANG": "C.UTF-8", "OMP_WAIT_POLICY": "passive"}
        return {"cwd": self.folder, "env": environment, **self._identity}

    def start(self, *command: object, **settings: Any) -> Process:
        """A name of a test program stands for its path."""
        process = Process([str(word) for word in command], **self._settings(), **settings)
        self._processes.append(process)
        return process

    def run(self, *command: object, status: int = 0) -> Process:
        return self.start(*command).finish(status)

    def output(self, *command: object) -> str:
        """For a quick command that is run often: nothing of it is kept."""
        return subprocess.check_output([str(word) for word in command], text=True,
                                       timeout=PATIENCE, **self._settings())

    def write(self, name: str, content: str) -> Path:
        path = self.folder / name
        path.write_bytes(content.encode())
        path.chmod(0o644)
        return path

    def copy_program(self, name: str, new_name: str) -> Path:
        """Makes a new file, as an upgrade does, even if one of that name is running."""
        self.run("cp", "--remove-destination", self.programs / name, new_name)
        return self.folder / new_name

    def unshare(self, *options: str) -> list[str]:
        """The command that gives this user new namespaces, and the right to mount in them."""
        return ["unshare", *(["--map-root-user"] if self.uid else []), "--mount", *options]

    def without_root(self) -> list[str]:
        """The command that runs another as `nobody`, if this user is root."""
        return [] if self.uid else ["setpriv", "--reuid=nobody", "--regid=nogroup",
                                    "--clear-groups"]

    def close(self) -> None:
        for process in self._processes:
            print(process)
            process.close()
        shutil.rmtree(self.folder)
