"""Loads memtrace into an unedited program. Every Python runs this, so it keeps to old syntax."""
import os
import sys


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
    _load_memtrace()
