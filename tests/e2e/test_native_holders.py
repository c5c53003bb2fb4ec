"""Paths to native memory, from each amount and form of debug information."""
import signal
import subprocess

import pytest

from harness import machine
from harness.snapshots import snapshot_of

SOURCES = machine.CHECKOUT / "tests/programs/holders"
# Each path in those programs leads to this much, and a stale pointer may take a block or two.
HELD = 62 * 4096

C_PATHS = {
    "config.tables->cells[i]": "char[]",
    "config.conns[i]": "conn_t",
    "config.pool[i].buffer": "char[]",
    "config.items->payload": "char[]",
    "config.opaque->hidden": "char[]",
    "config.one.text": "char[]",
    "config.either": "",
    "slots[i]": "char[]",
    "scratch": "char[]",
    "remember()::memo": "char[]",
    "main():current->buffer": "char[]",
    "libheld.so:library_cache": "",
    "libheld.so:library_scratch": "",
}

CPP_PATHS = {
    "app::server->seen_ids": "std::map<long, long>",
    "app::server->inherited": "std::vector<int>",
    "app::server->by_value[i].buffer": "char[]",
    "app::server->by_pointer[i]": "app::Session",
    "app::server->queue[i].buffer": "char[]",
    "app::server->recent[i].buffer": "char[]",
    "app::server->by_name[key].buffer": "char[]",
    "app::server->by_id[key]": "std::unique_ptr<app::Session>",
    "app::server->shared[i]": "std::shared_ptr<app::Session>",
    "app::server->handlers[i]": "std::unique_ptr<app::Handler>",
    "app::server->rows[i]": "std::vector<char>",
    "app::server->fixed[i].buffer": "char[]",
    "app::server->banner": "std::optional<std::string>",
    "app::server->callback": "std::function<unsigned long()>",
    "app::untyped[i]->backlog": "char[]",
    "history()::samples": "std::vector<long>",
    "main():pending[i].buffer": "char[]",
}


def examine(workspace):
    target = workspace.start("./app").expect("ready")
    report = snapshot_of(workspace, target.pid)
    target.signal(signal.SIGKILL).wait()
    return report


def holders(report):
    return {row["PATH"]: row["TYPE"] for row in report.rows("HOLDERS", None)
            if row["REACHED BYTES"] >= HELD}


def counts(report, section, key):
    return {row[key]: row["COUNT"] for row in report.rows(section, None)}


def assert_includes(found, expected):
    assert {key: found.get(key) for key in expected} == expected, found


def build_c(workspace, compiler):
    command = f"{compiler} -O2 {SOURCES}/structs.c"
    workspace.run("sh", "-ec", f"{command} -DLIBRARY -shared -fPIC -o libheld.so; "
                  f"{command} -c -DOTHER_UNIT -o other.o; {command} -c -o main.o; "
                  "gcc main.o other.o -L. -lheld -Wl,-rpath,'$ORIGIN' -o app")


def build_cpp(workspace, compiler):
    workspace.run(*compiler.split(), "-std=c++17", SOURCES / "containers.cpp", "-o", "app")


@pytest.mark.parametrize("compiler", [
    "gcc -g", "gcc -gdwarf-4 -ftls-model=initial-exec", "clang -g", "gcc -g -gsplit-dwarf",
    "clang -g -gsplit-dwarf"])
def test_c_variables_and_members(workspace, compiler):
    build_c(workspace, compiler)
    assert_includes(holders(examine(workspace)), C_PATHS)


def test_types_that_dwz_has_moved(workspace):
    build_c(workspace, "gcc -g")
    workspace.run("sh", "-ec", "cp app twin; dwz -m shared.debug -M shared.debug app twin")
    assert_includes(holders(examine(workspace)), C_PATHS)
    (workspace.folder / "shared.debug").unlink()
    assert "config+0x80" in holders(examine(workspace))


def test_symbols_alone(workspace):
    build_c(workspace, "gcc")
    report = examine(workspace)
    assert {"config+0x80", "config+0x88", "memo", "scratch", "[stack of main()]",
            "libheld.so:library_scratch"} <= holders(report).keys()
    assert counts(report, "HOLDERS", "PATH")["slots"] == 64
    workspace.run("strip", "app", "libheld.so")
    assert holders(examine(workspace)).keys() == {"[app]", "[libheld.so]", "[stack]"}


@pytest.mark.parametrize("compiler", ["g++ -O1 -g", "clang++ -g"])
def test_standard_containers(workspace, compiler):
    build_cpp(workspace, compiler)
    report = examine(workspace)
    assert_includes(holders(report), CPP_PATHS)
    assert not [path for path in holders(report) if "_M_" in path or "private" in path]
    assert_includes(counts(report, "HOLDERS", "PATH"),
                    {"app::server->seen_ids": 1, "app::server->by_id[key]": 64})
    assert_includes(counts(report, "HEAP CONTENTS", "TYPE"),
                    {"std::map<long, long> node": 8192, "app::Logger": 128, "app::Server": 1})


@pytest.mark.parametrize("flags, root", [("-s", "[app]"), ("-fno-rtti", "app::server")])
def test_classes_by_vtable(workspace, flags, root):
    build_cpp(workspace, f"g++ {flags}")
    report = examine(workspace)
    assert holders(report)[f"{root}->(app::Logger)"] == "app::Logger"
    # Those of make_shared(), whose control blocks have a vtable.
    assert_includes(counts(report, "HEAP CONTENTS", "TYPE"),
                    {"app::Logger": 128, "app::Session": 64})


def test_rust_collections(workspace):
    # In the caller's environment, which rustup needs.
    subprocess.run(["rustc", "-g", SOURCES / "collections.rs", "-o", "app"], cwd=workspace.folder,
                   check=True)
    assert_includes(holders(examine(workspace)), {
        "collections::SERVER.by_value[i].buffer": "Vec<u8>",
        "collections::SERVER.queue[i].buffer": "Vec<u8>",
        "collections::SERVER.by_id[key]": "collections::Session",
        "collections::SERVER.shared[i]": "Arc<collections::Session>",
        "collections::SERVER.banner": "Option<String>",
        "collections::main():pending[i].buffer": "Vec<u8>",
    })
