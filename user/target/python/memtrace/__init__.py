"""Tells memtrace what a Python program does; see memtrace-python(7)."""
from . import _activation
from ._checks import check_inefficient, check_leaks
from ._control import config, start, stop
from ._marks import mark, range, step, take_snapshot
from ._tensors import describe, watch

__all__ = ["check_inefficient", "check_leaks", "config", "describe", "load_ipython_extension",
           "mark", "range", "start", "step", "stop", "take_snapshot", "watch"]


def load_ipython_extension(shell: object) -> None:
    """For `%load_ext memtrace`."""
    from . import _magic
    _magic.register(shell)


_activation.activate()
