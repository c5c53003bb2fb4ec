"""A list of tests, such as tests/vm/arm64-tests.txt."""
from pathlib import Path

import pytest


def _matches(item: pytest.Item, file: str, *words: str) -> bool:
    return item.path.name == f"test_{file}.py" and all(
        (word.removeprefix("-") in item.name) != word.startswith("-") for word in words)


def listed(path: Path, items: list[pytest.Item]) -> list[pytest.Item]:
    """In the order of the list. A line that finds no test in a collected file is an error."""
    found = []
    for line in path.read_text().splitlines():
        if words := line.partition("#")[0].split():
            tests = [item for item in items if _matches(item, *words)]
            if not tests and any(_matches(item, words[0]) for item in items):
                raise pytest.UsageError(f"{path}: no test matches '{line}'")
            found += tests
    return list(dict.fromkeys(found))
