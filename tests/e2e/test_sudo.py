"""The real sudo, with rules that exist only in the test's own mount namespace."""
import os
import pwd

import pytest

from harness.machine import installed
from harness.report import Report
from harness.truth import Truth

pytestmark = pytest.mark.needs("root", "namespaces")

NOBODY = pwd.getpwnam("nobody")


@pytest.fixture
def sudo_collect(tracer, workspace, public_build):
    """Runs `sudo memtrace collect` as nobody, in the workspace's folder."""
    memtrace, _ = public_build
    rules = workspace.write("sudoers", "Defaults !fqdn, !pam_acct_mgmt, !pam_session, !syslog\n"
                            f"nobody ALL=(root) NOPASSWD: {memtrace}\n")
    rules.chmod(0o440)
    os.chown(workspace.folder, NOBODY.pw_uid, NOBODY.pw_gid)
    return lambda *arguments, status=0: workspace.run(
        "unshare", "--mount", "--net", "sh", "-c", 'mount --bind sudoers /etc/sudoers && exec "$@"',
        "sh", "setpriv", f"--reuid={NOBODY.pw_uid}", f"--regid={NOBODY.pw_gid}", "--clear-groups",
        installed("sudo"), "-n", memtrace, "collect", "--engine", tracer.engine, *arguments,
        status=status)


def test_program_runs_as_the_invoking_user_with_no_rights_of_root(sudo_collect):
    lines = sudo_collect("cat", "/proc/self/status").stdout.splitlines()
    status = {name: values for name, *values in map(str.split, lines)}
    assert status["Uid:"] == [str(NOBODY.pw_uid)] * 4
    assert status["Gid:"] == [str(NOBODY.pw_gid)] * 4
    assert "0" not in status["Groups:"]
    assert [int(status[name][0], 16) for name in ("CapPrm:", "CapEff:", "CapAmb:")] == [0, 0, 0]


def test_session_is_the_invoking_users(sudo_collect, workspace, unprivileged):
    collector = sudo_collect("-o", "out", unprivileged.programs / "heap", "family")
    out = workspace.folder / "out"
    assert {path.stat().st_uid for path in [out, *out.rglob("*")]} == {NOBODY.pw_uid}
    process = unprivileged.run(unprivileged.memtrace, "report", "-i", out, "--cutoff", 0)
    Truth(collector.stdout, 1024).assert_exact(Report(*out.iterdir(), process))


def test_invoking_user_may_ask_for_a_snapshot(sudo_collect, unprivileged):
    script = ('until grep -q "snapshot-$$-" /proc/net/unix; do sleep 0.02; done; '
              '"$0" snapshot -p $$ --name mine; echo status $?')
    collector = sudo_collect("--no-inherit", "sh", "-c", script, unprivileged.memtrace)
    assert "know it as 'mine'" in collector.stderr
    assert "Generated report file" in collector.stdout
    assert collector.stdout.endswith("status 0\n")


def test_as_root_keeps_the_program_root(sudo_collect):
    assert sudo_collect("--as-root", "id", "-u").stdout == "0\n"


def test_nothing_is_written_where_only_root_could(sudo_collect, workspace):
    closed = workspace.folder / "closed"
    closed.mkdir(mode=0o755)
    assert "closed" in sudo_collect("-o", "closed", "true", status=125).stderr
    assert list(closed.iterdir()) == []
