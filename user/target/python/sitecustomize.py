"""Loads memtrace into an unedited program. Every Python runs this, so it keeps to old syntax."""
import os
import sys

_LAUNCH_FOLDER = os.path.dirname(os.path.dirname(__file__))
_TORCH_NPU_HOOK = os.path.join(_LAUNCH_FOLDER, "libascend_kernel_hook.so")


def _load_memtrace():
    # type: () -> None
    if sys.version_info < (3, 9):
        sys.stderr.write("memtrace: warning: operators, steps and calls are not recorded in %s, "
                         "which is older than Python 3.9\n" % sys.executable)
        return
    try:
        __import__("memtrace")
    except Exception as error:
        sys.stderr.write("memtrace: warning: cannot load its Python package: %r\n" % error)


def _enable_torch_npu():
    # type: () -> None
    """See library/torch_npu.h. If this fails, the report says that the tensors were not seen."""
    try:
        import ctypes
        library = ctypes.PyDLL(os.path.join(_LAUNCH_FOLDER, "libmemtrace-launch.so"))
        library.memtrace_enable_torch_npu(os.fsencode(_TORCH_NPU_HOOK))
    except (ImportError, OSError):
        pass


def _wait_for_npu():
    # type: () -> None
    """torch_npu runs queued calls once it has started the device, before it makes any tensor."""
    queue = getattr(sys.modules.get("torch_npu.npu"), "_lazy_call", None)
    if queue:
        queue(_enable_torch_npu)


def _wait_for_torch_npu():
    # type: () -> None
    """Loads one module of the package by its path, as the rest would slow every Python's start."""
    path = os.path.join(_LAUNCH_FOLDER, "python", "memtrace", "_import_watch.py")
    module = type(sys)("memtrace._import_watch")
    with open(path, "rb") as source:
        exec(compile(source.read(), path, "exec"), vars(module))
    module.after_import("torch_npu", _wait_for_npu)


def _run_hidden_sitecustomize():
    # type: () -> None
    """Imports the module that this one hides, which then takes its place."""
    folder = os.path.dirname(__file__)
    places = [place for place, entry in enumerate(sys.path) if entry == folder]
    sys.path[:] = [entry for entry in sys.path if entry != folder]
    this_module = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if __name__ not in str(error):
            raise
    finally:
        for place in places:
            sys.path.insert(place, folder)
        sys.modules.setdefault(__name__, this_module)


try:
    _run_hidden_sitecustomize()
finally:
    if sys.version_info >= (3, 8) and os.path.exists(_TORCH_NPU_HOOK):
        _wait_for_torch_npu()
    if os.path.exists(os.path.join(_LAUNCH_FOLDER, "load-package")):
        _load_memtrace()
