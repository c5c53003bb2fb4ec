"""Tells memtrace what a Python program does; see memtrace-python(7)."""
from . import _activation
from ._checks import check_inefficient as check_inefficient
from ._checks import check_leaks as check_leaks
from ._control import config as config
from ._control import start as start
from ._control import stop as stop
from ._marks import mark as mark
from ._marks import range as range
from ._marks import step as step
from ._marks import take_snapshot as take_snapshot
from ._tensors import describe as describe
from ._tensors import watch as watch

_activation.activate()
