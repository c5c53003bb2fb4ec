"""A double of torch_npu.npu. It starts as torch_npu/npu/__init__.py does in Ascend/pytorch."""
import ctypes
import os

_library = ctypes.CDLL(os.environ["DOUBLE_LIBRARY"])
_library.npu_allocate.restype = ctypes.c_void_p
_library.npu_marks_for_mspti.restype = ctypes.c_bool
marks_for_mspti = _library.npu_marks_for_mspti
_waiting = []
_has_started = False


def _lazy_call(function):
    if _has_started:
        function()
    else:
        _waiting.append(function)


def set_device(index):
    global _has_started
    _library.npu_start(index)
    for function in _waiting:
        function()
    _has_started = True


class Tensor:
    def __init__(self, size):
        self._block = ctypes.c_void_p(_library.npu_allocate(size))

    def __del__(self):
        _library.npu_release(self._block)
