"""For Python 3.11: allocates while its own frames and code hold pointers that lead nowhere."""
import ctypes
import mmap
import sys

FRAME_DATA, FRAME_PREVIOUS = 24, 48
CODE_FILE, CODE_NAME, CODE_LINES = 112, 128, 136
PAGE = mmap.PAGESIZE


def word_at(address):
    return ctypes.c_uint64.from_address(address)


def address_of(pages):
    return ctypes.addressof(ctypes.c_char.from_buffer(pages))


def with_caller(address, before=lambda: None):
    own = word_at(id(sys._getframe()) + FRAME_DATA).value
    previous = word_at(own + FRAME_PREVIOUS)
    real, previous.value = previous.value, own if address is None else address
    bytearray(50_000)
    before()
    bytearray(50_000)
    previous.value = real


def with_code_part(offset, address):
    function = eval("lambda: bytearray(60_000)")
    part = word_at(id(function.__code__) + offset)
    real, part.value = part.value, address
    function()
    part.value = real


ones = mmap.mmap(-1, 2 * PAGE)
ones.write(b"\xff" * 2 * PAGE)
forbidden = mmap.mmap(-1, 2 * PAGE)
ctypes.CDLL(None).mprotect(ctypes.c_void_p(address_of(forbidden) + PAGE), PAGE, 0)
for bad in 8, 1 << 46, (1 << 64) - 16, address_of(ones), address_of(forbidden) + PAGE - 36:
    with_caller(bad)
    for part_offset in CODE_FILE, CODE_NAME, CODE_LINES:
        with_code_part(part_offset, bad)
with_caller(None)
going = mmap.mmap(-1, PAGE)
with_caller(address_of(going), going.close)
print("unharmed")
