"""FUNCTION and SOURCE are the program's own, whatever library allocates for it."""
import re

import pytest

from harness import machine

SOURCES = machine.CHECKOUT / "tests/programs/names"
pytestmark = pytest.mark.engine("ptrace")


def marked_lines(source):
    """The line that says HERE in each function named use_*."""
    lines = {}
    for number, line in enumerate((SOURCES / source).read_text().splitlines(), 1):
        if names := re.findall(r"\buse_\w+", line):
            function = names[0]
        if "HERE" in line:
            lines[function] = number
    return lines


def attributed(report):
    """Each pair of a use_* function and what a row with it in the stack is attributed to."""
    return {(match[1], re.sub(r"^(core|through_std)::|\(\)$", "", row["FUNCTION"]),
             row["SOURCE"].rpartition("/")[2])
            for row in report.rows("TOP ALLOCATORS", None)
            if (match := re.search(r"\b(use_\w+)(\(\))? <- ", row["CALL STACK"]))}


@pytest.mark.parametrize("program, source", [
    ("through-libraries", "through_libraries.c"),
    ("through-headers", "through_headers.cpp"),
    ("through-headers-static", "through_headers.cpp"),
    ("through-std", "through_std.rs"),
])
def test_the_calling_line_is_named(tracer, program, source):
    assert attributed(tracer.collect(program).report()) == {
        (function, function, f"{source}:{line}")
        for function, line in marked_lines(source).items()}


def test_rust_without_lines_names_its_own_function(tracer):
    assert attributed(tracer.collect("through-std-no-lines").report()) == {
        (function, function, "") for function in marked_lines("through_std.rs")}


def test_stripped_program_is_named_before_the_c_library(tracer):
    tracer.run("strip", "-o", "app", tracer.programs / "through-libraries")
    rows = [row for row in tracer.collect("./app").report().rows("TOP ALLOCATORS")
            if re.search("regcomp|opendir|getdelim", row["CALL STACK"])]
    assert {row["MODULE"] for row in rows} == {"app"}
