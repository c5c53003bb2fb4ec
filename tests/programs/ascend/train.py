"""Keeps one tensor in each step, on the double of torch_npu."""
import os
import subprocess
import sys

from torch_npu import npu

MIB = 1 << 20
history = []


def forward():
    return npu.Tensor(2 * MIB)


def remember():
    history.append(npu.Tensor(MIB))


npu.set_device(1)
if "wait" in sys.argv:
    print("ready", flush=True)
    sys.stdin.readline()
for _ in range(10):
    forward()
    remember()
print("markers:", npu.marks_for_mspti(), "memtrace:", "memtrace" in sys.modules, flush=True)
subprocess.run(["sh", "-c", 'echo "child: [$LD_PRELOAD]"'], check=True)
print("own:", os.environ.get("LD_PRELOAD"))
