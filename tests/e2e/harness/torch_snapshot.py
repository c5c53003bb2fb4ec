"""An export in the torch format, read by PyTorch's own `torch.cuda._memory_viz`."""
import base64
import functools
import pickle
import pickletools
import re
import runpy
from types import SimpleNamespace
from typing import Any

from harness import machine
from harness.exports import export
from harness.report import Row
from harness.workspace import Workspace

# Of those that the unpickler in PyTorch's torch/utils/viz/MemoryViz.js knows.
VIEWER_OPCODES = {
    "APPEND", "BINGET", "BININT", "BININT1", "BINUNICODE", "EMPTY_DICT", "EMPTY_LIST", "LONG1",
    "LONG_BINGET", "MARK", "MEMOIZE", "PROTO", "SETITEMS", "STOP", "TUPLE2"}


@functools.cache
def memory_viz() -> SimpleNamespace:
    """The module needs nothing else of PyTorch, whose import is slow."""
    machine.python_with_torch()
    path = next(machine.RUNTIMES.glob("lib/python3*/site-packages/torch/cuda/_memory_viz.py"))
    return SimpleNamespace(**runpy.run_path(str(path)))


def export_torch(workspace: Workspace, session: object, *options: object) -> Any:
    export(workspace, session, "snapshot.torch", *options)
    content = (workspace.folder / "snapshot.torch").read_bytes()
    assert {opcode.name for opcode, _, _ in pickletools.genops(content)} <= VIEWER_OPCODES
    return pickle.loads(content)


def peak_of_trace(events: list[dict[str, Any]], snapshot: Any) -> int:
    """Asserts what the viewer relies on: tensors lie in segments, and events lead to the end."""
    segments: dict[int, int] = {}
    tensors: dict[int, int] = {}
    peak = 0
    for event in events:
        action, address, size = event["action"], event.get("addr", 0), event["size"]
        if action == "segment_alloc":
            assert address not in segments
            segments[address] = size
        elif action == "alloc":
            assert address not in tensors
            assert any(start <= address <= start + room - size for start, room in segments.items())
            tensors[address] = size
            peak = max(peak, sum(tensors.values()))
        elif action == "free_completed":
            assert tensors.pop(address) == size
        elif action == "segment_free":
            assert segments.pop(address) == size
            assert not any(address <= start < address + size for start in tensors)
    assert segments == {part["address"]: part["total_size"] for part in snapshot["segments"]}
    assert tensors == {block["address"]: block["size"] for part in snapshot["segments"]
                       for block in part["blocks"] if block["state"] == "active_allocated"}
    return peak


def assert_totals(snapshot: Any, pool: Row, reserved: int) -> None:
    """`pool` is a row of MEMORY SUMMARY."""
    viz = memory_viz()
    *before, events = snapshot["device_traces"]
    assert before == [[]] * int(pool["DEVICE"].partition(":")[2] or 0)
    sizes = [event["size"] for event in events if event["action"] == "alloc"]
    assert (len(sizes), sum(sizes), peak_of_trace(events, snapshot)) \
        == (pool["ALLOCATION COUNT"], pool["ALLOCATED BYTES"], pool["PEAK BYTES"])

    summary = viz.segsum(snapshot)
    assert f"total_allocated: {viz.Bytes(pool['LIVE BYTES'])}\n" in summary
    assert f"total_reserved: {viz.Bytes(reserved)}\n" in summary
    stacks = [line.rpartition(" ") for line in viz.memory(snapshot, str).splitlines()]
    assert sum(int(size) for _, _, size in stacks) == reserved
    assert sum(int(size) for stack, _, size in stacks if ";active_allocated;" in stack) \
        == pool["LIVE BYTES"]

    trace = viz.trace(snapshot)
    assert len(re.findall(r"^\w+ = (?!MEM)\w+\[", trace, re.MULTILINE)) == pool["ALLOCATION COUNT"]
    assert trace.count("raise OutOfMemoryError") == pool["FAILED COUNT"]
    for plot in viz.trace_plot, viz.segment_plot:
        (embedded,) = re.findall(r'"base64": "(.*?)"', plot(snapshot))
        assert pickle.loads(base64.b64decode(embedded)) == snapshot
