"""The test suite's own rules for skipping, tried on small suites beside a copy of its set-up."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from support.programs import ROOT, run

PASSES = "def test_passes(): pass\n"
LACKS = "def test_lacks(): lacks('a flux capacitor')\n"
NEEDS = "@needs(False, 'a flux capacitor')\ndef test_needs(): pass\n"
SKIPS = "def test_skips(): pytest.skip('it crashed')\n"
PACKAGE = "def test_package(): require('no-such-program')\n"


@pytest.mark.parametrize("tests, ci, status, listed", [
    (PASSES, "", 0, 0), (PASSES + LACKS, "", 0, 1), (LACKS + NEEDS, "", 77, 2),
    (PASSES + SKIPS, "", 1, 0), (PACKAGE, "", 77, 1), (PACKAGE, "true", 1, 0)])
def test_a_suite_is_passed_skipped_or_failed(tests, ci, status, listed):
    shutil.copy(ROOT / "tests/conftest.py", ".")
    Path("test_small.py").write_text(
        "import pytest\nfrom support.abilities import lacks, needs\n"
        f"from support.programs import require\n{tests}")
    listing = Path("skips").absolute()
    listing.touch()
    run(sys.executable, "-B", "-m", "pytest", "test_small.py", status=status,
        env={**os.environ, "PYTHONPATH": ROOT / "tests", "PAGEIN_SKIPS": listing, "CI": ci})
    lines = listing.read_text().splitlines()
    assert len(lines) == listed
    assert all(line.startswith("test_small.py: this machine lacks a") for line in lines)
