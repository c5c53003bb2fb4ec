"""Sets up what the collector's flags ask of this process."""
from __future__ import annotations

from importlib import import_module

from . import _calls, _config, _import_watch, _log, _native

# None while no collector is known.
config: _config.Config | None = None


def _follow_torch() -> None:
    try:
        version = import_module("torch").__version__
        if version.startswith("1."):
            raise ImportError(f"they need PyTorch 2, and this is {version}")
        import_module("._torch", __package__).install(config)
    except Exception as error:  # the program's own import must not fail for it
        _log.warn_once("PyTorch's operators, owners or steps are not recorded", error)


def activate() -> None:
    global config
    _native.connect()
    config = _config.read()
    if config:
        if "traceback" in config.events:
            _calls.follow()
        _import_watch.after_import("torch", _follow_torch)
