"""How the summary is laid out."""
import fcntl
import os
import struct
import subprocess
import termios

import pytest

pytestmark = pytest.mark.engine("ptrace")

WORDS = "a comment that goes on " * 10
SOURCE = f"""#include <stdlib.h>
void *volatile kept;
int main(void)
{{
    kept = malloc(100); /* {WORDS}*/
}}
"""


def record(tracer):
    source = tracer.write("app.c", SOURCE)
    tracer.run("gcc", "-g", source, "-o", "app")
    return tracer.collect("./app", threshold=None)


@pytest.mark.parametrize("columns", [60, 160])
def test_it_fills_the_terminal_and_no_more(tracer, columns):
    command = [tracer.memtrace, "report", "--print-only", "-i", record(tracer).session]
    controller, terminal = os.openpty()
    with open(controller, "rb", buffering=0) as screen, open(terminal, "wb") as output:
        fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 40, columns, 0, 0))
        subprocess.run(command, stdout=output, check=True)
        shown = b""
        while b"RSS" not in shown:
            shown += screen.read(4096)
    assert max(map(len, shown.decode().splitlines())) == columns


def test_a_line_is_quoted_only_while_its_file_is_unchanged(tracer):
    recording = record(tracer)
    assert "app.c:5  kept = malloc(100);" in recording.report().screen
    tracer.write("app.c", "\n" + SOURCE)
    assert "app.c:5  main\n" in recording.report().screen
