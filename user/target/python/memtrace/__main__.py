"""python -m memtrace: runs memtrace on a script or module, with this interpreter."""
from __future__ import annotations

import os
import signal
import subprocess
import sys

from . import _command

_USAGE = """\
Usage: python -m memtrace [COMMAND] [OPTIONS] SCRIPT.py [ARGS...]
       python -m memtrace [COMMAND] [OPTIONS] -m MODULE | -c CODE | -- SCRIPT [ARGS...]

Runs a Python program under memtrace, with this interpreter. COMMAND is profile (the default),
collect, check, top or debug. Any other command line is passed to memtrace as it is.
More: memtrace --help, man memtrace-python"""
_RECORDING_COMMANDS = ("profile", "collect", "check", "top", "debug")


def _starts_program(word: str) -> bool:
    return word in ("-m", "-c", "--") or (word.endswith((".py", ".pyz")) and word[0] != "-")


def _command_line(words: list[str]) -> list[str]:
    if words[0].startswith("-") or _starts_program(words[0]):
        command, rest = "profile", words
    else:
        command, *rest = words
    for place, word in enumerate(rest if command in _RECORDING_COMMANDS else []):
        if _starts_program(word):
            flags = getattr(subprocess, "_args_from_interpreter_flags")()
            return [command, *rest[:place], "--", sys.executable, *flags,
                    *rest[place + (word == "--"):]]
        # It is not an option's value, so it is a program of another kind.
        if not word.startswith("-") and not (place and rest[place - 1].startswith("-")):
            break
    return words


def main(words: list[str]) -> int:
    if not words or words[0] in ("-h", "--help"):
        print(_USAGE, file=sys.stdout if words else sys.stderr)
        return 0 if words else 2
    # Python ignores these, and the program would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvp(_command.find(), ["memtrace", *_command_line(words)])
    except OSError as error:
        print(f"memtrace: error: cannot run the program memtrace, which must be on PATH: "
              f"{error.strerror}", file=sys.stderr)
        return 127


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
