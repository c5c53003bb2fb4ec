"""Where tensors keep their bytes. Nothing here makes a storage object, which PyTorch would count
as a further user of the memory."""
from __future__ import annotations

from typing import Any, Iterator

import torch

from . import _native

# The dispatch key at which operators are followed.
KEY = torch._C._parse_dispatch_key("Fake")
KEYS = torch._C.DispatchKeySet(KEY)
NO_ROLE, WEIGHT, GRADIENT, OPTIMIZER_STATE, BUFFER, ACTIVATION = range(6)  # enum tensor_role

_SPARSE_PARTS = {
    torch.sparse_coo: ("_indices", "_values"),
    torch.sparse_csr: ("crow_indices", "col_indices", "values"),
    torch.sparse_csc: ("ccol_indices", "row_indices", "values"),
}
_PLAIN = torch.Tensor.__torch_dispatch__
# data_ptr() would copy a lazy clone.
address = getattr(torch.Tensor, "const_data_ptr", torch.Tensor.data_ptr)


class Unrecorded:
    """Within it, operators are not reported, and reach no __torch_function__ of the program's."""

    def __enter__(self) -> None:
        self._operators = torch._C._ExcludeDispatchKeyGuard(KEYS)
        self._functions = torch._C.DisableTorchFunction()
        self._operators.__enter__()
        self._functions.__enter__()

    def __exit__(self, *error: Any) -> None:
        self._functions.__exit__(*error)
        self._operators.__exit__(*error)


def dense(value: Any) -> Iterator[Any]:
    """The plain tensors that hold the bytes of a tensor, or of nested lists of them."""
    if isinstance(value, (list, tuple)):
        for item in value:
            yield from dense(item)
    elif not isinstance(value, torch.Tensor):
        return
    elif type(value).__torch_dispatch__ is not _PLAIN:
        if hasattr(value, "__tensor_flatten__"):
            yield from dense([getattr(value, name) for name in value.__tensor_flatten__()[0]])
    elif value.layout in _SPARSE_PARTS:
        yield from dense([getattr(value, part)() for part in _SPARSE_PARTS[value.layout]])
    elif torch._C._has_storage(value) and not value.is_meta and value.numel():
        yield value


def byte_count(tensor: Any) -> int:
    return int(tensor.numel() * tensor.element_size())


def label(value: Any, owner: str) -> None:
    for tensor in dense(value):
        _native.announce(_native.ANNOUNCE_OWNER, owner, address(tensor), stack=False)


def _announce(tensor: Any, role: int, path: str) -> None:
    shape = "ragged" if tensor.is_nested else ",".join(map(str, tensor.shape))
    text = f"{str(tensor.dtype).removeprefix('torch.')}[{shape}] {path}"
    _native.announce(_native.ANNOUNCE_TENSOR, text, address(tensor), byte_count(tensor), role,
                     stack=False)


def label_state(value: Any, role: int, path: str) -> None:
    """As weights, gradients, optimizer state or buffers of the module at `path`."""
    for tensor in dense(value):
        _announce(tensor, role, path)


def label_result(tensor: Any) -> None:
    _announce(tensor, NO_ROLE, "")


def named(value: Any, name: str) -> list[tuple[str, Any]]:
    """A tensor, or the parameters and buffers of a module, each with a name."""
    if isinstance(value, torch.Tensor):
        return [(name, value)]
    if isinstance(value, torch.nn.Module):
        return [*value.named_parameters(name), *value.named_buffers(name)]
    raise TypeError(f"expected a tensor or a module, not {type(value).__name__}")
