"""What the kernel of tests/gpu/reverse.cu does, to compare with a session's touches."""
from collections import Counter
from typing import Any, NamedTuple

from harness import machine
from harness.tracer import Recording, Tracer

KERNEL = "reverse(float const*, float*, unsigned int*)"
ACCESSES_PER_LAUNCH = 5 * 48
GLOBAL, SHARED = 1, 2
READ, WRITE, ATOMIC = 1, 2, 3


class Touch(NamedTuple):
    kernel: str
    place: str  # FUNCTION@FILE:LINE, with semicolons after inlined functions
    space: int
    flags: int
    size: int
    block: int
    offset: int
    address: int
    thread_index: int
    block_index: int


def touches(tracer: Tracer, recording: Recording) -> list[Touch]:
    lines = tracer.output("list-touches", recording.session).splitlines()
    return [Touch(kernel, place, *map(int, numbers))
            for kernel, place, *numbers in (line.split("\t") for line in lines)]


def _place(function: str, comment: str) -> str:
    lines = (machine.CHECKOUT / "tests/gpu/reverse.cu").read_text().splitlines()
    (number,) = [i for i, line in enumerate(lines, 1) if line.endswith(f"// {comment}")]
    return f"{function}@reverse.cu:{number}"


def assert_exact(tracer: Tracer, recording: Recording, launches: int) -> None:
    blocks, found = recording.truth().facts, touches(tracer, recording)
    assert len(found) == launches * ACCESSES_PER_LAUNCH, \
        (recording.collector, recording.report().notes)
    assert {(touch.kernel, touch.size) for touch in found} == {(KERNEL, 4)}

    tile = min(touch.address for touch in found if touch.space == SHARED)
    expected: Counter[Any] = Counter()
    for i in range(48):
        who = (i % 4 | i // 4 % 2 << 32, i // 8 % 2 | i // 16 << 32)
        for name, flags in ("from", READ), ("to", WRITE), ("counts", ATOMIC):
            expected[GLOBAL, flags, 4, blocks[name], 4 * i, blocks[name] + 4 * i, *who] = launches
        for slot, flags in (i % 8, WRITE), (7 - i % 8, READ):
            expected[SHARED, flags, 4, 0, 0, tile + 4 * slot, *who] = launches
    assert Counter(touch[2:] for touch in found) == expected

    assert {(touch.space, touch.flags, touch.place.split(";")[-1]) for touch in found} == {
        (GLOBAL, READ, _place(KERNEL, "loads")), (SHARED, WRITE, _place(KERNEL, "fills")),
        (SHARED, READ, _place(KERNEL, "drains")), (GLOBAL, WRITE, _place(KERNEL, "puts")),
        (GLOBAL, ATOMIC, _place(KERNEL, "counts"))}
    assert {touch.place.split(";")[0] for touch in found if touch.block == blocks["to"]} \
        == {_place("put(float*, float)", "stores")}
