"""libcurl and libarchive are loaded only by the commands that use them."""

import os
from pathlib import Path

import pytest

from support.bundles import Uses
from support.programs import pagein


@pytest.fixture(autouse=True)
def broken_libraries(monkeypatch):
    os.mkdir("broken")
    for name in "libcurl.so.4", "libarchive.so.13":
        Path("broken", name).write_bytes(b"")
    monkeypatch.setenv("LD_LIBRARY_PATH", os.path.abspath("broken"))
    Path("file").write_text("text")
    Uses().use("file").save("run.pagein")


def test_other_commands_need_neither():
    assert os.path.abspath("file") in pagein("footprint", "run.pagein").stdout


@pytest.mark.parametrize("option", ["--tar", "--dir", "--oci"])
def test_a_bundle_names_the_package_that_it_lacks(option):
    said = pagein("footprint", "run.pagein", option, "out", status=1).stderr
    assert "cannot load libarchive.so.13" in said and "install the package libarchive13" in said
    assert not os.path.exists("out")


def test_a_fleet_names_the_package_that_it_lacks():
    said = pagein("fleet", "hosts", "--clickhouse", "http://127.0.0.1:1", status=1).stderr
    assert "cannot load libcurl.so.4" in said and "install the package libcurl4" in said
