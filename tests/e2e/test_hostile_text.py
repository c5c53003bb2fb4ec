"""Names, marks, paths and command lines stay text in spreadsheets, SQL, JSON and terminals."""
import contextlib
import json
import os
import re
import sqlite3
from xml.etree import ElementTree

import pytest

from harness import machine
from harness.events import read_rows
from harness.workspace import Workspace

# Those of odd_text.c, each with its spelling in a report.
TEXTS = {text: spelling or text.decode() for text, spelling in [
    (b"</script><script>alert(1)</script>", None),
    (b"<img src=x onerror=alert(2)><!--&amp;", None),
    (b"=cmd()", None),
    (b"+1+1", None),
    (b"-2+3", None),
    (b"@SUM(1,2)", None),
    (b" =1+1", None),
    (b"\t=1+1", r"\x09=1+1"),
    (b"a\",=1+1,\"b;=2+2;'c", None),
    (b"'); DROP TABLE memscope_dump;--", None),
    (b"\033]0;title\a\033[2J\302\2332J\177", r"\x1b]0;title\x07\x1b[2J\x9b2J\x7f"),
    (b"two\r\n=1+1\nlines", r"two\x0d\x0a=1+1\x0alines"),
    (b"bad \377\303 " + "größe 漢字".encode(), "bad \ufffd\ufffd größe 漢字"),
    (b"%s%n $(id) `id` \\ ${HOME}", None),
    ("\u202edesrever\u2028line".encode(), r"\u202edesrever\u2028line"),
]}
WORDS = [os.fsdecode(text) for text in TEXTS]
NAME = os.fsdecode(b"=1+1,\"';\033[2J\n\302\233\377<b>")
# As far as the kernel keeps a process's name.
SPELT_NAME = r"""=1+1,"';\x1b[2J\x0a\x9b"""
CONTROLS = re.compile("[\0-\t\v-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
SHEETS = ["report.csv", "compare.csv", "events.csv"]


class Scene(Workspace):
    """Two runs of odd_text, which is itself oddly named, in oddly named folders."""

    def record(self):
        self.copy_program("odd_text", NAME)
        (self.folder / "plugins").symlink_to(self.programs / "plugins")
        self.base, self.other = f"{NAME} base", f"{NAME} other"
        self.say("collect", "-o", self.base, f"./{NAME}")
        self.say("collect", "-o", self.other, f"./{NAME}", *WORDS)
        self.say("report", "-i", self.other, "--cutoff=0", "--data-format=csv")
        self.say("compare", "--cutoff=0", self.base, self.other)
        [self.session] = (self.folder / self.other).iterdir()

    def say(self, *arguments, status=0):
        """What memtrace prints on each stream, which must be inert on a terminal."""
        paths = self.folder / "stdout", self.folder / "stderr"
        with open(paths[0], "wb") as stdout, open(paths[1], "wb") as stderr:
            process = self.start(self.memtrace, *arguments, stdout=stdout, stderr=stderr)
            ending = process.wait()
        printed = [path.read_bytes().decode() for path in paths]
        assert ending == status, printed
        assert not CONTROLS.search("".join(printed))
        assert not re.search(r"^(=1\+1$|lines)", "".join(printed), re.MULTILINE)
        return printed

    def spreadsheet(self, path):
        """The texts and the formulas of a CSV file that Gnumeric has opened."""
        copy = self.write("opened.csv", path.read_bytes().decode())
        self.run(machine.installed("ssconvert"), "--import-encoding=UTF-8",
                 "--export-type=Gnumeric_XmlIO:sax:0", copy, "sheet.xml")
        cells = ElementTree.parse(self.folder / "sheet.xml").findall(".//{*}Cell")
        return ({cell.text for cell in cells if cell.get("ValueType") == "60"},
                [cell.text for cell in cells if not cell.get("ValueType")])


@pytest.fixture(scope="module")
def scene():
    with contextlib.closing(Scene(machine.MEMTRACE, machine.PROGRAMS)) as scene:
        scene.record()
        yield scene


def unspelt(cell):
    """The bytes that a cell of events stands for."""
    return re.sub(rb"\\x([0-9a-f]{2})", lambda match: bytes.fromhex(match[1].decode()),
                  cell.encode())


def test_spreadsheet_computes_what_is_not_guarded(scene):
    texts, formulas = scene.spreadsheet(scene.write("bare.csv", 'a,b\nc,"=1+1"\n'))
    assert (texts, formulas) == ({"a", "b", "c"}, ["=1+1"])


@pytest.mark.parametrize("name", SHEETS)
def test_spreadsheet_finds_every_text_and_no_formula(scene, name):
    texts, formulas = scene.spreadsheet(scene.session / name)
    assert formulas == []
    found = {text.removeprefix("'").strip() for text in texts}
    if name == "events.csv":
        assert {text.removeprefix(b"'") for text in TEXTS} <= set(map(unspelt, found))
    else:
        assert {text.removeprefix("'").strip() for text in TEXTS.values()} <= {
            text.replace(r"\x3b", ";") for text in found}


@pytest.mark.parametrize("name", SHEETS)
def test_no_cell_begins_as_a_formula_does_in_any_spreadsheet(scene, name):
    cells = {cell for row in read_rows(scene.session / name) for cell in row}
    assert "'=cmd()" in cells
    assert not CONTROLS.search("".join(cells))
    # Where cells are parted at semicolons, quotes that follow a comma protect nothing.
    pieces = re.split("[;\n]", (scene.session / name).read_text(encoding="utf-8"))
    formula = re.compile(r'[\s"]*[-+=@](?!\d+(\.\d+)?$)')
    assert list(filter(formula.match, [*cells, *pieces])) == []


def test_sql_gives_back_every_byte(scene):
    scene.say("export", "-i", scene.other, "--format=db", "-o", f"{NAME}.db")
    with contextlib.closing(sqlite3.connect(scene.folder / f"{NAME}.db")) as database:
        marks = database.execute("""SELECT Name, count(*) FROM memscope_dump
                                    WHERE "Event Type" = 'Mark' GROUP BY Name""").fetchall()
        rows = database.execute("SELECT * FROM memscope_dump").fetchall()
    assert {(text, 5) for text in TEXTS} <= {(unspelt(name), count) for name, count in marks}
    assert len(rows) == len(read_rows(scene.session / "events.csv")) - 1
    assert not CONTROLS.search("".join(str(cell) for row in rows for cell in row))
    stacks = b"".join({unspelt(row[-1]) for row in rows if row[-1]})
    assert all(text in stacks for text in TEXTS)


def test_json_gives_back_every_character(scene):
    texts = [text.decode(errors="replace") for text in TEXTS]
    tables = json.loads(scene.say("report", "-i", scene.other, "--cutoff=0", "--json")[0])
    assert {row["FUNCTION"]: row["BYTES"] for row in tables["LIVE AT END"]
            if row["LAYER"] == "pool"} == {text: 8192 * n for n, text in enumerate(texts, 1)}
    assert {row["TEXT"] for row in tables["MARKS"]} >= set(texts)
    assert {row["OWNER"] for row in tables["DECOMPOSITION"]} >= set(texts)
    assert all(text in tables["EXECUTION"]["Command Line Arguments"]
               for text in texts if "'" not in text)
    changes = scene.say("compare", "--cutoff=0", "--json", scene.base, scene.other)[0]
    assert {row["FUNCTION"] for table in json.loads(changes).values() if isinstance(table, list)
            for row in table if "FUNCTION" in row} >= set(texts)


@pytest.mark.parametrize("form", ["trace", "folded", "massif"])
def test_exported_text_is_inert(scene, form):
    scene.say("export", "-i", scene.other, "--format", form, "-o", f"{NAME}.{form}")
    text = (scene.folder / f"{NAME}.{form}").read_bytes().decode()
    assert "desrever" in text
    assert not CONTROLS.search(text)
    assert not re.search(r"^(=1\+1$|lines)", text, re.MULTILINE)


def test_events_read_back_have_the_same_names(scene):
    def live(path):
        tables = json.loads(scene.say("report", "-i", path, "--cutoff=0", "--json",
                                      "--print-only")[0])
        return [(row["FUNCTION"], row["SOURCE"], row["DEVICE"], row["BYTES"])
                for row in tables["LIVE AT END"]]

    assert live(scene.session / "events.csv") == live(scene.session)


def test_terminal_shows_each_function_spelt_out(scene):
    """The summary names only the largest, so each in turn is alone in the window."""
    for first, last, spelling in zip(WORDS, WORDS[1:], TEXTS.values()):
        screen = scene.say("report", "-i", scene.other, "--print-only", f"--from={first}",
                           f"--to={last}")[0]
        assert SPELT_NAME in screen
        # It leaves out what looks like a C++ function's type and parameters.
        assert spelling.partition("(")[0].split()[-1] in screen


def test_terminal_is_safe_from_a_failed_check(scene):
    printed = scene.say("check", "-i", scene.other, "--max-peak=1", "--max-live=1",
                        "--max-step-leak=0", "--max-rss=1", status=1)
    assert r"\u202edesrever" in "".join(printed)


@pytest.mark.parametrize("status, arguments", [
    (2, [NAME]),
    (127, ["collect", f"./missing {NAME}"]),
    (125, ["collect", f"--{NAME}"]),
    (125, ["collect", "--probe", NAME, "true"]),
    (125, ["collect", "-o", f"/dev/null/{NAME}", "true"]),
    (2, ["report", "-i", f"missing {NAME}"]),
    (2, ["report", "-i", f"{NAME} other", "--from", NAME]),
    (2, ["report", "-i", f"{NAME} other", "--suppressions", f"missing {NAME}"]),
    (2, ["compare", f"{NAME} base", f"missing {NAME}"]),
    (2, ["check", "-i", f"{NAME} other", "--max-peak", NAME]),
    (2, ["export", "-i", f"{NAME} other", "--format", NAME, "-o", "out"]),
    (2, ["export", "-i", f"{NAME} other", "--format=csv", "-o", f"missing {NAME}/out"]),
])
def test_errors_spell_out_what_was_typed(scene, status, arguments):
    assert r"\x1b[2J\x0a\x9b" in scene.say(*arguments, status=status)[1]
