"""Checksums of watched tensors, taken before and after each operator. Changes are announced."""
from __future__ import annotations

import ctypes
import hashlib
import os
import re
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from . import _log, _native, _torch_operators
from ._torch_tensors import Unrecorded, address, byte_count, dense

# The collector has checked it (collect/tensor_watch.c).
_SPEC = re.compile(r"\s*(.*?)\s*(?::\s*(\d+)\s*)?,\s*([^,]*?)\s*(,.*)?")
_BEGUN, _CHANGED_BY, _CHANGED_BEFORE = range(3)  # enum watch_kind
_NO_OPERATOR = ""

_dump_folder = ""


def _checksum(tensor: Any) -> int:
    plain = tensor.cpu().contiguous()
    content = (ctypes.c_char * byte_count(plain)).from_address(address(plain))
    checksum = hashlib.sha256(content).hexdigest()[:16]
    if _dump_folder:
        _dump(checksum, content)
    return int(checksum, 16)


def _dump(checksum: str, content: Any) -> None:
    try:
        os.makedirs(_dump_folder, exist_ok=True)
        with open(os.path.join(_dump_folder, f"0x{checksum}.bin"), "xb") as file:
            file.write(content)
    except FileExistsError:
        pass
    except OSError as error:
        _log.warn_once("Some watched tensors could not be dumped", error)


class _Watched:
    """A tensor's elements. They may outlive it, as it is often a view or gives way to one."""

    def __init__(self, tensor: Any, name: str, operator: str) -> None:
        self.storage = StorageWeakRef(tensor.untyped_storage())
        self.name, self.dtype = name, tensor.dtype
        self.place = tensor.storage_offset(), tensor.shape, tensor.stride()
        last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))
        self.end = (tensor.storage_offset() + last + 1) * tensor.element_size()
        self.checksum: int | None = None
        self.check(_BEGUN, operator)

    def check(self, kind: int, operator: str) -> None:
        storage = torch.UntypedStorage._new_with_weak_ptr(self.storage.cdata)
        # set_() would grow a storage that has been shrunk, and a copy would spoil a CUDA graph.
        if (storage is None or storage.nbytes() < self.end
                or storage.device.type == "cuda" and torch.cuda.is_current_stream_capturing()):
            return
        tensor = torch.empty(0, dtype=self.dtype, device=storage.device).set_(storage, *self.place)
        checksum = _checksum(tensor)
        if checksum != self.checksum:
            kind = _BEGUN if self.checksum is None else kind
            self.checksum = checksum
            _native.announce(_native.ANNOUNCE_WATCH, f"{kind} {operator} {self.name}",
                             address(tensor), byte_count(tensor), checksum)


class _Watcher:
    def __init__(self) -> None:
        self.watched: list[_Watched] = []

    def add(self, tensor: Any, name: str, operator: str) -> None:
        self.watched += [_Watched(part, name, operator) for part in dense(tensor)]

    def _check(self, kind: int, operator: str) -> None:
        self.watched = [watched for watched in self.watched if not watched.storage.expired()]
        for watched in self.watched:
            watched.check(kind, operator)

    def before(self, operator: str) -> None:
        self._check(_CHANGED_BEFORE, operator)

    def after(self, operator: str, result: Any) -> None:
        self._check(_CHANGED_BY, operator)


def _full_name(operator: str) -> str:
    plain = re.sub(r"^(torch\.ops\.)?aten(::|\.)", "", operator.lower()).partition(".")[0]
    return plain if "::" in plain else "aten::" + plain


class _Span(_Watcher):
    """From each run of START through the next of END."""

    def __init__(self, start: str, output: str | None, end: str) -> None:
        super().__init__()
        self.start, self.end = _full_name(start or end), _full_name(end)
        self.output = int(output) if output else None
        self.has_start = bool(start)

    def after(self, operator: str, result: Any) -> None:
        super().after(operator, result)
        if operator == self.end:
            self.watched = []
        if operator == self.start:
            for number, tensor in enumerate(result if isinstance(result, (list, tuple))
                                            else [result]):
                if self.output in (None, number):
                    self.add(tensor, f"{operator}:{number}", operator)
        if not self.has_start:
            self.watched = []


def follow_spec(spec: str, session: str) -> None:
    global _dump_folder
    _dump_folder = ""
    _torch_operators.watchers.pop("spec", None)
    match = _SPEC.fullmatch(spec)
    if not match:
        return
    start, output, end, full_content = match.groups()
    span = _Span(start, output, end)
    known = {name.partition(".")[0] for name in _torch_operators.reported_names()}
    for name in sorted({span.start, span.end} - known):
        _log.warn(f"--watch names {name}, which is not among the operators that are reported; "
                  "LAUNCHES lists those that were recorded")
    if full_content:
        _dump_folder = os.path.join(session, "watch")
    _torch_operators.watchers["spec"] = span
    _torch_operators.follow()


def add(tensors: list[tuple[str, Any]]) -> None:
    _torch_operators.follow()
    watcher = _torch_operators.watchers.setdefault("program", _Watcher())
    with Unrecorded():
        for name, tensor in tensors:
            if not list(dense(tensor)):
                _log.warn(f"{name} holds no bytes, and is not watched")
            watcher.add(tensor, name, _NO_OPERATOR)
