"""The closing table: a row for each figure, with its rule, and a column for each collector."""

from typing import Optional, Union

Figure = Union[int, float, str]


def _text(figure: Figure) -> str:
    if isinstance(figure, str):
        return figure
    return f"{figure:,}" if isinstance(figure, int) else f"{figure:,.2f}"


class Column:
    def __init__(self, title: str) -> None:
        self.title = title
        self.cells: dict[str, str] = {}
        self.failures: list[str] = []

    def show(self, label: str, figure: Figure, holds: bool = True,
             goal: Optional[Figure] = None) -> None:
        self.cells[label] = _text(figure) + ("" if holds else " !")
        if not holds:
            expected = "" if goal is None else f", against {_text(goal)}"
            self.failures.append(f"{self.title}: {label}: {_text(figure)}{expected}")

    def at_least(self, label: str, figure: int, goal: int) -> None:
        self.show(label, figure, figure >= goal, goal)

    def at_most(self, label: str, figure: float, limit: float) -> None:
        self.show(f"{label} (at most {limit:g})", figure, figure <= limit)

    def none(self, label: str, names: list[str]) -> None:
        self.show(label, len(names), not names, "none: " + ", ".join(names[:10]))


def print_table(columns: list[Column]) -> None:
    labels = dict.fromkeys(label for column in columns for label in column.cells)
    width = max(map(len, labels), default=0)
    print(" " * width + "".join(f"{column.title:>15}" for column in columns))
    for label in labels:
        print(label.ljust(width) + "".join(f"{each.cells.get(label, '-'):>15}" for each in columns))
