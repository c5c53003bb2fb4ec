"""The archive, the wheel, pip and the build's checks. tests/install has them on other systems."""
import platform
import re
import urllib.request

import pytest

from harness.machine import BUILD, CHECKOUT, PATH, PATIENCE, installed
from harness.snapshots import snapshot_of

PYTHON = "/usr/bin/python3"
GLIBC = re.compile(r"lib(c|m|dl|pthread|rt|util)\.so\.\d|ld-linux-.*")
LIMITED_TESTS = """
import pytest
kept = []

@pytest.mark.max_leak("1 MB")
def test_keeps(): kept.append(bytearray(5_000_000))

@pytest.mark.max_leak("1 MB")
def test_frees(): bytearray(5_000_000)
"""


def in_checkout(workspace):
    """The start of a command whose make leaves alone what the other tests are running."""
    workspace.write("make", f'#!/bin/sh\nexec {installed("make")} --assume-old=all '
                            f'--assume-old={BUILD}/has-cuda-tool "$@"\n').chmod(0o755)
    return ["env", f"--chdir={CHECKOUT}", f"PATH={workspace.folder}:{PATH}", f"BUILD={BUILD}",
            f"DIST={workspace.folder}/dist"]


def new_environment(workspace):
    """Its bin is not on PATH."""
    workspace.run(PYTHON, "-m", "venv", "--without-pip", "--system-site-packages", "a venv")
    return workspace.folder / "a venv/bin/python"


def assert_needs_only_old_glibc(workspace, file):
    text = workspace.output("readelf", "--wide", "--dynamic", "--version-info", file)
    assert all(map(GLIBC.fullmatch, re.findall(r"\(NEEDED\).*\[(.*)\]", text))), text
    assert all(int(minor) <= 17 for minor in re.findall(r"GLIBC_2\.(\d+)", text)), text
    assert not re.search("GLIBC_[A-Z]|RPATH|RUNPATH", text)


@pytest.mark.parametrize("name", ["libmemtrace.so.1", "libmemtrace-launch.so"])
def test_what_programs_load_needs_only_glibc_2_17(workspace, name):
    assert_needs_only_old_glibc(workspace, BUILD / name)


def test_double_of_a_glibc_before_2_27_gets_no_verdict(workspace):
    """There too, the heap has grown and no arena is found."""
    workspace.write("own.c", "#include <unistd.h>\nint main(void) { *(char *)sbrk(1 << 20) = 1; "
                             'write(1, "ready", 5); pause(); }\n')
    workspace.run("gcc", "own.c")
    report = snapshot_of(workspace, workspace.start("./a.out").expect("ready").pid)
    assert [row["ALL BLOCKS"] for row in report.rows("HEAP SNAPSHOTS", None)] == ["no"]


def check_archive(user, archive):
    user.run("mkdir", "my tools")
    user.run("tar", "--extract", "--strip-components=1", "-C", "my tools", "--file", archive)
    tree = user.folder / "my tools"
    assert_needs_only_old_glibc(user, tree / "bin/memtrace")
    memtrace = user.folder / "link"
    memtrace.symlink_to(tree / "bin/memtrace")
    assert re.search(r"ptrace engine +ok", user.run(memtrace, "doctor").stdout)

    server = user.start(memtrace, "profile", "--listen=0", "perl", "-e",
                        "my %h = map { $_ => 'x' x 2000 } 1..20000; "
                        "select undef, undef, undef, 0.05 until -e 'done'")
    address = re.search(r"http://\S+", server.expect("/metrics", on_stderr=True).stderr)[0]
    with urllib.request.urlopen(address, timeout=PATIENCE) as answer:
        assert b"memtrace_" in answer.read()
    user.write("done", "")
    server.finish()
    [report] = user.folder.glob("memtrace-perl-*/report.csv")
    assert re.search(r"^Perl_sv_grow,.*,heap,host,20000,", report.read_text(), re.MULTILINE)

    documents = tree / "share/doc/memtrace"
    notices = (documents / "NOTICES").read_text()
    for text in "glib2.0=", "elfutils=", "libmicrohttpd=", "capstone=", "LESSER GENERAL PUBLIC":
        assert text in notices
    [relink] = re.findall(r"^  (cc .*)", notices, re.MULTILINE)
    user.run("env", f"--chdir={documents}", *relink.split())
    assert user.output(documents / "memtrace", "--version") == user.output(memtrace, "--version")


def check_wheel(user, wheel):
    python = new_environment(user)
    user.run(python, "-m", "pip", "install", "--no-index", "--no-compile", wheel)
    user.write("test_limits.py", LIMITED_TESTS)
    output = user.run(python, "-m", "pytest", "test_limits.py", status=1).stdout
    assert "FAILED test_limits.py::test_keeps" in output and "1 failed, 1 passed" in output


def test_the_archive_and_the_wheel_work_where_they_are_put(workspace, unprivileged):
    workspace.run(*in_checkout(workspace), "make", "dist", "wheel")
    [archive] = workspace.folder.glob(f"dist/memtrace-*-linux-{platform.machine()}.tar.gz")
    [wheel] = workspace.folder.glob(f"dist/*-py3-none-manylinux2014_{platform.machine()}.whl")
    check_archive(unprivileged, archive)
    check_wheel(unprivileged, wheel)


def test_pip_installs_the_checkout_with_no_download(workspace):
    python = new_environment(workspace)
    workspace.run(*in_checkout(workspace), "PYTHONDONTWRITEBYTECODE=1", python, "-m", "pip",
                  "install", "--no-index", "--no-compile", ".")
    script = "from memtrace import _command; print(_command.find())"
    output = workspace.run(python, "-m", "memtrace", "collect", "-c", script).stdout
    assert output == f"{python.parent}/memtrace\n"
    [metadata] = workspace.folder.glob("a venv/lib/*/*/memtrace-*.dist-info")
    assert f"Tag: py3-none-linux_{platform.machine()}\n" in (metadata / "WHEEL").read_text()
    assert workspace.output(python.parent / "memtrace", "--version").split() == \
        metadata.stem.split("-")


def test_the_build_names_all_that_it_lacks_before_it_starts(workspace):
    workspace.write("libbpf.pc", "Name: libbpf\nDescription: a double\nVersion: 0.5.0\n")
    make = ["env", f"PKG_CONFIG_PATH={workspace.folder}", installed("make"), "--silent", "-C",
            CHECKOUT, f"BUILD={workspace.folder}/build", "CLANG=no-such-clang"]
    [message] = workspace.run(*make, status=2).stderr.splitlines()
    assert ("the build needs clang 14 or later (not found), libbpf 1.0 or later (found 0.5.0). "
            in message)
    assert not (workspace.folder / "build").exists()
    workspace.run(*make, "clean")


def test_the_manual_gives_the_minimum_versions():
    checked = re.findall(r'(?:"|^require )([a-z][\w.-]+) (\d[\d.]*)',
                         (CHECKOUT / "scripts/requirements").read_text(), re.MULTILINE)
    page = (CHECKOUT / "docs/install.md").read_text()
    assert len(checked) > 10
    assert [pair for pair in checked if "{} {}".format(*pair) not in page] == []
