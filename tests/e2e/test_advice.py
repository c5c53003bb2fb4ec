"""Advice fits the case: it names no option that was given, nor one that cannot help."""
import re
import shlex

import pytest

from harness.events import HEADER, as_text

pytestmark = pytest.mark.engine("ptrace")

OPTION = r"--[a-z][a-z-]+"
ADVISES = re.compile(r"\b(record|collect|run|use|give|add|try)\b(?! (an|was|were)\b).*", re.I)
# These ask for a change to an option.
CHANGES = re.compile(rf"(without|in place of|larger( N in)?) {OPTION}( or {OPTION})?")

# Commands, of which the last must print something that matches the pattern.
CASES = {
    "no stacks": (["--call-stack none heap early"], "Record again without --call-stack none"),
    "short stacks": (["--call-stack c:5 stacks too_deep"], "a larger N in --call-stack c:N"),
    "no names": (["./stripped early"], "with --debuginfod or --symbol-path DIR"),
    "no names in the paths": (["--symbol-path . ./stripped early"], "The given paths lack"),
    "no names in a CSV": (["collect ./stripped early", "export -i . --format csv -o e.csv",
                           "report -i e.csv"], "No build ID is known"),
    "no accesses": (["collect marks pool", "report -i . --analysis inefficient"],
                    "Record again with --events access."),
    "none to be seen": (["--events access --analysis inefficient heap early"],
                        "block was recorded. (?!Record)"),
    "implied accesses": (["--analysis inefficient heap early"], "block was recorded. (?!Record)"),
    "no such layer": (["--events access --layers heap --analysis inefficient heap early"],
                      "Record again with the pool and device layers."),
    "no operator to watch": (["--level op --watch a,b heap early"], "were recorded. (?!Record)"),
    "no steps": (["--analysis leaks heap early"], r"memtrace_step\(\) marks. (?!Record)"),
    "no kernels": (["collect --level op heap early", "compare . . --level kernel"],
                   "no kernels; record it with --level kernel"),
    "none launched": (["collect --level kernel heap early", "compare . . --level kernel"],
                      "BASE has no kernels $"),
    "snapshots off": (["check --max-lost 0 --no-snapshot heap early"], "without --no-snapshot"),
    "no heap": (["collect --layers mapping heap early", "check --max-lost 0 -i ."],
                "Record again with the heap layer."),
    "one snapshot": (["collect heap early", "compare . --from 0 --to 901"],
                     "with --snapshot-every DURATION."),
    "few snapshots": (["collect --snapshot-every 1h heap early", "compare . --from 0 --to 901"],
                      "with a shorter time between snapshots"),
    "the program's option": (["collect echo --snapshot-every", "compare . --from 0 --to 901"],
                             "with --snapshot-every DURATION."),
    "msMemScope's stacks": (["report -i dump.csv"], "with msMemScope's --call-stack=c,python"),
    "msMemScope's accesses": (["report -i dump.csv --analysis inefficient"],
                              "with msMemScope's --events=alloc,free,launch,access"),
    "msMemScope's snapshots": (["check -i dump.csv --max-lost 0"], "a process exits. (?!Record)"),
}


def advised_options(text):
    clauses = (ADVISES.search(sentence) for sentence in re.split(r"(?<=\.) ", text))
    return {option for clause in clauses if clause
            for option in re.findall(OPTION + r"(?: [a-z0-9,]+\b)?", CHANGES.sub("", clause[0]))}


@pytest.mark.parametrize("commands, expected", CASES.values(), ids=CASES)
def test_advice(tracer, commands, expected):
    tracer.run("strip", "-o", "stripped", tracer.programs / "heap")
    tracer.write("dump.csv", as_text([HEADER, [
        "1", "MALLOC", "PTA", "N/A", "5", "7", "7", "0", "0x10", "{addr:0x10,size:8}", "", ""]]))
    for command in commands:
        process = tracer.start(tracer.memtrace, *shlex.split(command))
        process.wait()
    text = " ".join((process.stderr + process.stdout).split()) + " "
    assert re.search(expected, text)
    # What is given to compare or report is no option of the recording.
    recorded = " ".join(commands[:1]).partition(" echo ")[0] + " "
    assert not [option for option in advised_options(text) if f"{option} " in recorded]


def test_the_rule_finds_advice_that_does_not_fit():
    assert advised_options("No steps. To take them, record with --analysis leaks; or call it.") == {
        "--analysis leaks"}
