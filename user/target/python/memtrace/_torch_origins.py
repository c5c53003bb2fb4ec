"""Tells which operator and module allocate each block, and what tensor it then holds."""
from __future__ import annotations

import threading
from typing import Any

import torch

from . import _compiler, _log, _native, _torch_modules
from ._torch_tensors import ACTIVATION, NO_ROLE, Unrecorded, address, label_result

_RESHAPES = "aten::view", "aten::_unsafe_view"
_NO_BACKWARD = -1


class _Thread(threading.local):
    path = ""
    backward = _NO_BACKWARD
    latest: tuple[int, int, str] | None = None  # a result's address, dimensions and module


_thread = _Thread()


def _after_backward() -> None:
    try:
        with Unrecorded():
            _torch_modules.label_gradients()
    except Exception as error:
        _log.warn_once("Some gradients have no owner", error)


_compiler.skip(_after_backward)


def _follow_backward() -> None:
    backward = torch._C._current_graph_task_id()
    if backward not in (_NO_BACKWARD, _thread.backward) and _torch_modules.awaits_gradients():
        _thread.backward = backward
        torch.autograd.Variable._execution_engine.queue_callback(_after_backward)


def begin(operator: str, inputs: list[Any], may_allocate: bool) -> None:
    path = _thread.path = _torch_modules.running_path()
    for tensor in inputs:
        if isinstance(tensor, torch.nn.Parameter):
            _torch_modules.note_weight(tensor, bool(path))
    _follow_backward()
    if may_allocate:
        is_forward = path or (torch.is_grad_enabled()
                              and any(tensor.requires_grad for tensor in inputs))
        _native.announce(_native.ANNOUNCE_TENSOR_SCOPE, f"{operator} {path}",
                         detail=ACTIVATION if is_forward else NO_ROLE, stack=False)


def end(operator: str, results: list[Any], may_allocate: bool) -> None:
    """`results` are the tensors that it made or filled, or the views that it took."""
    latest, _thread.latest = _thread.latest, None
    if operator in _RESHAPES:
        # linear() and matmul() compute a matrix, and then give it the shape that the user knows.
        for tensor in results:
            if (latest and (address(tensor), _thread.path) == (latest[0], latest[2])
                    and tensor.dim() > latest[1]):
                label_result(tensor)
    elif may_allocate:
        for tensor in results:
            label_result(tensor)
            _thread.latest = address(tensor), tensor.dim(), _thread.path
    if may_allocate:
        _native.announce(_native.ANNOUNCE_TENSOR_SCOPE, stack=False)
