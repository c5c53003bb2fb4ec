"""PyTorch's operators, with the tensors that they read and write.

Each gets a kernel at a dispatch key that lies below autograd and that PyTorch leaves unused. A
TorchDispatchMode would be simpler, but under one PyTorch picks other formulas: results differ in
their last digits, and gradients are no longer summed in place. Autograd's threads inherit the key.
"""
from __future__ import annotations

import atexit
import ctypes
import threading
from typing import Any

import torch

from . import _compiler, _log, _native, _torch_origins
from ._torch_tensors import KEY, KEYS, Unrecorded, address, byte_count, dense

_SUBCLASS_OR_MODE = torch._C.DispatchKey.Python
_READ, _WRITE = 1, 2  # enum access_flag

# A subclass such as Parameter is made from their result, which must be new to Python.
_LEFT_OUT = {"aten::detach", "aten::alias"}
# Their schemas do not say that they leave the bytes alone.
_TOUCH_NOTHING = {"aten::" + name for name in (
    "empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided",
    "_unsafe_view", "unsafe_split", "unsafe_split_with_sizes", "record_stream", "is_pinned",
    "is_same_size", "is_set_to", "_has_same_storage_numel")}

# Each has before(operator) and after(operator, result).
watchers: dict[str, Any] = {}
_is_following = _reports_operators = _reports_accesses = False


def _touch(tensors: list[Any], flags: int) -> None:
    for tensor in tensors if _reports_accesses else ():
        extent = byte_count(tensor) if not tensor.is_nested and tensor.is_contiguous() else 0
        _native.announce(_native.ANNOUNCE_ACCESS, None, address(tensor), extent, flags, stack=False)


def _without(tensors: list[Any], others: list[Any]) -> list[Any]:
    unwanted = set(map(id, others))
    return [tensor for tensor in tensors if id(tensor) not in unwanted]


def _device_name(tensors: list[Any], asked: Any) -> str:
    device = asked or next((tensor.device for tensor in tensors if not tensor.is_cpu), None)
    if device is None or device.type in ("cpu", "meta"):
        return "host"
    index = device.index
    if index is None:
        module = getattr(torch, device.type, None)
        is_ready = module and hasattr(module, "is_initialized") and module.is_initialized()
        index = module.current_device() if module and is_ready else 0
    return f"{device.type}:{index}"


class _Operator:
    """The kernel of one overload. Most never run, so its schema is read at the first call."""

    __slots__ = ("name", "overload", "run", "arguments", "mutated", "touches", "reads",
                 "may_allocate")

    def __init__(self, full_name: str) -> None:
        self.name, _, self.overload = full_name.partition(".")
        self.run: Any = None

    def _study(self) -> None:
        schema = torch._C._get_schema(self.name, self.overload)
        run, _, tags = torch._C._get_operation_overload(self.name, self.overload)
        self.arguments = [argument.name for argument in schema.arguments]
        self.mutated = {argument.name: _WRITE if argument.is_out else _READ | _WRITE
                        for argument in schema.arguments
                        if argument.alias_info and argument.alias_info.is_write}
        if self.name in ("aten::copy_", "aten::fill_", "aten::zero_"):
            self.mutated["self"] = _WRITE
        is_view = not self.mutated and any(result.alias_info for result in schema.returns)
        self.touches = not (is_view or torch.Tag.inplace_view in tags
                            or self.name in _TOUCH_NOTHING)
        self.may_allocate = not is_view
        self.reads = not (self.name.endswith("_like") or self.name.startswith("aten::new_"))
        self.run = run

    def _begin(self, args: Any, kwargs: dict[str, Any]) -> tuple[str, list[Any], list[Any]]:
        given = [(name, list(dense(value)))
                 for name, value in (*zip(self.arguments, args), *kwargs.items())]
        inputs = [tensor for _, tensors in given for tensor in tensors]
        text = f"{_device_name(inputs, kwargs.get('device'))} {self.name}"
        for watcher in list(watchers.values()):
            watcher.before(self.name)
        if _reports_operators:
            _native.announce(_native.ANNOUNCE_OPERATOR, text)
        if self.touches:
            for name, tensors in given:
                if self.reads or name in self.mutated:
                    _touch(tensors, self.mutated.get(name, _READ))
        written = [tensor for name, tensors in given if name in self.mutated for tensor in tensors]
        updated = [tensor for name, tensors in given for tensor in tensors
                   if name in self.mutated and name not in kwargs]
        _torch_origins.begin(self.name, inputs, self.may_allocate)
        return text, written, updated

    def _end(self, text: str, written: list[Any], updated: list[Any], result: Any) -> None:
        results = list(dense(result))
        _torch_origins.end(self.name, _without(results, updated), self.may_allocate)
        if _reports_operators:
            _native.announce(_native.ANNOUNCE_OPERATOR_END, text, stack=False)
        if self.touches and _reports_accesses:
            _touch(list(dense(written)) + _without(results, written), _WRITE)
        for watcher in list(watchers.values()):
            watcher.after(self.name, result)

    def __call__(self, keys: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not self.run:
            self._study()
        with Unrecorded():
            # A subclass or a mode ends in operators on plain tensors, and those are reported.
            if keys.has(_SUBCLASS_OR_MODE):
                return self.run(*args, **kwargs)
            begun = result = None
            try:
                begun = self._begin(args, kwargs)
            except Exception as error:
                _log.warn_once("Some operators are not recorded in full", error)
            try:
                result = self.run(*args, **kwargs)
                return result
            finally:
                try:
                    if begun:
                        self._end(*begun, result)
                except Exception as error:
                    _log.warn_once("Some operators are not recorded in full", error)


def _include_key(is_included: bool = True) -> None:
    torch._C._dispatch_tls_set_dispatch_key_included(KEY, is_included)


def reported_names() -> list[str]:
    """With their overloads. One that is made of others, as linear is of addmm, shows as those."""
    has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
    return [name for name in torch._C._dispatch_get_all_op_names()
            if name.startswith("aten::") and name not in _LEFT_OUT
            and (not has_kernel(name, "CompositeImplicitAutograd") or has_kernel(name, "CPU"))]


def _register() -> None:
    # A Python fallback for all operators at once cannot be called under a subclass or a mode.
    others = torch._C._dispatch_library("IMPL", "_", "")
    aten = torch._C._dispatch_library("IMPL", "aten", "")
    for library in others, aten:
        # Threads may run operators until the very end.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(library))
    others.fallback(KEY, torch.library.fallthrough_kernel)
    for name in reported_names():
        aten.impl(name, KEY, _Operator(name), True)


def _hide_key_from_python_dispatch() -> None:
    """Higher-order operators, such as torch.cond, are dispatched in Python, where the fallthrough
    kernel does not apply. The operators in their bodies are still reported."""
    extract = torch._ops.key_extractor

    def extract_without_key(*args: Any, **kwargs: Any) -> Any:
        return extract(*args, **kwargs) - KEYS

    _compiler.skip(extract_without_key)
    torch._ops.key_extractor = extract_without_key


def _follow_new_threads() -> None:
    start = getattr(threading.Thread, "_bootstrap_inner")

    def start_followed(thread: threading.Thread) -> None:
        _include_key()
        start(thread)

    setattr(threading.Thread, "_bootstrap_inner", start_followed)


def report(*, operators: bool, accesses: bool) -> None:
    """Without these, the operators that are followed only give owners and check watches."""
    global _reports_operators, _reports_accesses
    _reports_operators, _reports_accesses = operators, accesses


def is_following() -> bool:
    return _is_following


def follow() -> None:
    """From now on, in this thread and in those that start later."""
    global _is_following
    if not _is_following:
        _is_following = True
        _hide_key_from_python_dispatch()
        _register()
        _compiler.skip(_Operator.__call__)
        _follow_new_threads()
        atexit.register(_include_key, False)
        _include_key()
