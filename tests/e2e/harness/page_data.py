"""The tables inside report.html or compare.html, read without a browser."""
import base64
import gzip
import json
import re
from pathlib import Path

from harness.report import Row


class PageData:
    def __init__(self, path: Path) -> None:
        self.size = path.stat().st_size
        # Every gzip file begins alike.
        packed = re.search(r"H4sI[A-Za-z0-9+/=]+", path.read_text(encoding="utf-8"))
        assert packed, f"{path} holds no data"
        data = json.loads(gzip.decompress(base64.b64decode(packed[0])).decode("utf-8"))
        self.kind = data["kind"]
        self.tables = {table["title"]: table for table in data["tables"]}

    def rows(self, title: str, **wanted: object) -> list[Row]:
        table = self.tables[title]
        rows = table["rows"]
        for name, value in wanted.items():
            column = table["columns"].index(name)
            rows = [row for row in rows if row[column] == value]
        return [dict(zip(table["columns"], row, strict=True)) for row in rows]

    def row(self, title: str, **wanted: object) -> Row:
        rows = self.rows(title, **wanted)
        assert len(rows) == 1, rows
        return rows[0]
