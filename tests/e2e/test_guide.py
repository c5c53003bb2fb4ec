"""Runs the commands of docs/guide.md and of the README's first screen, and checks what they show.

Sizes, counts and times may differ from the page; words, source lines and holders may not.
"""
import re
from dataclasses import dataclass

import pytest

from harness import machine

FENCE = re.compile(r"^```(\w*)\n(.*?)^```\n", re.MULTILINE | re.DOTALL)
# A number, unless it is a source line, a status or the rank of a finding.
FIGURE = re.compile(r"(?<![\w:.])(?<!status )(?!\d\. )"
                    r"(about )?[~+-]*\d([\d,.]*\d)?( (B|[KMG]iB)\b)?")
END_OF_STEP = "-- end of step --"


@dataclass
class Step:
    commands: str
    shown: str = ""


def steps_of(text):
    steps = []
    for language, body in FENCE.findall(text):
        if language == "sh":
            steps.append(Step(body))
        elif not language:
            steps[-1].shown += body
    return steps


def guide_sections():
    """Each is run by itself, after the commands at the top of the page."""
    top, *sections = (machine.CHECKOUT / "docs/guide.md").read_text().split("\n## ")
    return {section.partition("\n")[0]: steps_of(top) + steps_of(section)
            for section in sections if steps_of(section)}


def stable(text):
    """A figure's width also moves the ends of lines."""
    return FIGURE.sub("N", " ".join(text.split()))


def is_excerpt(shown, printed):
    """In `shown`, three dots stand for any text."""
    parts = (re.escape(stable(part)) for part in shown.split("..."))
    return re.search(".*?".join(parts), stable(printed))


def follow(user, steps, preamble=""):
    script = "".join(f"{step.commands}echo '{END_OF_STEP}'\n" for step in steps)
    shell = user.start("bash", "-ec", f"exec 2>&1\n{preamble}\n{script}")
    status = shell.wait(len(steps) * machine.PATIENCE)
    print(shell.stdout)
    assert status == 0
    for step, printed in zip(steps, shell.stdout.split(END_OF_STEP)[:-1], strict=True):
        assert is_excerpt(step.shown, printed), f"{step.commands}no longer prints\n{step.shown}"


@pytest.fixture
def reader(unprivileged, workspace):
    """An ordinary user, in what the pages need of a checkout."""
    (unprivileged.folder / "docs").mkdir()
    (unprivileged.folder / "build").mkdir()
    (unprivileged.folder / "build/memtrace").symlink_to(unprivileged.memtrace)
    workspace.run("cp", "-r", "--no-preserve=mode", machine.CHECKOUT / "docs/examples",
                  unprivileged.folder / "docs")
    return unprivileged


def test_only_figures_may_differ():
    shown = "1. Growing about 3.0 MiB, +1 MiB/s\n  a.py:11  f(x...\n  held by rows (list of 2,000)"
    printed = "1. Growing   900.5 KiB, +12.5 KiB/s\n a.py:11  f(x, y)\n held by rows (list of\n 7)"
    assert is_excerpt(shown, printed)
    for old, new in [("1. G", "2. G"), ("Growing", "Peak"), (":11", ":12"), ("rows", "cache")]:
        assert not is_excerpt(shown, printed.replace(old, new))


def test_the_readme_begins_with_a_leak_and_its_holder(reader):
    first = steps_of((machine.CHECKOUT / "README.md").read_text())[0]
    assert "held by" in first.shown
    follow(reader, [first])


@pytest.mark.third_party
@pytest.mark.parametrize("title", guide_sections())
def test_a_section_of_the_guide(reader, workspace, title):
    steps = guide_sections()[title]
    assert all(step.shown for step in steps[1:])
    root = workspace.folder
    workspace.run("make", "-C", machine.CHECKOUT, "--assume-old=all", f"BUILD={machine.BUILD}",
                  f"DESTDIR={root}", "PREFIX=/usr", "PYTHONDIR=/python", "install")
    if any(" python " in step.commands for step in steps):
        (root / "usr/bin/python").symlink_to(machine.python_with_torch())
    follow(reader, steps, f"export PATH={root}/usr/bin:$PATH PYTHONPATH={root}/python TMPDIR=~")
