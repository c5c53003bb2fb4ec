"""Owners and watches. PyTorch is imported only for what the program took from it."""
from __future__ import annotations

import sys
import threading
from contextlib import _GeneratorContextManager, contextmanager
from typing import Any, Iterator, overload

from . import _activation, _log, _native

_thread = threading.local()


def _named_tensors(value: Any, name: str) -> list[tuple[str, Any]]:
    if "torch" not in sys.modules:
        raise TypeError(f"expected a tensor or a module, not {type(value).__name__}")
    try:
        from ._torch_tensors import named
    except ImportError:  # the collector has ended, and removed the package's files
        return []
    return named(value, name)


@contextmanager
def _owning(owner: str) -> Iterator[None]:
    # By token, since the scopes of coroutines do not nest within their thread.
    scopes = vars(_thread).setdefault("scopes", {})
    token = object()
    scopes[token] = owner
    _native.announce(_native.ANNOUNCE_OWNER_SCOPE, owner, stack=False)
    try:
        yield
    finally:
        del scopes[token]
        _native.announce(_native.ANNOUNCE_OWNER_SCOPE, next(reversed(scopes.values()), None),
                         stack=False)


@overload
def describe(owner: str, /) -> _GeneratorContextManager[None]:
    ...


@overload
def describe(*, owner: str) -> _GeneratorContextManager[None]:
    ...


@overload
def describe(target: Any, /, owner: str) -> None:
    ...


def describe(target: Any = None, /,
             owner: str | None = None) -> _GeneratorContextManager[None] | None:
    """Names the owner of a tensor or module; or, given the owner alone, of what this thread
    allocates in a `with` block or in each call of a decorated function."""
    if owner is None:
        target, owner = None, target
    if not isinstance(owner, str) or not owner:
        raise TypeError("describe() needs the name of an owner")
    if target is None:
        return _owning(owner)
    tensors = [tensor for _, tensor in _named_tensors(target, "")]
    try:
        from ._torch_tensors import Unrecorded, label
        with Unrecorded():
            label(tensors, owner)
    except Exception as error:
        _log.warn_once("Some tensors could not be described", error)
    return None


def watch(obj: Any, name: str = "") -> None:
    """Has the report name the first operator that changes a tensor, or those of a module."""
    tensors = _named_tensors(obj, str(name) or type(obj).__name__)
    if _activation.config:
        try:
            from . import _torch_watch
            _torch_watch.add(tensors)
        except Exception as error:
            _log.warn_once("Some tensors could not be watched", error)
