"""FUNCTION and SOURCE are the program's own, whatever library allocates for it."""
import re

import pytest

from harness import machine

SOURCES = machine.CHECKOUT / "tests/programs/names"
pytestmark = pytest.mark.engine("ptrace")


def marked_lines(source):
    """The line that says HERE in each function named use_*."""
    lines = {}
    for number, line in enumerate((SOURCES / source).read_text().splitlines(), 1):
        if names := re.findall(r"\buse_\w+", line):
            function = names[0]
        if "HERE" in line:
            lines[function] = number
    return lines


def attributed(report):
    """Each pair of a use_* function and what a row with it in the stack is attributed to."""
    return {(match[1], re.sub(r"^(core|through_std)::|\(\)$", "", row["FUNCTION"]),
             row["SOURCE"].rpartition("/")[2])
            for row in report.rows("TOP ALLOCATORS", None)
            if (match := re.search(r"\b(use_\w+)(\(\))? <- ", row["CALL STACK"]))}


@pytest.mark.parametrize("program, source", [
    ("through-libraries", "through_libraries.c"),
    ("through-headers", "through_headers.cpp"),
    ("through-headers-static", "through_headers.cpp"),
    ("through-std", "through_std.rs"),
])
def test_the_calling_line_is_named(tracer, program, source):
    assert attributed(tracer.collect(program).report()) == {
        (function, function, f"{source}:{line}")
        for function, line in marked_lines(source).items()}


def test_rust_without_lines_names_its_own_function(tracer):
    assert attributed(tracer.collect("through-std-no-lines").report()) == {
        (function, function, "") for function in marked_lines("through_std.rs")}


def test_stripped_program_is_named_before_the_c_library(tracer):
    tracer.run("strip", "-o", "app", tracer.programs / "through-libraries")
    rows = [row for row in tracer.collect("./app").report().rows("TOP ALLOCATORS")
            if re.search("regcomp|opendir|getdelim", row["CALL STACK"])]
    assert {row["MODULE"] for row in rows} == {"app"}


def test_own_code_names_a_library(tracer):
    rows = tracer.collect("through-libraries").report("--own-code", "libsqlite3").rows(
        "TOP ALLOCATORS")
    modules = {row["MODULE"].partition(".")[0] for row in rows if "use_sqlite" in row["CALL STACK"]}
    assert "libsqlite3" in modules
    assert {row["FUNCTION"] for row in rows if "use_glib" in row["CALL STACK"]} == {"use_glib"}


PACKAGES = "venv/lib/python3.11/site-packages"
BYTES = 3_000_001
INSTALLED = {
    f"{PACKAGES}/helper/__init__.py": f"def make():\n    return bytearray({BYTES - 1})\n",
    f"{PACKAGES}/click/__init__.py": "def command(run):\n    return lambda: run()\n",
    f"{PACKAGES}/my_app/__init__.py": "",
    f"{PACKAGES}/my_app/cli.py": "import click, helper\n@click.command\ndef main():\n"
                                 "    global kept\n    kept = helper.make()\n",
    f"{PACKAGES}/my_app/__main__.py": "from my_app.cli import main\nmain()\n",
    f"{PACKAGES}/runner/__init__.py": "import sys\ndef main():\n    __import__(sys.argv[1])\n",
    "venv/bin/my-app": "import sys\nfrom my_app.cli import main\nsys.exit(main())\n",
    "venv/bin/runner": "import sys\nfrom runner import main\nsys.exit(main())\n",
    "bin/tool": "import helper\nkept = helper.make()\n",
    "job.py": "from my_app.cli import main\nmain()\n",
}


@pytest.fixture
def python(tracer):
    for name, text in INSTALLED.items():
        (tracer.folder / name).parent.mkdir(parents=True, exist_ok=True)
        tracer.write(name, text)
    return ["env", f"PYTHONPATH={tracer.folder / PACKAGES}:.", "/usr/bin/python3", "-S"]


def source_of_block(report):
    (row,) = [row for row in report.rows("TOP ALLOCATORS") if row["BYTES"] == BYTES]
    return row["SOURCE"]


@pytest.mark.parametrize("arguments, source", [
    (["venv/bin/my-app"], "/my_app/cli.py:5"),
    (["-m", "my_app"], "/my_app/cli.py:5"),
    ([f"{PACKAGES}/my_app/__main__.py"], "/my_app/cli.py:5"),
    (["job.py"], "/job.py:2"),
    (["bin/tool"], "/bin/tool:2"),
    (["venv/bin/runner", "job"], "/job.py:2"),
], ids=["console_script", "module", "file", "own_script", "own_script_in_bin", "launcher"])
def test_entry_points_package_is_the_users_code(tracer, python, arguments, source):
    report = tracer.collect(*python, *arguments, threshold="1m").report()
    assert source_of_block(report).endswith(source)


def test_own_code_names_further_packages(tracer, python):
    recording = tracer.collect(*python, "job.py", threshold="1m")
    for name, source in [("my-app", "/cli.py:5"), ("my_app.cli", "/cli.py:5"), ("my", "/job.py:2"),
                         ("venv", "/job.py:2"), (tracer.folder / "venv", "/helper/__init__.py:2")]:
        assert source_of_block(recording.report("--own-code", name)).endswith(source)

    tracer.run(tracer.memtrace, "export", "-i", recording.session, "--format", "massif", "-o",
               "stacks", "--own-code", "my_app")
    largest = re.findall(r"^ n\d+: (\d+) (.*)", (tracer.folder / "stacks").read_text(), re.M)
    assert "cli.py:5" in max(largest, key=lambda node: int(node[0]))[1]
    top = tracer.run(*tracer.command("--own-code", "my_app", "--", *python, "-c",
                                     "import job, os; os._exit(0)", verb="top", threshold="1m"))
    assert "cli.py:5" in top.stdout + top.stderr
    check = tracer.run(tracer.memtrace, "check", "-i", recording.session, "--max-peak", "1m",
                       "--own-code", "my_app", status=1)
    assert "cli.py:5" in check.stdout
