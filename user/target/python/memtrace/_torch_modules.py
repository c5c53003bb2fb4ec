"""The paths of nn.Modules, which of them is running, and whose weights and gradients are whose.

No hook is installed, as one would change how modules are called and compiled. The running module
is read from Python's frames, and the models are found among the garbage collector's objects.
Modules are referred to weakly, and tensors not at all: swap_tensors() refuses one that has a weak
reference.
"""
from __future__ import annotations

import gc
import sys
import time
import weakref
from functools import partial
from itertools import chain, compress, starmap, tee
from types import FrameType
from typing import Any, Iterator

import torch

from . import _torch_tensors
from ._torch_tensors import BUFFER, GRADIENT, WEIGHT, address, dense

_MAX_DEPTH = 64  # deeper modules count as their ancestor
# Searching for models may take this many seconds, and this share of the run.
_SEARCH_SECONDS, _SEARCH_SHARE = 1.0, 0.02
# Each has the path of the one module that it wraps, so that paths are the same without it.
_WRAPPERS = {"OptimizedModule", "DistributedDataParallel", "DataParallel", "CheckpointWrapper",
             "FullyShardedDataParallel"}
# Its locals are never rebound, so the copy that f_locals makes keeps nothing alive for longer.
_CALL = torch.nn.Module.__call__.__code__
_BACKWARD = torch.autograd.backward.__code__
_GRAD = torch.autograd.grad.__code__


class _Known:
    """`path` is empty for a module that is in no model and has no weights."""

    __slots__ = ("module", "path")

    def __init__(self, module: Any, path: str) -> None:
        self.module, self.path = weakref.ref(module), path


_modules: dict[int, _Known] = {}  # by id(), as a module may define equality
_models: dict[str, weakref.ref[Any]] = {}  # by name
_model_names: dict[int, str] = {}  # by id()
_numbers: dict[str, int] = {}  # by class: the latest that a name was given
_weights: dict[int, tuple[int, str, int]] = {}  # by id(): its address, path and module's id()
_awaiting_gradients: set[int] = set()  # modules
_started, _search_seconds = time.monotonic(), 0.0


def _members(module: Any, *kinds: str) -> list[tuple[str, Any]]:
    """Calls none of the module's own methods. It may be half constructed."""
    return [(name, member) for kind in kinds
            for name, member in list(vars(module).get(kind, {}).items()) if member is not None]


def _is_wrapper(module: Any) -> bool:
    return type(module).__name__ in _WRAPPERS and len(_members(module, "_modules")) == 1


def _walk(root: Any, path: str, seen: set[int]) -> Iterator[tuple[Any, str]]:
    """In the order of named_modules(), but with no recursion."""
    stack = [(root, path, 1)]
    while stack:
        module, path, depth = stack.pop()
        if id(module) not in seen:
            seen.add(id(module))
            yield module, path
            is_flat = depth == _MAX_DEPTH or _is_wrapper(module)
            stack += [(child, path, depth) if is_flat else (child, f"{path}.{name}", depth + 1)
                      for name, child in reversed(_members(module, "_modules"))]


def _known(module: Any) -> _Known | None:
    known = _modules.get(id(module))
    return known if known and known.module() is module else None


def _has_new_weights(root: Any) -> bool:
    return any(not _known(module) and _members(module, "_parameters", "_buffers")
               for module, _ in _walk(root, "", set()))


def _all_modules() -> list[Any]:
    # All within one call into C. If another thread ran while the list of all objects exists, it
    # could not resize a tuple that it is building.
    objects, again = tee(chain.from_iterable(starmap(gc.get_objects, [()])))
    is_module = partial(type.__subclasscheck__, torch.nn.Module)
    return list(compress(objects, map(is_module, map(type, again))))


def _unwrapped(module: Any) -> Any:
    while _is_wrapper(module):
        module = _members(module, "_modules")[0][1]
    return module


def _name_of(root: Any) -> str | None:
    model = _unwrapped(root)
    name = _model_names.get(id(model), "")
    return name if name in _models and _models[name]() is model else None


def _give_name(root: Any) -> str:
    """[Net], [Net#2] and so on. The names of dead models are used again."""
    model = _unwrapped(root)
    kind = type(model).__name__.replace(".", "_")
    while True:
        number = _numbers[kind] = _numbers.get(kind, 0) + 1
        name = f"[{kind}#{number}]" if number > 1 else f"[{kind}]"
        if name not in _models or _models[name]() is None:
            _models[name], _model_names[id(model)] = weakref.ref(model), name
            return name


def _address_of(tensor: Any) -> int:
    return next((int(address(part)) for part in dense(tensor)), 0)


def _label_weight(tensor: Any, path: str) -> None:
    _torch_tensors.label_state(tensor, WEIGHT, path)
    _torch_tensors.label_state(tensor.grad if tensor.is_leaf else None, GRADIENT, path)


def _unseen(module: Any, kind: str, seen: set[int]) -> Iterator[Any]:
    for _, tensor in _members(module, kind):
        if isinstance(tensor, torch.Tensor) and id(tensor) not in seen:
            seen.add(id(tensor))
            yield tensor


def _index(roots: list[Any]) -> None:
    """What several modules share belongs to the first, as in named_parameters()."""
    seen: set[int] = set()
    for root in roots:
        for module, path in _walk(root, _name_of(root) or _give_name(root), seen):
            _modules[id(module)] = _Known(module, path)
            for tensor in _unseen(module, "_parameters", seen):
                _weights[id(tensor)] = _address_of(tensor), path, id(module)
                _label_weight(tensor, path)
            _torch_tensors.label_state(list(_unseen(module, "_buffers", seen)), BUFFER, path)


def _find_roots(outermost: Any) -> list[Any]:
    """Those with a name come first, and then the one that runs: they keep what is shared."""
    # gc.freeze() hides objects.
    found = [outermost, *(known.module() for known in list(_modules.values())), *_all_modules()]
    modules = {id(module): module for module in found if module is not None}
    for key in _modules.keys() - modules.keys():
        _modules.pop(key, None)
    children = {id(child) for module in modules.values()
                for _, child in _members(module, "_modules")}
    ranked = []
    for root in (module for key, module in modules.items() if key not in children):
        parts = [part for part, _ in _walk(root, "", set())]
        if any(_members(part, "_parameters", "_buffers") for part in parts):
            ranked.append((not _name_of(root), all(part is not outermost for part in parts), root))
    return [root for *_, root in sorted(ranked, key=lambda entry: entry[:2])]


def _search(outermost: Any) -> bool:
    """Indexes all models: a module does not know its parent, and some models never run.
    False if there is no time for that."""
    global _search_seconds
    begun = time.monotonic()
    if _search_seconds > _SEARCH_SECONDS + _SEARCH_SHARE * (begun - _started):
        return False
    try:
        _numbers.clear()
        _index(_find_roots(outermost))
    finally:
        _search_seconds += time.monotonic() - begun
    return True


def _running() -> Iterator[Any]:
    """The innermost first. A backward pass is no part of the module that began it."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code is not _BACKWARD and frame.f_code is not _GRAD:
        if frame.f_code is _CALL:
            yield frame.f_locals["self"]
        frame = frame.f_back


def _meet(module: Any) -> _Known:
    has_new_weights = _has_new_weights(module)
    # Entered first, so that a failure below is not repeated at each operator.
    unnamed = _modules[id(module)] = _Known(module, "")
    if has_new_weights:
        *_, outermost = _running()
        if not _search(outermost):
            _index([outermost])
        # It is in no model, or in one that contains itself and so has no root.
        if _known(module) is unnamed:
            _index([module])
    return _known(module) or unnamed


def running_path() -> str:
    """Of the module whose forward() this thread is in; or empty."""
    module = None
    for module in _running():
        known = _known(module) or _meet(module)
        if known.path:
            return known.path
    return "" if module is None else f"[{type(_unwrapped(module)).__name__}]"


def path_of(weight: Any) -> str:
    """Empty if it is new, or has moved since its model was indexed."""
    known_address, path, _ = _weights.get(id(weight), (0, "", 0))
    return path if known_address == _address_of(weight) else ""


def note_weight(weight: Any, is_in_module: bool) -> None:
    """An operator takes a Parameter."""
    now = _address_of(weight)
    then, path, holder = _weights.get(id(weight), (0, "", 0))
    if now != then:
        # The rest of its model has probably moved too, as by to() or half().
        if is_in_module:
            _search(next(_running()))
        _, path, holder = _weights.get(id(weight), (0, "", 0))
        module = _modules[holder].module() if holder in _modules else None
        if module is None or all(weight is not own for _, own in _members(module, "_parameters")):
            path, holder = "", 0
        if is_in_module:
            _weights[id(weight)] = now, path, holder
    _label_weight(weight, path)
    if weight.requires_grad and torch.is_grad_enabled():
        _awaiting_gradients.add(holder)


def awaits_gradients() -> bool:
    return bool(_awaiting_gradients)


def label_gradients() -> None:
    """After a backward pass: the gradients may be dropped before anything else uses them."""
    for holder in list(_awaiting_gradients):
        module = _modules[holder].module() if holder in _modules else None
        weights = [] if module is None else [
            weight for _, weight in _members(module, "_parameters")
            if weight.requires_grad and weight.is_leaf]
        for weight in weights:
            _torch_tensors.label_state(weight.grad, GRADIENT, path_of(weight))
        # Otherwise this was an inner pass, such as a reentrant checkpoint's.
        if all(weight.grad is not None for weight in weights):
            _awaiting_gradients.discard(holder)
