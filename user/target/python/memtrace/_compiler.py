"""Keeps this package out of the way of torch.compile, without importing it."""
from __future__ import annotations

import contextlib
import sys
from typing import Any

from . import _log


def skip(function: Any) -> None:
    """Neither it nor what it calls is compiled, unless a compiled caller inlines it."""
    with contextlib.suppress(AttributeError):
        frames = sys.modules["torch"]._C._dynamo.eval_frame
        action = frames._FrameAction.SKIP
        frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(action, action))


def break_graph_at(function: Any) -> None:
    """As torch.compiler.disable does: it is not inlined either."""
    skip(function)
    function._torchdynamo_disable = True


def allows_announcing() -> bool:
    """False in a function that must compile to one graph, as an announcement would break it."""
    tracing = getattr(sys.modules.get("torch._dynamo.symbolic_convert"), "tls", None)
    frame = getattr(tracing, "current_tx", None)
    if not (getattr(frame, "one_graph", False) or getattr(frame, "error_on_graph_break", False)):
        return True
    _log.warn_once("Some steps, marks or snapshots are not recorded",
                   RuntimeError("they are within torch.compile(fullgraph=True)"))
    return False


# As torch.compiler.assume_constant_result does: the compiler calls it, and keeps the answer.
setattr(allows_announcing, "_dynamo_marked_constant", True)
