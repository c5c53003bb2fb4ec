"""The examples of docs/production.md."""
import json
import re
import shlex
import signal

import pytest

from harness import machine
from harness.metrics import Server, prometheus_tool
from harness.process import wait_until

EXAMPLES = machine.CHECKOUT / "docs/examples"
MIB = 1 << 20


def test_the_alert_names_a_leak_and_spares_a_cache(workspace):
    def instance(name, values):
        line = f'instance="{name}",layer="heap",function="add_order",source="shop.c:7"'
        return [{"series": series, "values": text} for series, text in [
            (f'memtrace_cgroup_limit_bytes{{instance="{name}"}}', f"{2048 * MIB}x180"),
            (f'memtrace_cgroup_used_bytes{{instance="{name}"}}', values),
            (f"memtrace_line_live_bytes{{{line}}}", values)]]

    series = [*instance("leaks", f"0+{6 * MIB}x180"),
              *instance("fills", f"0+{150 * MIB}x10 {1500 * MIB}x170"),
              {"series": 'memtrace_lost_events_total{instance="fills"}', "values": "0x20 9x160"}]
    leak = {"exp_labels": {"instance": "leaks"},
            "exp_annotations": {"summary": "leaks will reach its memory limit within 6 hours",
                                "line": "add_order (shop.c:7) gains 102.4kiB a second"}}
    loss = {"exp_labels": {"instance": "fills"}, "exp_annotations": {
        "summary": "memtrace on fills has lost events, so its figures may be wrong"}}
    cases = [*(("MemoryWillReachLimit", minute, [leak] if minute > 45 else [])
               for minute in (10, 30, 45, 47, 50, 60, 180)),
             ("MemtraceLosesEvents", 25, [loss]), ("MemtraceLosesEvents", 60, [])]
    workspace.write("cases.yml", json.dumps({
        "rule_files": [str(EXAMPLES / "alerts.yml")],
        "tests": [{"interval": "1m", "input_series": series, "alert_rule_test": [
            {"alertname": name, "eval_time": f"{minute}m", "exp_alerts": alerts}
            for name, minute, alerts in cases]}]}))
    assert "SUCCESS" in workspace.run(prometheus_tool("promtool"), "test", "rules",
                                      "cases.yml").stdout


def test_the_unit_is_valid_and_its_command_serves(workspace):
    machine.installed("redis-server")
    unit = (EXAMPLES / "shop.service").read_text().replace("/usr/bin/memtrace",
                                                           str(workspace.memtrace))
    verify = workspace.run(machine.installed("systemd-analyze"), "verify",
                           workspace.write("shop.service", unit))
    assert "shop.service" not in verify.stdout + verify.stderr

    (command,) = re.findall(r"^ExecStart=(.*)", unit.replace("\\\n", ""), re.MULTILINE)
    collector = workspace.start(*shlex.split(command.replace("9464", "0")))
    server = Server(collector)
    collector.expect("to accept connections")
    server.scrape_when(lambda metrics: metrics.total("line_live_bytes", layer="heap"))
    assert "bye bye" in collector.signal(signal.SIGTERM).finish().stdout


@pytest.mark.needs("root", "namespaces")
def test_the_sidecars_command_serves(workspace):
    """Namespaces of its own stand in for the pod, so its port is open to nobody else."""
    (script,) = re.findall(r"- \|\n((?: {10}.*\n)+)", (EXAMPLES / "sidecar.yaml").read_text())
    workspace.write("sidecar", script)
    (workspace.folder / "bin").mkdir()
    (workspace.folder / "bin/memtrace").symlink_to(workspace.memtrace)
    pod = workspace.start(
        *workspace.unshare("--pid", "--net", "--fork", "--mount-proc", "--kill-child"), "sh", "-c",
        f"""busybox ip link set lo up
        {machine.installed("redis-server")} --port 0 --unixsocket redis.sock >log &
        until test -S redis.sock; do sleep 0.02; done
        PATH=$PWD/bin:$PATH sh sidecar &
        until busybox wget -qO- http://127.0.0.1:9464/metrics | grep '^memtrace_live_bytes.*heap'
        do redis-cli -s redis.sock lpush orders 1 >log; sleep 0.1; done""")
    wait_until(lambda: not pod.running, "a scrape in the pod")
    assert 'memtrace_live_bytes{layer="heap",device="host"}' in pod.finish().stdout
