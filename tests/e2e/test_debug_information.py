"""Names and stacks, from each form that debug information is shipped in."""
import http.server
import os
import re
import threading

import pytest

from harness import machine
from harness.report import Report, frames

SOURCE = (machine.CHECKOUT / "tests/programs/names/inlined.c").read_text()
LINE = SOURCE[:SOURCE.index("HERE")].count("\n") + 1
STACK = ["grow_index", "open_table", "serve", "main"]
one_engine = pytest.mark.engine("ptrace")


def build(tracer, flags="", compiler="gcc"):
    tracer.write("inlined.c", SOURCE)
    command = f"{compiler} -O2 -g {flags}"
    tracer.run("sh", "-ec", f"{command} -c inlined.c -DFIRST_UNIT -o first.o; "
               f"{command} -c inlined.c -o second.o; "
               f"{compiler} -Wl,--build-id first.o second.o -o app")


def largest(report):
    return max(report.rows("TOP ALLOCATORS"), key=lambda row: row["BYTES"])


def assert_named(report):
    row = largest(report)
    assert frames(row)[:4] == STACK
    assert row["SOURCE"].endswith(f"/inlined.c:{LINE}")
    assert not report.notes


@one_engine
@pytest.mark.parametrize("compiler, version, packer", [
    ("gcc", 5, None), ("gcc", 4, None), ("clang", 5, None),
    ("gcc", 4, "dwp"), ("clang", 5, "llvm-dwp"), ("clang", 4, "llvm-dwp"),
])
def test_split_dwarf(tracer, compiler, version, packer):
    build(tracer, f"-gsplit-dwarf -gdwarf-{version}", compiler)
    if packer:
        tracer.run(machine.installed(packer), "first.dwo", "second.dwo", "-o", "app.dwp")
        tracer.run("rm", "first.dwo", "second.dwo")
    assert_named(tracer.collect("./app").report())


@one_engine
@pytest.mark.parametrize("replacement", [None, "fifo", "first.dwo"])
def test_missing_split_dwarf_gets_a_note(tracer, replacement):
    build(tracer, "-gsplit-dwarf")
    (tracer.folder / "second.dwo").unlink()
    if replacement == "fifo":
        os.mkfifo(tracer.folder / "second.dwo")
    elif replacement:
        tracer.run("cp", replacement, "second.dwo")
    report = tracer.collect("./app").report()
    assert frames(largest(report))[:2] == ["serve", "main"]
    assert "second.dwo, the split debug information" in report.notes


@one_engine
@pytest.mark.parametrize("flags, files", [("", ["app"]), ("-gsplit-dwarf", ["app", "second.dwo"])],
                         ids=["whole", "split"])
def test_sections_compressed_with_zstd(tracer, flags, files):
    build(tracer, flags)
    for file in files:
        tracer.run("objcopy", "--compress-debug-sections=zstd", file)
        assert "ZSTD" in tracer.run("readelf", "-t", file).stdout
    assert_named(tracer.collect("./app").report())


@one_engine
@pytest.mark.parametrize("damage, stack", [("true", "serve <- main <- "),
                                           ("truncate -s 99 mini.xz", "app+0x")])
def test_mini_debug_info(tracer, damage, stack):
    build(tracer)
    tracer.run("sh", "-ec", f"objcopy --only-keep-debug app mini; strip -g mini; xz mini; {damage};"
               "strip app; objcopy --add-section .gnu_debugdata=mini.xz app")
    assert largest(tracer.collect("./app").report())["CALL STACK"].startswith(stack)


@pytest.mark.parametrize("compiler, afterwards", [
    ("gcc", "true"),
    ("clang", "objcopy --only-keep-debug --compress-debug-sections app app.debug; strip app; "
              "objcopy --add-gnu-debuglink=app.debug app"),
], ids=["own", "in_debug_file"])
def test_unwind_rules_only_in_debug_frame(tracer, compiler, afterwards):
    build(tracer, "-fno-asynchronous-unwind-tables -fno-unwind-tables", compiler)
    assert ".debug_frame" in tracer.run("readelf", "-S", "app").stdout
    tracer.run("sh", "-ec", afterwards)
    report = tracer.collect("./app").report()
    assert_named(report)
    assert frames(largest(report))[-1] == "_start"


class DebuginfodDouble(http.server.HTTPServer):
    """Serves one debug file, on loopback."""

    def __init__(self, build_id, contents):
        self.requests = requests = []

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                requests.append(self.path)
                body = contents if self.path == f"/buildid/{build_id}/debuginfo" else b""
                self.send_response(200 if body else 404)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

        super().__init__(("127.0.0.1", 0), Handler)
        self.setting = f"DEBUGINFOD_URLS=http://127.0.0.1:{self.server_port}"


@pytest.fixture
def server(tracer):
    build(tracer)
    build_id = re.search(r"Build ID: (\w+)", tracer.run("readelf", "-n", "app").stdout)[1]
    with DebuginfodDouble(build_id, (tracer.folder / "app").read_bytes()) as server:
        tracer.run("strip", "app")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@one_engine
def test_debuginfod_is_asked_only_on_request_and_its_cache_is_always_read(tracer, server):
    def memtrace(*arguments):
        return tracer.run("env", server.setting, tracer.memtrace, *arguments)

    def report(*options):
        return Report(session, memtrace("report", "-i", session, *options))

    memtrace("collect", "./app")
    (session,) = tracer.sessions()
    assert largest(report())["FUNCTION"].startswith("app+0x")
    assert not server.requests

    assert_named(report("--debuginfod"))
    server.requests.clear()
    assert_named(report())
    assert not server.requests

    recording = tracer.collect("./app")
    tracer.run("mv", ".cache/debuginfod_client", "copy")
    assert_named(recording.report())
    assert largest(report())["FUNCTION"].startswith("app+0x")
    assert_named(report("--symbol-path", "copy"))


def test_debuginfod_without_a_server_is_explained(workspace):
    session = machine.CHECKOUT / "tests/sessions/format-1/python"
    done = workspace.run(workspace.memtrace, "report", "-i", session, "--print-only",
                         "--debuginfod", status=2)
    assert "--debuginfod: set DEBUGINFOD_URLS" in done.stderr
