"""The check of includes that `make lint` runs."""
import subprocess
import sys

import pytest

from harness.machine import CHECKOUT


@pytest.mark.parametrize("source, header, is_allowed", [
    ("user/collect/supervisor/a.c", "collect/engine/engine.h", True),
    ("user/collect/supervisor/a.c", "collect/engine/ptrace/channel.h", False),
    ("user/collect/ledgers/a.c", "collect/pipeline/recording.h", False),
    ("user/process/a.c", "collect/probes/sites.h", False),
    ("user/base/a.c", "session/record.h", False),
])
def test_an_include_must_point_down(tmp_path, source, header, is_allowed):
    for path, text in [(source, f'#include "{header}"\n'), (f"user/{header}", "")]:
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    result = subprocess.run([sys.executable, CHECKOUT / "scripts/check_includes.py", source],
                            cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == (0 if is_allowed else 1)
    assert (f"may not include {header}" in result.stdout) != is_allowed
