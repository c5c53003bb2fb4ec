"""Optimizers tell the steps, and which tensors are weights, gradients and their own state."""
from __future__ import annotations

import weakref
from typing import Any, Callable

from torch.optim.optimizer import (register_optimizer_step_post_hook,
                                   register_optimizer_step_pre_hook)

from . import _compiler, _log, _marks, _torch_modules, _torch_operators
from ._torch_tensors import GRADIENT, OPTIMIZER_STATE, WEIGHT, Unrecorded, label, label_state

_OWNERS = {WEIGHT: "weight", GRADIENT: "gradient", OPTIMIZER_STATE: "optimizer_state"}

_hooks: list[Any] = []
_first: weakref.ref[Any] | None = None
_is_stepping = False  # a subclass that passes step() on to its base runs the hooks twice


def _label_of(weight: Any, value: Any, role: int) -> None:
    if _torch_operators.is_following():
        label_state(value, role, _torch_modules.path_of(weight))
    else:
        label(value, _OWNERS[role])


def _label(optimizer: Any) -> None:
    with Unrecorded():
        for group in optimizer.param_groups:
            for weight in group["params"]:
                _label_of(weight, weight, WEIGHT)
                _label_of(weight, weight.grad if weight.is_leaf else None, GRADIENT)
        for weight, state in optimizer.state.items():
            _label_of(weight, list(state.values()) if isinstance(state, dict) else state,
                      OPTIMIZER_STATE)


def _before(optimizer: Any) -> None:
    global _first, _is_stepping
    # Once the first is gone, as after a trial run, the next takes its place.
    if _first is None or _first() is None:
        _first = weakref.ref(optimizer)
    _is_stepping |= _first() is optimizer


def _after(optimizer: Any) -> None:
    global _is_stepping
    try:
        _label(optimizer)
    except Exception as error:
        _log.warn_once("Some of an optimizer's tensors have no owner", error)
    if _is_stepping and _first and _first() is optimizer:
        _is_stepping = False
        _marks.optimizer_step()


def _hook(action: Callable[[Any], None]) -> Callable[..., None]:
    def hook(optimizer: Any, _args: Any, _kwargs: Any) -> None:
        if _compiler.allows_announcing():
            action(optimizer)

    _compiler.skip(hook)
    _compiler.break_graph_at(action)
    return hook


def follow() -> None:
    if not _hooks:
        _hooks.extend([register_optimizer_step_pre_hook(_hook(_before)),
                       register_optimizer_step_post_hook(_hook(_after))])
