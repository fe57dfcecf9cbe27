"""The build holds every include to the table of folders."""

import graphlib
import re
import shutil
from pathlib import Path

import pytest

from support.programs import ROOT, run


def check(source, header, status):
    """Runs the build's check on a tree in which `source` includes `header`."""
    shutil.copytree(ROOT / "cmake", "cmake")
    for path in Path(source), Path(header.strip('"<>')):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    Path(source).write_text(f"#include {header}\n")
    return " ".join(run("cmake", "-P", "cmake/CheckIncludes.cmake", status=status).stderr.split())


@pytest.mark.parametrize("source, header", [
    ("lib/model/a.c", "lib/producer/writer/b.h"), ("lib/export/a.c", "lib/base/b.h"),
    ("lib/analysis/new/a.c", "lib/analysis/b.h"), ("viewer/tabs/a.c", "lib/net/b.h"),
    ("agent/tool/code/a.c", "lib/producer/file_uses/calls.h"), ("probe/new/a.c", "lib/net/b.h")])
def test_what_the_table_allows_passes(source, header):
    assert check(source, f'"{header}"', 0) == ""


@pytest.mark.parametrize("source, header", [
    ("lib/model/a.c", "lib/producer/b.h"), ("lib/base/a.h", "lib/recording/b.h"),
    ("lib/producer/writer/a.c", "lib/net/b.h"), ("lib/import/a.c", "lib/export/b.h"),
    ("agent/tool/a.c", "lib/base/b.h"), ("agent/sender/a.c", "agent/tool/b.h"),
    ("probe/a.c", "lib/model/b.h"), ("viewer/data/a.c", "viewer/tabs/b.h"),
    ("cli/a.c", "server/b.h"), ("preload/huge/a.c", "lib/base/b.h")])
@pytest.mark.parametrize("quotes", ['""', "<>"])
def test_an_include_against_the_table_is_refused(source, header, quotes):
    assert f"{source} includes {header}, but" in check(source, header.join(quotes), 1)


@pytest.mark.parametrize("header", ["../model/b.h", "lib/base/../model/b.h"])
def test_a_relative_include_does_not_get_round_the_table(header):
    Path("lib/model").mkdir(parents=True)
    Path("lib/model/b.h").touch()
    Path("lib/base").mkdir()
    Path("lib/base/a.c").write_text(f'#include "{header}"\n')
    assert "from the root of the tree" in check("lib/base/c.c", '"lib/base/d.h"', 1)


def test_a_new_library_needs_a_row():
    assert "give its folder a row" in check("lib/new/a.c", '"lib/base/b.h"', 1)


@pytest.mark.parametrize("folder", ["agent", "preload", "lib/model"])
def test_no_modules_include_each_other_in_a_circle(folder):
    uses = {}
    for path in (ROOT / folder).rglob("*.[ch]"):
        module = str(path.relative_to(ROOT).with_suffix(""))
        uses.setdefault(module, set()).update(
            set(re.findall(r'(?m)^#include "(.*)\.h"', path.read_text())) - {module})
    assert len(list(graphlib.TopologicalSorter(uses).static_order())) > 10
