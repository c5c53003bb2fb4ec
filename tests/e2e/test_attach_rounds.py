"""The ptrace engine comes and goes many times, and leaves the process as it found it."""
import pytest

from harness.machine import long_form
from harness.steady import PROLOGUE_PROBE, Steady

pytestmark = pytest.mark.engine("ptrace")


@pytest.mark.parametrize("roles, rounds", [
    (["allocate"] * 8, 30),
    long_form(["allocate"] * 8, 200),
    (["in_epoll", "in_read", "in_nanosleep", "in_poll", "in_futex", "in_sigsuspend", "in_prologue",
      "storm", "compute"], 10),
    (["make_children", "make_threads"], 10),
    (["make_children"], 10),
    (["in_rseq"], 10),
    (["in_epoll"], 10),
    (["storm"], 10),
    (["in_sigsuspend"], 10),
], ids=["8_threads", "8_threads_for_long", "every_role", "births", "forks", "rseq", "epoll",
        "storm", "sigsuspend"])
def test_rounds_of_attach_and_detach(tracer, roles, rounds):
    target = Steady(tracer, *roles)
    added = []
    for number in range(rounds):
        command = tracer.command("-p", target.pid, "-d", "0.005", *PROLOGUE_PROBE,
                                 threshold=None if number % 2 else 0)
        assert "warning" not in tracer.run(*command).stderr
        target.assert_runs_on()
        target.assert_code_is_original()
        added.append(target.added_bytes())
    # Buffers stay for a further round whenever a thread might still be using them, and
    # their size follows the number of threads.
    if roles in (["in_epoll"], ["in_sigsuspend"]):
        assert 0 < min(added) == min(added[-5:]) < 1 << 20, added
    elif "make_threads" not in roles:
        assert 0 < min(added[-5:]) <= max(added[:2]), added
    assert "interrupted" not in target.process.stdout
    target.assert_can_be_traced(tracer)
