import contextlib
import shutil
import signal
from collections import defaultdict
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import guest, machine, migration, selection  # noqa: E402
from harness.engines import ENGINES  # noqa: E402
from harness.tracer import Tracer  # noqa: E402
from harness.workspace import Workspace, public_folder  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="also run the tests marked gpu")
    parser.addoption("--third-party", action="store_true",
                     help="also run the tests marked third_party")
    parser.addoption("--smoke", metavar="KERNEL", help="run only that kernel's smoke tests")
    parser.addoption("--listed", metavar="FILE", type=Path, help="run only the tests that it names")
    parser.addoption("--without", action="append", default=[], choices=machine.ABILITIES,
                     help="act as if the machine lacked this, so that its tests run in the guest")


def pytest_configure(config):
    if not (machine.MEMTRACE.exists() and machine.PROGRAMS.exists()):
        raise pytest.UsageError(f"{machine.MEMTRACE} or {machine.PROGRAMS} is missing; "
                                "run `make all test-programs`")
    if hasattr(config, "workerinput"):
        folder = config.workerinput["guest_results"]
    else:
        # A background job or nohup ignores these, and so would every program that a test starts.
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGQUIT, signal.SIG_DFL)
        folder = public_folder()
        config.add_cleanup(lambda: shutil.rmtree(folder))
    config.stash[guest.RESULTS] = Path(folder)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    node.workerinput["guest_results"] = str(node.config.stash[guest.RESULTS])


def pytest_generate_tests(metafunc):
    if "tracer" in metafunc.fixturenames:
        only = metafunc.definition.get_closest_marker("engine")
        rows = [pytest.param(engine, id=engine.name, marks=pytest.mark.needs(*engine.needs))
                for engine in ENGINES if not only or engine.name in only.args]
        metafunc.parametrize("tracer", rows, indirect=True)


def has_parameters(item, wanted):
    """Each is given as a value or a list of them. An engine or a file goes by its name."""
    actual = item.callspec.params if wanted else {}
    return all(getattr(actual[name], "name", actual[name])
               in (values if isinstance(values, list) else [values])
               for name, values in wanted.items())


def pytest_itemcollected(item):
    if any(has_parameters(item, mark.kwargs) for mark in item.iter_markers("long_if")):
        item.add_marker(pytest.mark.third_party)


def is_wanted(config, item):
    kernel, smoke = config.getoption("smoke"), item.get_closest_marker("smoke")
    if kernel:
        return smoke is not None and kernel in smoke.args and has_parameters(item, smoke.kwargs)
    conditions = [("guest_only", machine.IN_GUEST), ("x86_64", machine.IS_X86),
                  ("gpu", config.getoption("gpu")),
                  ("third_party", config.getoption("third_party"))]
    return all(holds or not item.get_closest_marker(marker) for marker, holds in conditions)


@pytest.hookimpl(hookwrapper=True)
def pytest_collection_modifyitems(config, items):
    wanted = [item for item in items if is_wanted(config, item)]
    if config.getoption("listed"):
        wanted = selection.listed(config.getoption("listed"), wanted)
    config.hook.pytest_deselected(items=list(set(items) - set(wanted)))
    items[:] = wanted
    yield  # for -k and -m
    batches = defaultdict(guest.Batch)
    for index, item in enumerate(items):
        needs = {ability for mark in item.iter_markers("needs") for ability in mark.args}
        lacking = {need for need in needs
                   if need in config.getoption("without") or not machine.has(need)}
        if lacking and (machine.IN_GUEST or item.get_closest_marker("third_party")):
            item.add_marker(pytest.mark.skip(machine.skip_reason(lacking)))
        elif lacking:
            items[index] = guest.GuestTest.from_parent(item.parent, name=item.name,
                                                       batch=batches[item.path], lacking=lacking)


def pytest_runtest_protocol(item, nextitem):
    if "tracer" not in getattr(item, "fixturenames", ()) or not has_parameters(
            item, {"tracer": "uprobe"}):
        return None
    migration.run_undisturbed(item, nextitem)
    return True


@pytest.fixture(scope="session")
def public_build():
    """Copies of memtrace and the programs, for a user who may not read the checkout."""
    folder = public_folder()
    shutil.copy(machine.MEMTRACE, folder / "memtrace")
    shutil.copytree(machine.PROGRAMS, folder / "programs")
    for path in folder.rglob("*"):
        path.chmod(0o755)
    yield folder / "memtrace", folder / "programs"
    shutil.rmtree(folder)


@pytest.fixture
def tracer(request):
    engine = request.param
    build = (request.getfixturevalue("public_build") if engine.user
             else (machine.MEMTRACE, machine.PROGRAMS))
    with contextlib.closing(Tracer(*build, engine)) as tracer:
        tracer.takes_snapshots = not request.node.get_closest_marker("no_snapshot")
        yield tracer


@pytest.fixture(scope="session")
def browser():
    # Here, so that the guests do not spend time on importing selenium.
    from harness.browser import Browser
    with contextlib.closing(Browser()) as browser:
        yield browser


@pytest.fixture
def workspace():
    """For tests that trace nothing."""
    with contextlib.closing(Workspace(machine.MEMTRACE, machine.PROGRAMS)) as workspace:
        yield workspace


@pytest.fixture
def unprivileged(public_build):
    with contextlib.closing(Workspace(*public_build, user="nobody")) as workspace:
        yield workspace


@pytest.fixture
def set_yama_scope():
    setting = Path("/proc/sys/kernel/yama/ptrace_scope")
    before = setting.read_text()
    yield lambda scope: setting.write_text(str(scope))
    setting.write_text(before)
