"""%%memtrace, for IPython and Jupyter."""
from __future__ import annotations

import ast
import contextlib
import gc
import linecache
import os
from typing import Any, Callable

from IPython.core.error import UsageError
from IPython.core.magic import no_var_expand

from . import _control, _findings, _window

_MAX_FINDINGS = 8
# Less is not worth the time of a garbage collection and a snapshot.
_MIN_FOR_HOLDERS = 1 << 20


def _compile(shell: Any, cell: str) -> Callable[[], Any]:
    """What it returns runs the cell, and yields the value of a last expression."""
    # The notebook counts the magic's own line. IPython would drop a blank one.
    source = "\n" * (1 + len(cell.splitlines()) - len(cell.lstrip().splitlines()))
    source += shell.transform_cell(cell)
    # In newer versions of IPython, the shell's count has advanced by now.
    result = shell.displayhook.exec_result
    number = result and result.execution_count or shell.execution_count
    # With the number in its text, a cell that is run again gets a name of its own.
    name = shell.compile.cache(source, number, raw_code=f"{source}\n# {number}")
    tree = shell.transform_ast(shell.compile.ast_parse(source, name))
    last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
    statements = shell.compile(tree, name, "exec")
    expression = shell.compile(ast.Expression(last.value), name, "eval") if last else None

    def run() -> Any:
        exec(statements, shell.user_global_ns, shell.user_ns)
        return eval(expression, shell.user_global_ns, shell.user_ns) if expression else None

    return run


def _describe(shell: Any, row: _findings.Row) -> list[str]:
    file, line = _findings.split_source(row)
    number = shell.compile._filename_map.get(file)
    place = (f"Cell In[{number}], line {line}" if number is not None
             else os.path.basename(row["SOURCE"] or ""))
    return _findings.describe(row, place, linecache.getline(file, line).strip())


def _print_findings(shell: Any, window: _window.Window) -> None:
    if window.live_bytes() >= _MIN_FOR_HOLDERS:
        gc.collect()
        if window.live_bytes() >= _MIN_FOR_HOLDERS:
            window.take_snapshot()
    result = window.report()
    rows = _findings.select(result)
    for total in result.totals:
        if total["LAYER"] == "heap" or total["PEAK BYTES"] >= _MIN_FOR_HOLDERS:
            peak, live = (_findings.size_text(total[f"{moment} BYTES"], total[f"{moment} MARGIN"])
                          for moment in ("PEAK", "LIVE"))
            print(f"memtrace: {_findings.memory_name(total)} peak {peak}, {live} not freed")
    if not result.totals and not rows:
        print("memtrace: no allocation was recorded")
    for row in rows[:_MAX_FINDINGS]:
        print(*_describe(shell, row), sep="\n")
    if len(rows) > _MAX_FINDINGS:
        print(f"and {len(rows) - _MAX_FINDINGS} smaller findings")


def register(shell: Any) -> None:
    def memtrace(line: str, cell: str) -> Any:
        """Runs the cell, and prints which lines took memory and what still holds it."""
        if line.strip():
            raise UsageError("%%memtrace takes no arguments; use memtrace.config() for options")
        run = _compile(shell, cell)
        try:
            _control.require_collector()
        except _window.NotRecorded as error:
            print(*_describe(shell, _findings.incomplete(str(error))))
            value = run()
        else:
            with contextlib.closing(_window.Window()) as window:
                try:
                    with window.recording():
                        value = run()
                finally:
                    _print_findings(shell, window)
        return None if cell.rstrip().endswith(";") else value

    shell.register_magic_function(no_var_expand(memtrace), "cell")
