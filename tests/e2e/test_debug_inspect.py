"""The commands of `memtrace debug` that look at a stopped program."""
import contextlib
import re
from pathlib import Path

import pytest

from harness import machine
from harness.terminal import Terminal

SOURCES = Path(__file__).parents[1] / "programs"

SCRIPT = """\
import sys, threading, time
def idle():
    ready.set()
    time.sleep(60)
def load():
    return bytearray(30 << 20)
ready = threading.Event()
threading.Thread(target=idle, daemon=True).start()
ready.wait()
while 4 not in [frame.f_lineno for frame in sys._current_frames().values()]: time.sleep(0.01)
kept = load()
del kept
again = bytearray(40 << 20)
"""


def place(comment, source="inspected.c"):
    lines = (SOURCES / source).read_text().splitlines()
    return f"{source}:{1 + next(i for i, line in enumerate(lines) if f'/* {comment} */' in line)}"


def debug(workspace, program, commands, environment=()):
    """Runs the commands and then the rest of the program, and gives the answer of each."""
    workspace.write("script", "".join(f"{command}\n" for command in commands))
    process = workspace.start("env", *environment, workspace.memtrace, "debug", "--batch", "-x",
                              "script", "--", *program)
    process.wait()
    answers = re.split(r"(?m)^\(memtrace\) .*\n", process.stderr)
    assert len(answers) == len(commands) + 1, process
    return answers[1:]


def answers_at_the_end(workspace, *commands):
    return debug(workspace, ["inspected"], ["break look_here", "run", *commands])[2:]


def functions(stack):
    return re.findall(r"#\d+ +(\S+)", stack)


def values(answer):
    return " ".join(re.findall(r"(?m)^0x\w+:(.*)", answer)).split()


def test_stack_and_block_of_an_event(workspace):
    *_, stack, owner, memory = debug(workspace, ["inspected"], [
        "break alloc layer heap size >= 3M", "run", "bt", "whois", "x 2 int32"])
    assert functions(stack)[:2] == ["make_weights", "main"]
    assert functions(stack)[-1] == "_start"
    assert place("the weights") in stack
    assert "at offset 0 of a live heap block of 3145728 bytes" in owner
    assert values(memory) == ["0", "0"]


def test_stacks_of_threads_that_are_caught_in_the_hooks(workspace):
    rounds = 40
    answers = debug(workspace, ["inspected", "churn"],
                    ["break look_here", "run", *["bt all", "continue"] * rounds])
    stacks = [functions(stack) for answer in answers[2::2]
              for stack in answer.split("Thread ")[1:]]
    assert "[unwinding failed]" not in "".join(answers)
    assert sum(stack[:2] == ["look_here", "main"] for stack in stacks) == rounds
    assert sum(stack[-3:-1] == ["churn", "start_thread"] for stack in stacks) == 3 * rounds
    assert not [name for stack in stacks for name in stack if name.startswith("0x")]


def test_python_frames(workspace):
    workspace.write("app.py", SCRIPT)
    *_, stack, stacks, blocks, _, _, owner = debug(workspace, ["/usr/bin/python3", "app.py"], [
        "break alloc layer heap size >= 30M", "run", "bt", "bt all", "blocks 1 heap",
        "break free $block", "continue", "whois"])
    assert re.search(r"load at \S*app.py:6 \[Python\]\n#\d+ +<module> at \S*app.py:11 ", stack)
    assert re.search(r"idle at \S*app.py:4 \[Python\]\n#\d+ +Thread.run at", stacks)
    assert re.search(r" load at \S*app.py:6\n", blocks)
    allocated, freed = owner.split("Freed by")[:2]
    assert "app.py:6" in allocated and "app.py:12" in freed


def test_blocks_and_who_had_them(workspace):
    blocks, mappings, live, past, stale, moved, hole, variable, nowhere = answers_at_the_end(
        workspace, "blocks 2 HEAP", "blocks mapping", "whois *weights+4k",
        "whois *weights+0x300008", "whois *stale+16", "whois *moved", "whois *unmapped+8200",
        "whois longs+8", "whois 0x10")
    rows = re.findall(r"0x\w+ +(\d+) +\d+  (\w+) at \S*/(\S+)", blocks)
    assert rows == [("3145728", "make_weights", place("the weights")),
                    ("2097152", "drop_others", place("the move"))]
    assert "mapping on host" not in blocks
    assert re.findall(r" (\d+) +\d+  make_others", mappings) == ["8192", "4096"]
    assert "at offset 4096 of a live heap block of 3145728 bytes" in live
    assert place("the weights") in live and "Freed" not in live
    assert "8 bytes past the end of a live heap block of 3145728 bytes" in past

    allocated, freed = stale.split("Freed by")
    assert "at offset 16 of a freed heap block of 50000 bytes" in allocated
    assert place("the stale block") in allocated and place("the early free") in freed
    assert len(set(re.findall(r"by thread (\d+)", stale))) == 2
    assert place("the move") in moved.split("Freed by")[1]
    assert "offset 8 of a freed mapping block" in hole and place("the hole") in hole
    assert "it is longs+8 in " in variable
    assert "nothing is mapped there" in nowhere


def test_memory_in_each_type(workspace):
    expected = {
        "halves float16": "1 -2.5 65504 5.9605e-08 inf",
        "BFloat16[] &brain_floats": "1 -3.141",
        "3 float32 *weights+4": "1.1 2.1 3.1",
        "doubles float64": "0.1 -1e+300",
        "longs int64": "-9223372036854775808 -1 7",
        "longs+8 uint64 1": "18446744073709551615",
        "longs+12 int32": "-1 7 0",
        "longs+12 uint32": "4294967295 7 0",
        "halves 2 int16": "15360 -16128",
        "halves 2 uint16": "15360 49408",
        "halves+2 2 int8": "0 -63",
        "halves+2 2 uint8": "0 193",
        "brain_floats": "80 3f 49 c0",
    }
    *answers, text, cut = answers_at_the_end(
        workspace, *(f"x {words}" for words in expected), "x greeting string",
        "x *last_page+4092 8")
    assert [" ".join(values(answer)) for answer in answers] == list(expected.values())
    assert "\033" not in text and re.fullmatch(r'0x\w+: "red.+\[31m.+line"\n', text)
    assert ": 00 00 00 00\n" in cut and "no memory that can be read" in cut


def test_mistakes_get_a_message_and_the_next_command_runs(workspace):
    expected = {
        "x 0x10": "no memory that can be read at 0x10",
        "x 0xffffffffffffffff 9": "no memory that can be read",
        "x 0xzz": "'0xzz' is not a 64-bit number",
        "x deadbeef": "an address begins with 0x",
        "x halves float17": "The types are float16",
        "x halves 9999999": "count from 1 to 65535",
        "x halves+": "is not an offset",
        "x": "this stop is not at a block",
        "whois '\033[2Jnothing'": "no global variable or function is called",
        "whois *0x8": "there is no memory at 0x8",
        "bt 1": "has no thread 1",
        "blocks hepa": "hepa",
        "image": "'image' takes",
        "image add missing.debug": "No such file",
        "image add script": "not an ELF file",
        "image load -f script": "takes -f FILE and -s SLIDE",
    }
    answers = answers_at_the_end(workspace, *expected)
    for answer, message in zip(answers, expected.values()):
        assert message in answer and "\033" not in answer


def test_device_memory_is_not_taken_for_the_hosts(workspace):
    *_, memory, owner = debug(workspace, [machine.built("cuda-user"), "plain"],
                              ["break alloc layer device", "run", "x float32", "whois $block+1"])
    assert "in the memory of cuda:0, which the host cannot read" in memory
    assert "at offset 1 of a live device block" in owner


@pytest.fixture
def stripped(workspace):
    """./app has no symbols, and "its symbols" has them."""
    workspace.run("objcopy", "--only-keep-debug", workspace.programs / "inspected", "its symbols")
    workspace.run("objcopy", "--strip-all", workspace.programs / "inspected", "app")
    return workspace


def test_image_add_names_what_is_stripped(stripped):
    *_, before, added, after, blocks, images, _, _, memory = debug(stripped, ["./app"], [
        "break alloc layer heap size >= 3M", "run", "bt", "image add 'its symbols'", "bt",
        "blocks heap", "image list", "break look_here", "continue", "x longs+16 int64"])
    assert functions(before)[0].startswith("app+0x")
    assert "has the symbols of" in added
    assert place("the weights") in after and place("the weights") in blocks
    assert "/app, symbols in its symbols" in images
    assert values(memory) == ["7"]


def test_launch_kernel_path_serves_breakpoints(stripped):
    *_, stack = debug(stripped, ["./app"], [f"break {place('the early free')}", "run", "bt"],
                      environment=["LAUNCH_KERNEL_PATH=its symbols"])
    assert place("the early free") in stack


def test_report_takes_a_file_as_symbol_path(stripped):
    stripped.run(stripped.memtrace, "collect", "./app")
    report = [stripped.memtrace, "report", "-i", *stripped.folder.glob("memtrace-app-*")]
    assert place("the weights") not in stripped.run(*report).stdout
    assert place("the weights") in stripped.run(*report, "--symbol-path", "its symbols").stdout


def test_image_load_places_code_that_the_program_has_copied(workspace):
    kernel = workspace.programs / "plugins/libplaced.so"
    *_, astray, _, _, _, entered, _, stack, blocks = debug(
        workspace, ["inspected", "place", kernel],
        ["break alloc layer heap size >= 5M", "break look_here", "run",
         f"image load -f {kernel} -s 0x1000", f"image load -f {kernel} -s 0x20000000",
         "break placed_kernel", "continue", "bt", "continue", "bt", "blocks 1 heap"])
    assert "nothing is mapped at 0x1000" in astray
    assert functions(entered)[:3] == functions(stack)[:3] == ["placed_kernel", "run_placed", "main"]
    assert place("the kernel's block", "placed_kernel.c") in stack
    assert "placed_kernel at" in blocks


def test_gdb_gets_the_process_and_gives_it_back(workspace):
    machine.installed("gdb")
    *_, seen, stack, memory, owner, end = debug(workspace, ["inspected"], [
        "break alloc layer heap size = 2M", "run",
        "gdb -nx -batch -ex 'print old == moved' -ex 'set var longs[2] = 9' "
        f"-ex 'advance {place('the early free')}' -ex next",
        "bt", "x longs+16 int64", "whois *stale", "continue"])
    assert "$1 = 1" in seen and "memtrace has process" in seen
    assert functions(stack)[0] == "drop_others" and place("the hole") in stack
    assert values(memory) == ["9"]
    assert "The recording has gaps" in owner
    assert "status 0" in end


def test_gdb_at_the_real_prompt_runs_a_loop_back_to_the_same_place(workspace):
    machine.installed("gdb")
    workspace.write("loop.py", "import os\nwhile True: bytearray(9999), os.getppid()\n")
    with contextlib.closing(Terminal(workspace, rows=100)) as terminal:
        terminal.type(workspace.memtrace, "debug /usr/bin/python3 loop.py")
        for line, answer in [
            ("break getppid", r"Breakpoint 1: getppid.*\n\(memtrace\)$"),
            ("run", r"in \w*getppid.*\n\(memtrace\)$"),
            ("gdb -nx -ex 'set confirm off' -ex 'break getppid' -ex 'ignore 1 5'", r"^\(gdb\)$"),
            ("continue", r"^Breakpoint 1, [\s\S]*^\(gdb\)$"),
            ("quit", r"has run meanwhile[\s\S]*^memtrace has process .*\n\(memtrace\)$"),
            ("quit", "^Killed process"),
        ]:
            terminal.expect(r"^\((memtrace|gdb)\)$")
            terminal.type(line)
            terminal.expect(answer)
        terminal.expect(r"^Killed process[\s\S]*^prompt>$")


def test_holders_and_lost_blocks(workspace):
    *_, held, one, nothing, lost, wrong, _, more = debug(workspace, ["holding"], [
        "break look_here", "run", "holders *newest+8", "holders *newest 1", "holders 0x10", "lost",
        "lost many", "continue", "lost 1"])
    assert "a block of 200 bytes" in held and "which is reachable" in held
    assert re.findall(r"(?m)^  (\S+), by the pointer", held) == ["newest", "server->sessions[i]"]
    assert functions(held)[:2] == ["open_sessions", "main"]
    assert one.count("by the pointer") == 1 and "and more" in one
    assert "is in no live block" in nothing
    assert lost.startswith("Lost: 400 bytes in 10 blocks, and 10000 bytes indirectly.")
    assert functions(lost)[:2] == ["lose_requests", "main"]
    assert "'many' is not" in wrong
    assert more.startswith("Lost: 1600 bytes in 40 blocks") and "And 1 more" in more


def test_a_block_that_is_being_allocated_is_not_lost(workspace):
    *_, lost, held = debug(workspace, ["holding"],
                           ["break alloc size == 100008", "run", "lost", "holders"])
    assert lost.startswith("Nothing is lost")
    assert "100008 bytes" in held and "which is reachable" in held
