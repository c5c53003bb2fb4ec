"""CSV files of events as people keep them. msMemScope's are made up here, in its forms."""
import contextlib
import csv
import re

import pytest

from harness import machine
from harness.events import HEADER, as_text, call_package, read_rows, tables
from harness.workspace import Workspace

START = 1_790_000_000_123_456_789
SEGMENT = 0x12c000000000
MARK = "next batch "
NATIVE = ("/opt/lib/libpool.so(_ZN4shop4takeEm+0x1a) [0xffff8000101a]\n"
          "/opt/lib/libpool.so(+0x2040) [0xffff80002040]\n")


def msmemscope_rows():
    """Six steps, each of which keeps 4096 bytes. A block's rows are together, at its release."""
    rows = []

    def add(event, kind, name="N/A", address=None, attr="", python="", device="0"):
        pointer = "N/A" if address is None else f"0x{address:016x}"
        rows.append([str(len(rows) + 1), event, kind, name, str(START + 1_000_003 * len(rows)),
                     "4100", "4100", device, pointer,
                     f"{{addr:{pointer},{attr}}}" if attr else "", python, python and NATIVE])

    def allocate(address, size, line, function, owner):
        add("MALLOC", "PTA", "N/A", address, f"size:{size},total:2097152,used:1,owner:{owner}",
            python=f"/job/train.py({line}): {function}\n/job/train.py(30): <module>\n")

    add("SYSTEM", "START_TRACE", device="N/A")
    add("MALLOC", "HAL", address=SEGMENT, attr="size:2097152,page_type:huge", python="NA")
    allocate(SEGMENT, 65536, 5, "build", "PTA@weight@ops")
    scratch = SEGMENT + 0x100000
    for step in range(6):
        add("MSTX", "Mark", MARK)
        add("MSTX", "Range_start", "step start")
        allocate(scratch, 500_000, 11, "forward", "PTA")
        add("MALLOC", "ATB", address=scratch, attr="size:100,total:100,used:100")
        add("FREE", "ATB", address=scratch, attr="size:-100,total:100,used:0")
        add("OP_LAUNCH", "ATEN_START", "aten.mul")
        add("ACCESS", "READ", "aten.mul", SEGMENT + 512, "size:512,type:PTA,shape:[8,16]")
        add("KERNEL_LAUNCH", "KERNEL_EXECUTE_START", "Mul")
        add("OP_LAUNCH", "ATEN_END", "aten.mul")
        allocate(SEGMENT + 0x10000 + 4096 * step, 4096, 17, "remember", "PTA")
        add("FREE", "PTA", address=scratch, attr="size:500000,total:2097152,used:1")
        add("MSTX", "Range_end", "")
    add("FREE", "HAL", address=SEGMENT, attr="size:2097152", device="N/A")
    add("SYSTEM", "STOP_TRACE", device="N/A")
    add("FREE", "PTA", address=SEGMENT, attr="size:65536,shadow:true")
    return [HEADER, *sorted(rows, key=lambda row: row[8])]


@pytest.fixture(scope="module")
def own_rows():
    with contextlib.closing(Workspace(machine.MEMTRACE, machine.PROGRAMS)) as workspace:
        workspace.run(workspace.memtrace, "profile", "--engine=ptrace", "--data-format=csv",
                      "marks", "phases", "pool")
        return read_rows(next(workspace.folder.glob("*/events.csv")))


@pytest.fixture(params=["memtrace", "msMemScope"])
def rows(request, own_rows):
    return [list(row) for row in own_rows] if request.param == "memtrace" else msmemscope_rows()


def save(workspace, content, name="events.csv"):
    text = as_text(content) if isinstance(content, list) else content
    (workspace.folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def changed(rows, column, change):
    at = HEADER.index(column)
    return [rows[0], *([*row[:at], change(row[at]), *row[at + 1:]] for row in rows[1:])]


def first_row(rows, event):
    """As a spreadsheet numbers it."""
    return next(number for number, row in enumerate(rows, 1) if row[1] == event)


def cells(report, section, *columns):
    return sorted(tuple(row[column] for column in columns) for row in report[section])


def figures(report):
    return cells(report, "MEMORY SUMMARY", "LAYER", "DEVICE", "ALLOCATION COUNT",
                 "DEALLOCATION COUNT", "PEAK BYTES", "LIVE BYTES")


def test_a_file_of_msmemscope(workspace):
    name = save(workspace, msmemscope_rows(), "memscope_dump_1.csv")
    report = tables(workspace, name)
    kept = 65536 + 6 * 4096
    assert figures(report) == [("device", "npu:0", 1, 1, 2097152, 0),
                               ("pool", "npu:0", 13, 6, kept + 500_000, kept),
                               ("pool", "npu:0/atb", 6, 6, 100, 0)]
    details = report["PROFILE DETAILS"]
    assert (details["Complete"], details["Note"], details["Unmatched Releases"]) == ("yes", [], 0)
    assert cells(report, "LIVE AT END", "SOURCE", "CALL STACK")[0] == (
        "/job/train.py:17",
        "shop::take(unsigned long) <- libpool.so+0x2040 <- remember <- <module>")
    assert cells(report, "STEP LEAKS", "FUNCTION", "BYTES PER STEP") == [("remember", 4096)]
    assert cells(report, "BLOCK ACCESSES", "FUNCTION", "LAUNCH", "COUNT") == [
        ("build", "aten.mul", 6)]
    assert ("npu:0", 2097152) in cells(report, "POOL RESERVE", "DEVICE", "PEAK RESERVED BYTES")
    assert "weight" in {row["OWNER"] for row in report["DECOMPOSITION"]}

    screen = workspace.run(workspace.memtrace, "report", "-i", name).stdout
    assert screen.endswith("Generated report file: memscope_dump_1.report.csv\n")
    assert (workspace.folder / "memscope_dump_1.report.csv").exists()


def older_rows():
    """As in 2025: microseconds, decimal addresses, and no device on a release of HAL memory."""
    events = [(0, "MALLOC", "0", 4096), (1, "MALLOC", "host", 8192), (2, "MALLOC", "1", 12288),
              (3, "FREE", "N/A", 8192), (4, "FREE", "N/A", 12288), (10, "FREE", "N/A", 20480)]
    return [HEADER, *([str(number), event, "HAL", "N/A", str(START // 1000 + 1_000_000 * second),
                       "7", "7", device, str(SEGMENT + size),
                       f"{{addr:{SEGMENT + size},size:{size},owner:,MID:7}}", "", ""]
                      for number, (second, event, device, size) in enumerate(events, 1))]


def test_an_older_file_of_msmemscope(workspace):
    report = tables(workspace, save(workspace, older_rows()))
    assert figures(report) == [("device", "host", 1, 1, 8192, 0),
                               ("device", "npu:0", 1, 0, 4096, 4096),
                               ("device", "npu:1", 1, 1, 12288, 0)]
    details = report["PROFILE DETAILS"]
    assert (details["Profile Duration (ns)"], details["Unmatched Releases"]) == (10**10, 1)
    assert details["Profile Start Time"].startswith("2026-09-21")

    rounded = changed(older_rows(), "Timestamp(ns)", lambda time: f"{int(time):.11E}")
    assert tables(workspace, save(workspace, rounded))["PROFILE DETAILS"]["Complete"] == "no"


def test_compare_check_and_the_package_read_it(workspace):
    rows = msmemscope_rows()
    name = save(workspace, "\ufeff" + as_text(rows, delimiter=";", lineterminator="\r\n"))
    other = save(workspace, changed(rows, "Attr", lambda attr: attr.replace(":4096", ":4000")),
                 "other.csv")
    assert "remember" in workspace.run(workspace.memtrace, "compare", name, other).stdout
    for limit, status in ("4k", 0), ("1k", 1):
        workspace.run(workspace.memtrace, "check", "-i", name, "--max-step-leak", limit,
                      status=status)

    printed, _, leaks = call_package(workspace, f"check_leaks({name!r}, {MARK!r}, start_index=1)")
    assert [(row["BYTES"], int(row["ADDRESS"], 16)) for row in leaks] == [(4096, SEGMENT + 0x11000)]
    assert "remember (/job/train.py:17)" in printed
    assert "needs 7 marks" in call_package(workspace, f"check_leaks({name!r}, {MARK!r}, 4)")[2]
    assert "cannot open absent" in call_package(workspace, "check_leaks('absent', 'x')")[2]
    waste = call_package(workspace, f"check_inefficient({name!r})")[2]
    assert (waste[0]["FUNCTION"], waste[0]["PATTERN"]) == ("forward", "unused")
    save(workspace, [row for row in rows if row[1] != "ACCESS"])
    assert "no access" in call_package(workspace, f"check_inefficient({name!r})")[2]


def grouped(number):
    return f"{int(number):,}".replace(",", ".")


SAVED_FORMS = {
    "BOM and CRLF": lambda rows: "\ufeff" + as_text(rows).replace("\n", "\r\n"),
    "CR": lambda rows: as_text(rows).replace("\n", "\r"),
    "semicolons": lambda rows: "sep=;\n" + as_text(rows, delimiter=";"),
    "UTF-16 with tabs": lambda rows: as_text(rows, delimiter="\t").encode("utf-16"),
    "big-endian": lambda rows: ("\ufeff" + as_text(rows)).encode("utf-16-be"),
    "all quoted": lambda rows: as_text(rows, quoting=csv.QUOTE_ALL).rstrip("\n"),
    "padded": lambda rows: [[f" {cell} " for cell in row] for row in rows],
    "letter case": lambda rows: [[title.upper() for title in HEADER],
                                 *changed(changed(rows, "Event", str.lower), "Event Type",
                                          str.title)[1:]],
    "title and empty rows": lambda rows: [["Run of Monday; 2 cards"], [], *rows[:5], [""] * 12, [],
                                          *rows[5:], []],
    "sorted": lambda rows: [rows[0], *sorted(rows[1:], key=lambda row: row[::-1], reverse=True)],
    "columns moved": lambda rows: [["", *row[::-1], "remark"] for row in rows],
    "joined": lambda rows: [*rows[:9], *rows[:1], *rows[9:]],
    "data frame": lambda rows: changed(
        [["" if cell == "N/A" else cell for cell in row] for row in rows],
        "Process Id", lambda pid: pid and pid + ".0"),
    "thousands": lambda rows: changed(rows, "Timestamp(ns)", grouped),
}


def test_saving_again_changes_nothing(workspace, rows):
    clean = tables(workspace, save(workspace, rows))
    assert clean["PROFILE DETAILS"]["Complete"] == "yes"
    for form, write in SAVED_FORMS.items():
        assert tables(workspace, save(workspace, write(rows))) == clean, form


def test_rounded_addresses_are_named_and_taken_from_attr(workspace, rows):
    clean = tables(workspace, save(workspace, rows))
    rounded = changed(rows, "Ptr", lambda cell: cell if cell == "N/A" else f"{int(cell, 16):.1E}")
    report = tables(workspace, save(workspace, rounded))
    assert report["LIVE AT END"] == clean["LIVE AT END"]
    number = next(number for number, row in enumerate(rounded, 1) if "E+" in row[8])
    place = f"row {number}, column Ptr: '{rounded[number - 1][8]}' has been rounded"
    assert place in report["PROFILE DETAILS"]["Note"][0]

    save(workspace, changed(rounded, "Attr", lambda attr: re.sub(r"addr:\w+,", "", attr)))
    assert place in workspace.run(workspace.memtrace, "report", "-i", "events.csv", status=2).stderr


@pytest.mark.parametrize("round_time, complete", [
    (lambda time: f"{int(time):.5E}".replace(".", ","), "no"),
    (lambda time: f"{int(time):.14E}", "yes"),
    (lambda time: time[:15] + "0000", "yes"),
])
def test_rounded_times_are_named(workspace, round_time, complete):
    rows = msmemscope_rows()
    clean = tables(workspace, save(workspace, rows))
    report = tables(workspace, save(workspace, changed(rows, "Timestamp(ns)", round_time)))
    assert (figures(report), report["STEP LEAKS"]) == (figures(clean), clean["STEP LEAKS"])
    assert report["PROFILE DETAILS"]["Complete"] == complete
    _, warnings, leaks = call_package(workspace, f"check_leaks('events.csv', {MARK!r})")
    assert [row["BYTES"] for row in leaks] == [4096]
    assert f"row 2, column Timestamp(ns): '{round_time(rows[1][4])}' has been rounded" in warnings


@pytest.mark.parametrize("column, value, cause", [
    ("ID", "1.2E+05", "rounded"), ("Process Id", "", "no value"), ("Process Id", "5e9", "rounded"),
    ("Thread Id", "4294967296", "too large"), ("Timestamp(ns)", "12:30", "not a whole number"),
    ("Timestamp(ns)", "1.5", "not a whole number"), ("Event", "MALOC", "no event"),
    ("Event Type", "GPU", "no kind of memory"), ("Attr", "{addr:0x10}", "'size' is missing"),
    ("Attr", "{addr:0x10,size:-1}", "not a whole number"), ("Attr", "{addr:0x10,si", "form"),
    pytest.param("Attr", "{" + "a:1," * 64 + "size:1}", "after 64 keys", id="many-keys"),
])
def test_a_destroyed_value_is_named(workspace, column, value, cause):
    rows = msmemscope_rows()
    # It follows an empty row, and one of several lines.
    rows[1:1] = [[], next(row for row in rows if "\n" in row[10])]
    number = 4
    rows[number - 1][HEADER.index(column)] = value
    name = save(workspace, as_text(rows, lineterminator="\r\n"))
    message = workspace.run(workspace.memtrace, "report", "-i", name, status=2).stderr
    assert re.search(rf"events.csv: row {number}, column {re.escape(column)}: .*{cause}", message)
    assert not (workspace.folder / "events.report.csv").exists()


def test_lost_rows_make_the_report_incomplete(workspace, own_rows):
    number = first_row(own_rows, "MALLOC")
    whole = as_text(own_rows[:number + 5])
    for content, cause in [
        (own_rows[:number - 1] + own_rows[number:], f"the first of them with ID {number - 1}"),
        (own_rows[:-1], "No STOP_TRACE"),
        (whole + "99,MALLOC,HO", f"stops within row {number + 6}"),
        (whole + '99,MALLOC,HOST,N/A,1,2,3,host,0x1,{size:1},N/A,"libc', f"row {number + 6}"),
    ]:
        details = tables(workspace, save(workspace, content))["PROFILE DETAILS"]
        assert details["Complete"] == "no"
        assert cause in " ".join(details["Note"])


def test_other_files_are_refused(workspace, own_rows):
    for content, cause in [
        ("", "not a session, nor a CSV of events"),
        (b"PK\x03\x04" + bytes(range(256)) * 1000, "A workbook must be saved as CSV"),
        ([HEADER], "no event of any process"),
        ([row[:8] + row[9:] for row in own_rows], "row 1 has no column Ptr"),
        (own_rows + own_rows[3:4], f"rows 4 and {len(own_rows) + 1} have the same ID"),
        (as_text(own_rows[:3]) + '"' + "x" * (17 << 20), "row 4 has a cell of more than 16"),
    ]:
        name = save(workspace, content)
        assert cause in workspace.run(workspace.memtrace, "report", "-i", name, status=2).stderr
