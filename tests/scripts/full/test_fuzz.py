"""Each fuzz target, from its seeds, for a fixed number of inputs. scripts/fuzz runs them longer."""

import re
import sys

import pytest

from support.programs import ROOT, require, run


@pytest.mark.parametrize("target, input_count",
                         [("frame", 100000), ("batch", 30000), ("file", 10000), ("replay", 5000),
                          ("unwind", 3000), ("python", 20000), ("names", 10000), ("plan", 30000)])
def test_a_brief_run_finds_nothing(target, input_count, tmp_path, monkeypatch):
    require("clang")
    monkeypatch.setenv("G_SLICE", "always-malloc")
    monkeypatch.setenv("G_DEBUG", "fatal-criticals")
    run(ROOT / "scripts/fuzz", 0, target, timeout=900)
    run(sys.executable, "-B", "-m", "fuzz.seeds", tmp_path, cwd=ROOT / "tests")
    log = run(ROOT / f"build/fuzz/tests/fuzz_{target}", target, "-seed=1", f"-runs={input_count}",
              "-malloc_limit_mb=128", timeout=900).stderr
    # It starts past the first checks, and finds more from there.
    first, *_, last = map(int, re.findall(r" cov: (\d+)", log))
    assert 20 < first < last
