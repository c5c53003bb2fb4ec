"""Completion, as typed into an interactive bash."""
import os
import re

import pytest

from harness.machine import CHECKOUT, installed

LAYERS = "heap mapping pool device driver"
CHOICES = {
    "collect --engine": "auto ptrace uprobe",
    "collect --trace": "access memory",
    "collect --layers": LAYERS,
    "collect --events": "alloc free launch access traceback",
    "collect --level": "op kernel",
    "collect --collect-mode": "immediate deferred",
    "collect --call-stack": "c python none",
    "profile --analysis": "leaks inefficient decompose",
    "report --analysis": "leaks inefficient decompose",
    "report --data-format": "csv db",
    "compare --level": "op kernel",
    "compare --layer": LAYERS,
    "check --layers": LAYERS,
    "check --scope": "process session",
    "--log-level": "debug info warning error",
    "export --format": "csv db trace pprof folded massif torch",
    "export --layer": LAYERS,
    "export --measure": "peak live allocated peak-count live-count allocations small",
}
INSERT_ALL, LINE_START = "\033*", "\001"


def type_lines(workspace, lines, key=INSERT_ALL):
    """Presses the key after each `memtrace LINE`, and returns the words that follow `memtrace`."""
    keys = [f"source {installed('/usr/share/bash-completion/bash_completion')}",
            f"source {CHECKOUT}/scripts/completion.bash",
            f"PATH={workspace.memtrace.parent}:$PATH",
            "complete -W 'own-word --own-option' app",
            "show() { shift; printf '%s\\t' \"$@\"; echo; }",
            *(f"memtrace {line}{key}{LINE_START}show " for line in lines)]
    with open(workspace.write("keys", "\n".join(keys) + "\n")) as typed:
        shell = workspace.start("bash", "--norc", "-i", stdin=typed).finish()
    assert not re.search(r"bash: (?!cannot set terminal|no job control)", shell.stderr)
    return [line.split("\t")[:-1] for line in shell.stdout.splitlines()]


def assert_offers(workspace, expected):
    """For each line, the words that take the place of its last."""
    results = type_lines(workspace, expected)
    assert {line: sorted(words[line.count(" "):])
            for line, words in zip(expected, results, strict=True)} == {
        line: sorted(words.split()) for line, words in expected.items()}


def test_every_command_and_option_of_the_manual(workspace):
    commands = [page.stem.removeprefix("memtrace-") for page in CHECKOUT.glob("man/memtrace-*.1")]
    expected = {"": " ".join(commands), "help ": " ".join(commands), "--vers": "--version",
                "--memory-t": "--memory-threshold"}
    for command in commands:
        text = workspace.run(workspace.memtrace, command, "--help").stdout
        expected[f"{command} -"] = " ".join(re.findall(r"^  (?:-., )?(--[\w-]+)", text, re.M))
    assert "--memory-threshold" in expected["collect -"]
    assert_offers(workspace, expected)


def test_fixed_values(workspace):
    assert_offers(workspace, {f"{line} ": words for line, words in CHOICES.items()} | {
        "collect --layers heap,d": "heap,device heap,driver",
        "collect --level op,": "op,kernel",
        "collect --memory-threshold ": "",
        "collect --steps ": "",
        "collect --watch ": "",
        "report --from ": "",
    })
    assert type_lines(workspace, ["collect --engine=u", "check --layers=heap,po"], "\t") == [
        ["collect", "--engine=uprobe"], ["check", "--layers=heap,pool"]]


@pytest.fixture
def folder(workspace):
    (workspace.folder / "s-session").mkdir()
    workspace.write("s-events.csv", "")
    workspace.write("s-notes.txt", "")
    return workspace


def test_sessions_folders_and_files(folder):
    sessions = "s-session s-events.csv"
    assert_offers(folder, {
        "report -i s": sessions,
        "check --input s": sessions,
        "compare s": sessions,
        "compare --json base s": sessions,
        "collect -o s": "s-session",
        "export -o s": f"{sessions} s-notes.txt",
        "report --suppressions s": f"{sessions} s-notes.txt",
    })


def test_odd_session_name_is_quoted(workspace):
    name = "odd $(touch ran) 'name';"
    (workspace.folder / name).mkdir()
    assert type_lines(workspace, ["report -i od"], "\t") == [["report", "-i", f"{name}/"]]
    assert not (workspace.folder / "ran").exists()


def test_pids(workspace):
    [words] = type_lines(workspace, ["collect -p "])
    assert str(os.getpid()) in words


def test_program_and_its_own_arguments(folder):
    assert_offers(folder, {
        "profile sha256s": "sha256sum",
        "collect -o out -- sha256s": "sha256sum",
        "sha256s": "sha256sum",
        "repor": "report",
        "-o out sha256s": "sha256sum",
        "app own": "own-word",
        "--no-inherit -- app --": "--own-option",
        "check --max-live 1M -- app own": "own-word",
        "collect app own": "own-word",
        "collect app --": "--own-option",
        "collect --no-inherit -o out -- app --": "--own-option",
        "collect --probe alloc:get,size=arg1,ptr=ret --layers=heap app own": "own-word",
        "collect --call-stack=c:4 app --engine own": "own-word",
        "collect cat s-n": "s-notes.txt",
    })
