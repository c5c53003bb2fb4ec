"""collect --listen, read by Prometheus, promtool and pprof."""
import contextlib
import json
import os
import re
import signal
import socket
import urllib.parse
from pathlib import Path

import pytest

from harness import machine
from harness.cgroup import Cgroup
from harness.metrics import Server, fetch, prometheus_tool
from harness.process import wait_until

LISTEN = ["--listen", "0"]
SOURCE = (machine.CHECKOUT / "tests/programs/scraped.c").read_text().splitlines()
LEAK = "scraped.c:%d" % next(n for n, line in enumerate(SOURCE, 1) if "/* the leak */" in line)
ptrace_only = pytest.mark.engine("ptrace")


def listen(tracer, *program, options=()):
    recording = tracer.launch(*program, options=[*LISTEN, *options], threshold=None)
    return recording, Server(recording.collector)


def has_leak(metrics):
    return metrics.total("line_live_bytes", function="leak_request")


def children(pid):
    pids = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    found = {}
    for child in pids:
        with contextlib.suppress(OSError):
            found[Path(f"/proc/{child}/comm").read_text().strip()] = int(child)
    return found


def is_refused(server):
    with socket.socket() as client:
        return client.connect_ex(server.endpoint) != 0


def check_with_promtool(tracer, metrics):
    tracer.write("metrics", metrics.text)
    check = tracer.run("sh", "-c", '"$0" check metrics <metrics', prometheus_tool("promtool"))
    assert not check.stdout + check.stderr


def pprof_total(tracer, url, *options):
    text = tracer.run(machine.installed("go"), "tool", "pprof", "-top", "-unit=B",
                      "-nodefraction=0", *options, url).stdout
    return int(re.findall(r"of (\d+)B? total", text)[0]), text


@ptrace_only
def test_prometheus_names_the_leaking_instance_and_line(tracer):
    services = [listen(tracer, "scraped", kind) for kind in ("healthy", "leaking", "healthy")]
    for recording, _ in services:
        recording.collector.expect("ready")
    targets = [server.address for _, server in services]
    tracer.write("prometheus.yml", json.dumps({
        "global": {"scrape_interval": "250ms"},
        "scrape_configs": [{"job_name": "shop", "static_configs": [{"targets": targets}]}]}))
    with socket.create_server(("127.0.0.1", 0)) as spare:
        address = "127.0.0.1:%d" % spare.getsockname()[1]
    tracer.start(prometheus_tool("prometheus"), "--config.file=prometheus.yml",
                 "--storage.tsdb.path=data", f"--web.listen-address={address}",
                 "--scrape.discovery-reload-interval=100ms"
                 ).expect("ready to receive", on_stderr=True)

    def query(text):
        answer = fetch(address, "/api/v1/query?" + urllib.parse.urlencode({"query": text}))
        return [row["metric"] for row in json.loads(answer.body)["data"]["result"]]

    moved_on = "changes(memtrace_last_record_timestamp_seconds[1h]) > 0"
    wait_until(lambda: len(query(moved_on)) == 3, "two readings of each service")
    wait_until(lambda: query("changes(memtrace_line_live_bytes[1h]) > 0"), "any change")
    (worst,) = query("topk(1, deriv(memtrace_line_live_bytes[1h]))")
    assert (worst["instance"], worst["function"]) == (targets[1], "leak_request")
    assert worst["source"].endswith(LEAK)


def test_metrics_and_profile_have_the_reports_totals(tracer):
    recording, server = listen(tracer, "scraped", "idle", options=["--no-snapshot"])
    assert server.endpoint[0] == "127.0.0.1"
    recording.collector.expect("ready")
    metrics = server.scrape_when(has_leak)
    check_with_promtool(tracer, metrics)
    processes = children(recording.collector.pid)
    (session,) = tracer.sessions()
    (ledger,) = [row for row in tracer.report(session).rows("MEMORY SUMMARY")
                 if row["PID"] == processes["scraped"]]

    # The 30 workers that have ended left 8 MiB each, which no longer counts.
    assert metrics.total("live_bytes", layer="heap") == ledger["TOTAL LIVE BYTES"] < 1 << 20
    assert metrics.total("line_live_bytes", layer="heap") == ledger["TOTAL LIVE BYTES"]
    assert "in_ended_worker" not in metrics.text and metrics.total("processes") == 1
    assert metrics.total("line_live_bytes", function="hold_small_blocks") == 100_000
    assert metrics.total("live_bytes", layer="mapping") > 0
    assert not metrics.find("line_live_bytes", layer="mapping", function="refresh_cache")
    assert (metrics.total("lost_events_total"), metrics.total("complete")) == (0, 1)
    status = Path(f"/proc/{processes['scraped']}/status").read_text()
    rss = int(re.findall(r"VmRSS:\s+(\d+)", status)[0]) * 1024
    assert 100_000 < metrics.total("resident_bytes", kind="anonymous") \
        < metrics.total("resident_bytes") <= rss + (1 << 20)

    url = f"http://{server.address}/debug/pprof/"
    total, text = pprof_total(tracer, url + "heap", "-lines")
    assert total == ledger["TOTAL LIVE BYTES"]
    assert re.search(rf"4096B .* leak_request \S*{LEAK}\n", text)
    assert pprof_total(tracer, url + "allocs")[0] == total + 256 * 1024
    assert pprof_total(tracer, url + "heap?layer=mapping")[0] \
        == metrics.total("live_bytes", layer="mapping")

    for method, path, expected in [
            ("HEAD", "/metrics", 200), ("POST", "/metrics", 405), ("DELETE", "/", 405),
            ("GET", f"/../{session.name}", 404), ("GET", "/debug/pprof/heap?pid=1", 404),
            ("GET", "/debug/pprof/heap?layer=%1b%ff", 400),
            ("GET", "/debug/pprof/heap?seconds=5", 400), ("GET", "/" + "x" * 40_000, 414)]:
        answer = fetch(server.address, path, method)
        assert answer.status == expected and answer.body.decode().strip().isprintable(), path

    rights = Path(f"/proc/{processes['memtrace-serve']}/status").read_text()
    assert re.search(r"^CapPrm:\s+0+$", rights, re.MULTILINE) and "TracerPid:\t0" in rights
    assert sorted(os.listdir(f"/proc/{processes['scraped']}/fd")) == ["0", "1", "2"]
    recording.finish()
    assert is_refused(server)


@ptrace_only
def test_odd_names_stay_text(tracer):
    # Its functions share one line, so only a copy without lines shows each of their names.
    tracer.run("objcopy", "--strip-debug", tracer.programs / "odd_text", "no_lines")
    (tracer.folder / "plugins").symlink_to(tracer.programs / "plugins")
    _, server = listen(tracer, "sh", "-c", "exec 3<&0; ./no_lines --pause <&3 & odd_text --pause")
    metrics = server.scrape_when(
        lambda now: now.total("line_live_bytes", layer="heap") >= 2 * 1200 * 4096)
    check_with_promtool(tracer, metrics)
    assert all(line.isprintable() for line in metrics.text.split("\n"))
    for number, name in [(9, "a\",=1+1,\"b;=2+2;'c"), (12, r"two\x0d\x0a=1+1\x0alines"),
                         (13, "bad \ufffd\ufffd größe 漢字"), (14, "%s%n $(id) `id` \\ ${HOME}")]:
        assert metrics.total("line_live_bytes", layer="heap", function=name) == number * 40960
    assert metrics.total("live_bytes", layer="pool", device=r"=1+1\x1b[2J</script>") == 480 * 4096
    assert metrics.total("line_live_bytes", layer="heap",
                         source="/odd/=1+1,\"'\\x1b[2J\\x0a\ufffd<b>.c:1") == 1200 * 4096


@ptrace_only
def test_series_and_labels_are_bounded(tracer):
    name = "f" * 200 + "ü" * 200 + "end"
    tracer.write("lines.py", f"def {name}():\n    return [\n"
                 + "".join(f"        bytes({n} << 21),\n" for n in range(1, 31))
                 + f"    ]\nheld = {name}()\ninput()\n")
    _, server = listen(tracer, "python3", "lines.py", options=["--no-snapshot"])
    metrics = server.scrape_when(lambda now: now.total("live_bytes", layer="heap") > 465 << 21)
    lines = metrics.find("line_live_bytes", layer="heap")
    assert [value >> 21 for _, value in lines] == list(range(30, 10, -1))
    assert {labels["function"] for labels, _ in lines} == {name[:126] + "..." + name[-126:]}


@ptrace_only
def test_no_client_stalls_the_recording(tracer):
    recording, server = listen(tracer, "scraped", "busy")
    recording.collector.expect("ready")
    server.scrape_when(lambda now: now.total("line_live_bytes", function="refresh_cache"))
    with contextlib.ExitStack() as clients:
        def connect(request):
            client = clients.enter_context(socket.socket())
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
            client.connect(server.endpoint)
            client.sendall(request)

        # Idle, half-way through a request, and never reading the answer.
        for request in [b"", b"GET /metr", b"GET /debug/pprof/heap HTTP/1.0\r\n\r\n"] * 50:
            connect(request)
        assert server.scrape().total("processes") == 1
        # Past the limit; and then the server does not run at all.
        for _ in range(150):
            connect(b"")
        helper = children(recording.collector.pid)["memtrace-serve"]
        os.kill(helper, signal.SIGSTOP)
        try:
            recording.collector.resume().expect("done")
        finally:
            os.kill(helper, signal.SIGCONT)
    assert server.scrape_when(has_leak).total("lost_events_total") == 0

    os.kill(helper, signal.SIGKILL)
    recording.collector.expect("recording goes on", on_stderr=True)
    assert is_refused(server)
    (ledger,) = recording.finish().report(cutoff=1).rows("MEMORY SUMMARY")
    assert ledger["ALLOCATED BYTES"] == (256 + 200_000 + 4) * 1024


@ptrace_only
def test_figures_outlast_the_events_that_are_dropped(tracer):
    recording, server = listen(tracer, "scraped", "churning",
                               options=["--keep", "1s", "--no-snapshot"])
    helper = children(recording.collector.pid)["memtrace-serve"]

    def open_checkpoints():
        with contextlib.suppress(FileNotFoundError):
            return [path for fd in Path(f"/proc/{helper}/fd").iterdir()
                    if "/checkpoint-" in (path := os.readlink(fd))]

    first = server.scrape_when(has_leak)
    # Only a reader that is opened anew has one.
    wait_until(open_checkpoints, "a new reader")
    time = server.scrape().total("last_record_timestamp_seconds")
    last = server.scrape_when(lambda now: now.total("last_record_timestamp_seconds") > time)
    assert has_leak(last) == has_leak(first) == 4096
    assert last.total("peak_bytes", layer="heap") == (64 << 20) + 4096
    assert last.total("processes") <= 2 and len(last.series) < 20
    assert last.total("resident_bytes") > 0 and last.total("complete") == 1


@pytest.mark.needs("memory-cgroup")
def test_the_cgroups_limit_is_exported(workspace):
    with contextlib.closing(Cgroup(64 << 20)) as cgroup:
        collector = workspace.start(workspace.memtrace, "collect", *LISTEN, "--no-snapshot", "--",
                                    *cgroup.enter, "filler", "hold", "ready")
        try:
            metrics = Server(collector).scrape_when(
                lambda now: now.total("resident_bytes", kind="anonymous") >= 40 << 20
                and now.total("cgroup_used_bytes") >= 40 << 20)
        finally:
            collector.finish()
    assert metrics.total("cgroup_used_bytes") < metrics.total("cgroup_limit_bytes") == 64 << 20


@ptrace_only
def test_the_server_ends_with_a_killed_collector(tracer):
    target = tracer.start("scraped", "leaking").expect("ready")
    recording = tracer.attach(target, options=["--listen", "127.0.0.2:0"])
    server = Server(recording.collector)
    assert server.endpoint[0] == "127.0.0.2" and server.scrape()
    recording.collector.signal(signal.SIGKILL)
    wait_until(lambda: is_refused(server), "the end of the server")
    target.finish()


@ptrace_only
def test_a_bad_or_busy_address_launches_nothing(tracer):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        for address, cause in [(port, f"cannot listen on 127.0.0.1:{port}: Address already in use"),
                               (":80", "names no host"), ("65536", "is not PORT"),
                               ("::1:80", "is not PORT"), ("localhost", "is not PORT")]:
            run = tracer.collect("touch", "launched", options=["--listen", address], status=125)
            assert "--listen: " in run.collector.stderr and cause in run.collector.stderr
    assert not list(tracer.folder.iterdir())
