"""make install, the manual and doctor."""
import re

import pytest

from harness.engines import ENGINES
from harness.machine import BUILD, CHECKOUT, installed

PAGES = sorted((CHECKOUT / "man").glob("*.[1-9]"))
COMMANDS = [page.stem.removeprefix("memtrace-") for page in PAGES
            if page.match("memtrace-*.1")]


def test_install_and_uninstall_under_destdir(workspace):
    root = workspace.folder / "root"
    make = [installed("make"), "-C", CHECKOUT, "--assume-old=all", f"BUILD={BUILD}",
            f"DESTDIR={root}", "PREFIX=/opt/tools"]

    def files():
        return {str(path.relative_to(root / "opt/tools")): path.stat().st_mode & 0o7777
                for path in root.rglob("*") if path.is_file()}

    workspace.run(*make, "install")
    manual = {f"share/man/man{page.suffix[1:]}/{page.name}": 0o644 for page in PAGES}
    library = dict.fromkeys(["include/memtrace.h", "lib/libmemtrace.so", "lib/libmemtrace.so.1",
                             "lib/pkgconfig/memtrace.pc"], 0o644)
    [site] = (root / "opt/tools").glob("lib/python3*/*-packages")
    package = {str(site.relative_to(root / "opt/tools") / "memtrace" / path.name): 0o644
               for path in (CHECKOUT / "user/target/python/memtrace").glob("*.*")}
    [metadata] = site.glob("memtrace-*.dist-info")
    package |= {str(path.relative_to(root / "opt/tools")): 0o644 for path in (
        site / "pytest_memtrace.py", metadata / "METADATA", metadata / "entry_points.txt")}
    completion = {"share/bash-completion/completions/memtrace": 0o644}
    assert files() == {"bin/memtrace": 0o755} | completion | library | manual | package
    workspace.run("env", f"PYTHONPATH={site}", "python3", "-c", "import memtrace; memtrace.step()")
    assert "max_leak" in workspace.output("env", f"PYTHONPATH={site}", "/usr/bin/python3", "-m",
                                          "pytest", "--markers")
    flags = workspace.run("env", f"PKG_CONFIG_PATH={root}/opt/tools/lib/pkgconfig",
                          f"PKG_CONFIG_SYSROOT_DIR={root}", "pkg-config", "--cflags", "--libs",
                          "memtrace").stdout.split()
    workspace.write("user.c", "#include <memtrace.h>\n"
                              "int main(void) { memtrace_step(); return 0; }\n")
    for compiler in ["gcc", "-std=c89"], ["g++"]:
        workspace.run(*compiler, "-pedantic", "-Wall", "-Werror", "user.c", *flags)
        workspace.run("env", f"LD_LIBRARY_PATH={root}/opt/tools/lib", "./a.out")
    assert "[libmemtrace.so.1]" in workspace.run("readelf", "-d", "a.out").stdout
    version = workspace.run(root / "opt/tools/bin/memtrace", "--version").stdout
    assert re.fullmatch(r"memtrace \d+\.\d+\.\d+\n", version)
    workspace.run(*make, "uninstall")
    assert not [path for path in root.rglob("*") if not path.is_dir()]


def long_options(text):
    return set(re.findall(r"--[a-z][a-z-]*", text)) - {"--help"}


def documented_options(command):
    page = (CHECKOUT / "man" / f"memtrace-{command}.1").read_text().replace("\\-", "-")
    return long_options(" ".join(re.findall(r"^\.T[PQ].*\n(.*)", page, re.MULTILINE)))


def test_every_command_has_a_page(workspace):
    overview = workspace.run(workspace.memtrace, "--help").stdout
    assert set(re.findall(r"^  ([a-z]+)  ", overview, re.MULTILINE)) == set(COMMANDS)
    assert {"collect", "report", "profile", "doctor"} <= set(COMMANDS)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_and_page_list_the_same_options(workspace, command):
    text = workspace.run(workspace.memtrace, command, "--help").stdout
    listed = long_options(" ".join(re.findall(r"^  (-\S.*?)(?:  |$)", text, re.MULTILINE)))
    borrowed = {"profile": ["collect", "report"], "top": ["collect"], "debug": ["collect"],
                "check": ["collect"], "snapshot": ["report"]}
    pages = [command, *borrowed.get(command, [])]
    documented = set().union(*map(documented_options, pages))
    if command in ("profile", "snapshot"):
        assert listed <= documented
    else:
        assert listed == documented


def test_doctor_finds_the_engine_that_works(tracer):
    assert tracer.engine in tracer.run(tracer.memtrace, "doctor").stdout
    assert list(tracer.folder.iterdir()) == []


def test_doctor_tells_an_ordinary_user_what_uprobes_need(unprivileged):
    works = any("root" not in engine.needs for engine in ENGINES)
    process = unprivileged.start(unprivileged.memtrace, "doctor")
    assert (process.wait() == 0) == works, process
    assert "CAP_BPF" in process.stdout
