"""Closes `make check`: names each skip and failure, then prints one count over all suites.

usage: count_tests.py [--strict] RESULTS SUITE...

In RESULTS, a suite leaves SUITE.xml (pytest), SUITE.tap (Check) or no report, and SUITE.passed if
its command succeeded. One that cannot run here leaves the reason in SUITE.skipped.

With --strict a skip is a failure, unless its reason is "needs " and one of OPTIONAL_HARDWARE.
"""

import sys
from collections import Counter
from pathlib import Path
from typing import Iterator, NamedTuple
from xml.etree import ElementTree

JUNIT_VERDICTS = {"failure": "failed", "error": "failed", "skipped": "skipped"}
# What a machine may lack and the QEMU guest cannot make up for.
OPTIONAL_HARDWARE = ("an NVIDIA GPU",)


class Result(NamedTuple):
    verdict: str
    description: str


def read_junit(path: Path) -> Iterator[Result]:
    for case in ElementTree.parse(path).iter("testcase"):
        name = f"{case.get('classname')}.{case.get('name')}"
        outcome = next((child for child in case if child.tag in JUNIT_VERDICTS), None)
        if outcome is None:
            yield Result("passed", name)
        else:
            reason = outcome.get("message", "").partition("\n")[0]
            yield Result(JUNIT_VERDICTS[outcome.tag], f"{name}: {reason}")


def read_tap(path: Path) -> Iterator[Result]:
    for line in path.read_text(errors="replace").splitlines():
        if line.startswith(("ok ", "not ok ")):
            yield Result("passed" if line.startswith("ok") else "failed", line.partition(" - ")[2])


def read_suite(folder: Path, suite: str) -> list[Result]:
    if (skipped := folder / f"{suite}.skipped").exists():
        return [Result("skipped", skipped.read_text().strip())]
    results: list[Result] = []
    for suffix, read in (("xml", read_junit), ("tap", read_tap)):
        report = folder / f"{suite}.{suffix}"
        if report.exists() and report.stat().st_size:
            results += read(report)
    if (folder / f"{suite}.passed").exists():
        return results or [Result("passed", suite)]
    if not any(result.verdict == "failed" for result in results):
        results.append(Result("failed", "did not build, or did not end well; see above"))
    return results


def judge_strictly(result: Result) -> Result:
    excuses = tuple(f": needs {hardware}" for hardware in OPTIONAL_HARDWARE)
    if result.verdict != "skipped" or result.description.endswith(excuses):
        return result
    return Result("failed", f"{result.description} (skipped, which CI does not allow)")


def main(*arguments: str) -> int:
    is_strict = "--strict" in arguments
    folder, *suites = (word for word in arguments if word != "--strict")
    counts: Counter[str] = Counter()
    for suite in suites:
        for result in read_suite(Path(folder), suite):
            verdict, description = judge_strictly(result) if is_strict else result
            counts[verdict] += 1
            if verdict != "passed":
                print(f"{verdict.upper()} {suite}: {description}")
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
