"""`make check-programs`: well-known programs, at default settings, against an untraced run.

Add PYTEST_FLAGS=-rP to read each summary.
"""
import re
import shutil
import time
from pathlib import Path
from typing import NamedTuple

import pytest

from harness.machine import CHECKOUT, require
from harness.process import wait_until
from harness.snapshots import snapshot_of
from harness.valgrind import lost_by_valgrind, lost_in

pytestmark = pytest.mark.third_party

POSTGRES = max(Path("/usr/lib/postgresql").glob("*/bin"), default="/usr/lib/postgresql/*/bin")
GO_SOURCE = "/usr/lib/go/src/net/http"
WARM_UP_SECONDS = 15


class Job(NamedTuple):
    command: str
    # A pattern for one of its stacks, and the least share of whole ones.
    stack: str
    whole: float = 100
    status: int = 0
    # Shell commands, untraced: one that precedes each run, and one that prints what it wrote.
    before: str = "true"
    after: str = "true"


JOBS = {
    "git": Job("git -C repository gc --aggressive --quiet", r"deflateInit.* <- git\+",
               before=f"rm -rf repository && cp -rL {GO_SOURCE} repository && cd repository && "
                      "git init -q && git add . && git -c user.name=a -c user.email=a@b "
                      "commit -qm first",
               after="cd repository && git fsck && git ls-tree -r HEAD && git count-objects"),
    "perl": Job("perl work.pl", r"Storable\.so\+.* <- Perl_runops_standard <- perl_run", status=7),
    "node": Job("node work.js", r"deflateInit.* <- node::Start", whole=98, status=3),
    "java": Job("java -cp . Work", r"Java_java_util_zip_Deflater_init", whole=0,
                before="test -e Work.class || javac Work.java"),
    "java-frame-pointers": Job("java -XX:+PreserveFramePointer -cp . Work",
                               r"Deflater_init <- 0x.* <- JavaMain", whole=98,
                               before="test -e Work.class || javac Work.java"),
    "ffmpeg": Job("ffmpeg -v error -nostdin -f lavfi -i testsrc=duration=2 -f lavfi "
                  "-i sine=duration=2 -c:v libx264 -c:a aac -threads 2 -f framemd5 -",
                  r"x264_encoder_open.* <- avcodec_open2"),
    "make": Job("make -s -j4 -f build.mk", r"xmalloc <- .*toplev::main",
                before="rm -f *.o sum", after="./sum && cksum *.o"),
    "ripgrep": Job(f"rg --threads 4 --count --no-filename ^package.http$ {GO_SOURCE}/",
                   r"rg\+0x"),
    "go": Job("go list -deps net/http", r"pthread_create.* <- go\+0x", whole=0),
    "numpy": Job("/usr/bin/python3 arrays.py", r"_multiarray_umath.* <- solve <- ", whole=90),
}


@pytest.fixture(autouse=True)
def inputs(tracer):
    for path in (CHECKOUT / "tests/third_party/inputs").iterdir():
        tracer.write(path.name, path.read_text())


def assert_sensible(recording, stack, whole=100, gap=None):
    report = recording.report(cutoff=1000)
    print(report.screen)
    if gap:
        report.assert_incomplete(gap)
    else:
        report.assert_complete()
    assert report.details["Lost Events"] == 0
    assert float(report.details["Whole Stacks (%)"]) >= whole
    assert any(re.search(stack, row["CALL STACK"]) for row in report.rows("TOP ALLOCATORS", None))


@pytest.mark.parametrize("name", JOBS)
def test_job(tracer, name):
    job = JOBS[name]
    command = job.command.split()
    require(command[0])

    tracer.run("sh", "-c", job.before)
    untraced = tracer.run(*command, status=job.status)
    written = tracer.run("sh", "-c", job.after).stdout
    assert untraced.stdout or written

    tracer.run("sh", "-c", job.before)
    recording = tracer.collect(*command, threshold=None, status=job.status)
    assert recording.target.stdout == untraced.stdout
    assert tracer.run("sh", "-c", job.after).stdout == written
    assert_sensible(recording, job.stack, job.whole)


@pytest.mark.parametrize("command, function", [
    ("node --perf-basic-prof --interpreted-frames-native-stack buffers.js", "fillCache"),
    ("java -XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit "
     "-Xbatch Buffers.java", "void Buffers.fillCache"),
], ids=["node", "java"])
def test_perf_map_names_the_programs_function(tracer, command, function):
    require(command.split()[0])
    recording = tracer.collect(*command.split(), threshold="1900")
    Path(f"/tmp/perf-{int(recording.target.stdout)}.map").unlink()
    rows = recording.report().rows("TOP ALLOCATORS", function=function)
    assert sum(row["COUNT"] for row in rows if row["BYTES"] == 2000 * row["COUNT"]) > 1000


def test_go_program_without_c(tracer):
    require("gofmt")
    command = "gofmt", f"{GO_SOURCE}/server.go"
    recording = tracer.collect(*command, threshold=None)
    assert recording.target.stdout == tracer.run(*command).stdout
    report = recording.report()
    print(report.screen)
    assert report.details["Lost Events"] == 0
    report.assert_incomplete("Go code")


def test_attach_to_a_jvm(tracer):
    job = JOBS["java"]
    require("javac")
    tracer.run("sh", "-c", job.before)
    jvm = tracer.start(*job.command.split()).expect("\n")
    untraced = jvm.stdout
    recording = tracer.attach(jvm, threshold=None)
    jvm.resume().expect(untraced * 2)
    recording.interrupt()
    assert jvm.resume().finish().stdout == untraced * 3
    assert_sensible(recording, job.stack, job.whole)


class Redis:
    stack = r"Command <- .*aeMain"

    def __init__(self, tracer):
        require("redis-server")
        self.tracer = tracer
        self.command = "redis-server", "--port", 0, "--unixsocket", "redis.sock", "--save", ""

    def ask(self, *words):
        return self.tracer.output("redis-cli", "-s", "redis.sock", *words)

    def is_ready(self):
        return (self.tracer.folder / "redis.sock").exists()

    def load(self):
        self.ask("flushall")
        self.tracer.run("redis-benchmark", "-s", "redis.sock", "-q", "-c", 4, "-n", 3000,
                        "-d", 2000, "-t", "set,get,lpush")
        script = "return redis.sha1hex(table.concat(redis.call('lrange', 'mylist', 0, -1)))"
        return self.ask("llen", "mylist") + self.ask("eval", script, 0)

    def steady_load(self):
        return ("redis-benchmark", "-s", "redis.sock", "-q", "-l", "-c", 20, "-n", 20000,
                "-r", 10000, "-d", 300, "-t", "set,get,incr,lpush,lpop,hset,sadd,zadd")

    def stop(self):
        self.ask("shutdown", "nosave")


class Nginx:
    stack = r"ngx_output_chain <- .*ngx_process_events_and_timers <- .*ngx_spawn_process"

    def __init__(self, tracer):
        require("nginx")
        self.tracer = tracer
        self.command = "nginx", "-e", "stderr", "-p", tracer.folder, "-c", "nginx.conf"
        tracer.write("page.txt", "".join(f"line {number}\n" for number in range(5000)))

    def is_ready(self):
        pid_file = self.tracer.folder / "nginx.pid"
        pid = pid_file.exists() and pid_file.read_text().strip()
        return pid and len(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()) == 2

    def load(self):
        return self.tracer.output("curl", "-sSf", "--compressed", "--unix-socket", "nginx.sock",
                                  "-H", "Connection: close", "http://localhost/page.txt?[1-200]")

    def steady_load(self):
        return ("sh", "-c", "while curl -sSf --compressed --unix-socket nginx.sock --parallel "
                            "'http://localhost/page.txt?[1-500]' >/dev/null; do :; done")

    def stop(self):
        self.tracer.run(*self.command, "-s", "quit")


class Postgres:
    stack = r"standard_ExecutorRun <- .*PostgresMain"
    SQL = """
        select pg_sleep(1);
        create temporary table t as select i, md5(i::text) from generate_series(1, 20000) i;
        create index on t(md5);
        select count(*), md5(string_agg(md5, '' order by md5)) from t;
    """

    def __init__(self, tracer):
        require(f"{POSTGRES}/postgres")
        self.tracer = tracer
        self.data = tracer.folder / "data"
        self.data.mkdir()
        shutil.chown(self.data, tracer.uid or "nobody")
        # It refuses to run as root.
        self.as_user = tracer.without_root()
        tracer.run(*self.as_user, f"{POSTGRES}/initdb", "--no-sync", "-U", "test", self.data)
        self.command = (*self.as_user, f"{POSTGRES}/postgres", "-D", self.data, "-F",
                        "-h", "", "-k", self.data)

    def is_ready(self):
        pid_file = self.data / "postmaster.pid"
        return pid_file.exists() and "ready" in pid_file.read_text()

    def load(self):
        return self.tracer.output(f"{POSTGRES}/psql", "-h", self.data, "-U", "test", "-c", self.SQL,
                                  "postgres")

    def steady_load(self):
        pgbench = f"{POSTGRES}/pgbench", "-h", self.data, "-U", "test"
        self.tracer.run(*pgbench, "--initialize", "--scale", 4, "postgres")
        return *pgbench, "--client", 4, "--time", 600, "postgres"

    def stop(self):
        self.tracer.run(*self.as_user, f"{POSTGRES}/pg_ctl", "-D", self.data, "stop")


@pytest.fixture(params=[Redis, Nginx, Postgres], ids=lambda kind: kind.__name__.lower())
def server(request, tracer):
    return request.param(tracer)


def start_untraced(tracer, server):
    process = tracer.start(*server.command)
    wait_until(server.is_ready, "the server to start")
    return process, server.load()


def test_launch_a_server(tracer, server):
    process, answers = start_untraced(tracer, server)
    server.stop()
    process.finish()

    recording = tracer.launch(*server.command, threshold=None)
    wait_until(server.is_ready, "the server to start")
    assert server.load() == answers
    server.stop()
    assert_sensible(recording.finish(), server.stack)


def test_attach_to_a_server(tracer, server):
    process, answers = start_untraced(tracer, server)
    recording = tracer.attach(process, threshold=None)
    assert server.load() == answers
    recording.interrupt()
    assert server.load() == answers
    server.stop()
    process.finish()
    # PostgreSQL forks for each client, and this engine never stops what it has attached to.
    is_late = tracer.engine == "uprobe" and isinstance(server, Postgres)
    assert_sensible(recording, server.stack, gap="started after the attach" if is_late else None)


@pytest.mark.engine("ptrace")
def test_a_steady_server_is_not_accused(tracer, server):
    process, _ = start_untraced(tracer, server)
    load = tracer.start(*server.steady_load())
    time.sleep(WARM_UP_SECONDS)
    report = tracer.attach(process, options=["-d", 30], threshold=None).finish().report()
    print(report.screen)
    assert load.running
    server.stop()
    report.assert_complete()
    kinds = {row["KIND"] for row in report.rows("FINDINGS", None)}
    assert "peak" in kinds and not kinds & {"growing", "step leak", "lost"}


@pytest.mark.engine("ptrace")
def test_a_loaded_server_has_lost_nothing(tracer, server):
    process, _ = start_untraced(tracer, server)
    load = tracer.start(*server.steady_load())
    time.sleep(2)
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    for pid in [process.pid, *children] * 3:
        report = snapshot_of(tracer, pid)
        print(report.rows("HEAP SNAPSHOTS", None))
        assert "corrupt" not in report.notes
        assert "lost" not in {row["KIND"] for row in report.rows("FINDINGS", None)}, report.screen
    assert load.running
    server.stop()


@pytest.mark.engine("ptrace")
@pytest.mark.parametrize("command, runtime", [
    (["node", "-e", "setInterval(() => zlib.gzip(Buffer.alloc(1e5), () => {}), 1);"
                    "console.log()"], "V8"),
    (["java", "Work.java"], "a JVM")], ids=["node", "java"])
def test_a_runtime_is_not_accused_of_losses(tracer, command, runtime):
    require(command[0])
    process = tracer.start(*command).expect("\n")
    attached = tracer.attach(process, options=["-d", 2], threshold=None).finish().report()
    for report in attached, snapshot_of(tracer, process.pid):
        row, = report.rows("HEAP SNAPSHOTS", None)
        print(row)
        assert row["COUNT"] > 1000 and runtime in row["DOUBT"] and "corrupt" not in report.notes
        assert "lost" not in {row["KIND"] for row in report.rows("FINDINGS", None)}, report.screen


@pytest.mark.engine("ptrace")
@pytest.mark.parametrize("command", [
    "sort work.pl", "date", "expr 1 + 2", "tar cf archive work.pl", "perl -e 1",
    "as -o out.o main.s", "ld -r -o out.o main.o"], ids=lambda command: command.split()[0])
def test_as_much_is_lost_as_valgrind_finds(tracer, command):
    tracer.write("main.c", "int main(void) { return 0; }")
    tracer.run("sh", "-c", "gcc -S main.c && gcc -c main.c")
    count, size = lost_by_valgrind(tracer, *command.split())
    # A partly overwritten pointer hits a lost block in some runs, as the addresses vary.
    found = max(lost_in(tracer.collect(*command.split(), threshold=None).report())
                for _ in range(3))
    assert count and 0.99 * count <= found[0] <= count and 0.99 * size <= found[1] <= size
