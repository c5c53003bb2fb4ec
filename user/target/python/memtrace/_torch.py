"""What is reported of PyTorch. Imported only once the program has imported it."""
from __future__ import annotations

from . import _torch_operators, _torch_optimizers, _torch_watch
from ._config import Config


def install(config: Config) -> None:
    """A later call replaces the flags of an earlier one."""
    _torch_optimizers.follow()
    accesses = "access" in config.events
    operators = accesses or "op" in config.level
    _torch_operators.report(operators=operators, accesses=accesses)
    if operators or "decompose" in config.analysis:
        _torch_operators.follow()
    _torch_watch.follow_spec(config.watch, config.session)
