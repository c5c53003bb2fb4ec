"""`memtrace APP`, and msMemScope's command lines."""
import pytest

from harness.events import read_rows, tables

pytestmark = pytest.mark.engine("ptrace")


def run(tracer, *arguments, status=0):
    return tracer.run(tracer.memtrace, *arguments, status=status)


def test_a_program_is_profiled(tracer):
    process = run(tracer, "sh", "-c", 'echo "$@"; exit 3', "sh", "--help", "--compare", status=3)
    assert process.stdout == "--help --compare\n"
    [session] = tracer.sessions()
    assert (session / "report.html").exists()


def test_a_program_named_like_a_command(tracer):
    tracer.copy_program("gated", "report")
    tracer.run("env", f"PATH={tracer.folder}", tracer.memtrace, "--", "report")
    assert [session.name.split("-")[1] for session in tracer.sessions()] == ["report"]


def test_words_that_are_no_program(tracer):
    tracer.copy_program("gated", "app")
    assert "did you mean 'report'" in run(tracer, "reprot", "-i", "out", status=2).stderr
    assert "did you mean './app'" in run(tracer, "app", status=2).stderr
    assert "not a command" in run(tracer, "help", "gated", status=2).stderr
    assert "missing" in run(tracer, "./missing", status=127).stderr
    assert "APP" in run(tracer, "--help").stdout
    assert run(tracer, "-V").stdout == run(tracer, "--version").stdout != ""
    assert tracer.sessions() == []


@pytest.mark.parametrize("options, file", [
    ("--events=alloc,free,access,launch --level=kernel,op --call-stack=c,python "
     "--analysis=leaks,inefficient,decompose --output-path=out --format=csv", "events.csv"),
    ("--output=out --data-format=db --level=0 --steps=2,3 --log-level=warn", "events.db"),
    ("-o out --analysis=oom:30,leaks --call-stack=c:1000,python:1000 -v --", "report.csv"),
    ("-o out --analysis=none --events=none --debug", "report.csv"),
])
def test_msmemscope_options(tracer, options, file):
    run(tracer, *options.split(), "stepping", "leaky", 5)
    [session] = tracer.sessions("out")
    assert (session / file).exists()
    assert "leak_pages" in (session / "report.csv").read_text()


def profile(tracer, options, *program):
    process = run(tracer, "-o", "out", *options.split(), *program)
    return process.stderr, tracer.sessions("out")[-1]


@pytest.mark.parametrize("options, settings", [
    ("--level=0，kernel --events=alloc,，launch --steps=2，3 --call-stack=c:0，python:7",
     {"Levels": "op,kernel", "Events": "alloc,free,launch", "Call Stack Depth": 0}),
    ("--call-stack= --analysis=inefficient --events=alloc",
     {"Events": "alloc,free,launch,access", "Call Stack Depth": 0}),
    ("--events=launch,none --call-stack=c:1000", {"Events": "alloc,free", "Call Stack Depth": 512}),
])
def test_values_have_the_meaning_of_msmemscope(tracer, options, settings):
    details = tables(tracer, profile(tracer, options, "stepping", "leaky", 5)[1])["PROFILE DETAILS"]
    assert {name: details[name] for name in settings} == settings


def test_none_turns_off_the_analyses_and_the_file(tracer):
    program = "stepping", "leaky", 9
    assert "STEP LEAKS" in (profile(tracer, "", *program)[1] / "report.csv").read_text()
    options = "--analysis=leaks,none --events=none --format=csv"
    messages, session = profile(tracer, options, *program)
    assert "STEP LEAKS" not in (session / "report.csv").read_text()
    assert "none overrides" in messages and "no file of events" in messages
    assert not (session / "events.csv").exists()


def test_the_file_of_a_python_program_with_a_pool_leaves_out_the_host(tracer):
    program = "/usr/bin/python3", "-S", "-c", "import os; os.execlp('marks', 'marks', 'pool')"

    def types(session):
        return {row[2] for row in read_rows(session / "events.csv") if row[1] == "MALLOC"}

    def pools(report):
        return [row for row in report["MEMORY SUMMARY"] if row["LAYER"] == "pool"]

    messages, session = profile(tracer, "--format=csv", *program)
    assert types(session) == {"PTA"} and "--layers all" in messages
    imported = tables(tracer, session / "events.csv")
    assert pools(imported) == pools(tables(tracer, session)) != []
    assert imported["PROFILE DETAILS"]["Complete"] == "yes"
    assert "heap,mapping" in imported["PROFILE DETAILS"]["Note"][0]

    messages, session = profile(tracer, "--format=csv --layers=all", *program)
    assert types(session) == {"PTA", "HOST", "MAPPING"} and "--layers" not in messages


def test_log_levels_and_late_options(tracer):
    program = "echo", "--analysis=leaks"
    process = run(tracer, "--log-level=warning", *program)
    assert process.stdout == "--analysis=leaks\n"
    assert "put it before the program" in process.stderr and "launching" not in process.stderr
    assert "memtrace: " not in run(tracer, "-q", *program).stderr
    assert "put it before" not in run(tracer, "--", *program).stderr
    assert "--log-level: 'loud'" in run(tracer, "--log-level=loud", "true", status=125).stderr


def test_compare(tracer):
    for size in 1, 2:
        tracer.collect("gated", "leak", size, options=["-o", size])
    run(tracer, "--compare", "--input-path=1,2")
    assert (tracer.sessions("2")[0] / "compare.csv").exists()
    run(tracer, "--compare", "--input=2，1", "--output-path=new/folder")
    assert (tracer.folder / "new/folder/compare.html").exists()
    assert not (tracer.sessions("1")[0] / "compare.csv").exists()
    assert "no kernels" in run(tracer, "--compare", "-i", "1,2", "--level=1", status=2).stderr
    assert "two sessions" in run(tracer, "--compare", "--input=1", status=125).stderr
    assert "is for --compare" in run(tracer, "--input=1,2", status=125).stderr
