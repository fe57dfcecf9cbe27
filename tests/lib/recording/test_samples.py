"""Recordings made by released versions open whole. They are never made again: add new ones."""

from support.format import read
from support.programs import ROOT, events, pagein
from support.recorders import rows_by

# pagein record --stacks 4 -- /bin/sh -c '/bin/true; exit 3'
WHOLE = ROOT / "tests/samples/version-1.pagein"
# The same run, with a checkpoint in place of its first three batches.
TRIMMED = ROOT / "tests/samples/version-1-trimmed.pagein"
# pagein record --native --stacks 16, of a python3 whose function fill() makes 1 MiB of bytes.
CAUSES = ROOT / "tests/samples/version-1-causes.pagein"
# pagein record --native --light --stacks 16, of a python3 whose fill() makes 16 MiB of bytes.
LIGHT = ROOT / "tests/samples/version-2-light.pagein"


def test_version_1_opens_whole():
    rows = events(WHOLE)
    assert len(rows) == 349
    assert [(int(row["address"], 16), int(row["ip"], 16), int(row["time_ns"])) for row in rows] \
        == [(event.address, event.ip, event.time_ns) for event in read(WHOLE).events]
    wanted = {"pid": "27669", "event": "touch", "access": "exec", "page": "0x48d0000",
              "ip": "0x48d0570", "instructions": "188160", "time_ns": "3238493809653",
              "function": "__pthread_cleanup_upto", "offset": "552960", "section": ".text",
              "mapping": "/usr/lib/x86_64-linux-gnu/libc.so.6",
              "stack": "__pthread_cleanup_upto;__longjmp_chk;0x10dd66;0x115e7a"}
    assert {column: rows[-1][column] for column in wanted} == wanted
    report = pagein("report", WHOLE)
    assert report.stderr == ""
    assert all(end in report.stdout for end in ("exited with 3", "replaced by exec"))


def test_a_version_1_checkpoint_restores_what_the_rest_needs():
    assert events(TRIMMED) == events(WHOLE)[162:]
    assert "the 162 events before it are not shown" in pagein("report", TRIMMED).stderr


def test_version_1_with_causes_and_pythons_frames():
    assert {row["cause"]: row["faults"] for row in rows_by("cause", CAUSES)} == {
        "zero": 560, "copy": 314, "file": 115, "special": 2}
    assert [(row["thread"], row["faults"]) for row in rows_by("thread", CAUSES)] == [
        ("python3", 991)]
    stack = rows_by("stack", CAUSES)[0]
    assert (stack["causes"], stack["stack_end"]) == ({"zero": 255}, "whole")
    assert [(frame["function"], frame["line"]) for frame in stack["frames"] if frame["source"]] == [
        ("fill", 1), ("<module>", 2)]


def test_version_2_with_counted_faults():
    assert sum(event.count for event in read(LIGHT).events) == 4927
    assert {row["cause"]: row["faults"] for row in rows_by("cause", LIGHT)} == {
        "zero": 4491, "copy": 314, "file": 120, "special": 2}
    stack = rows_by("stack", LIGHT)[1]
    assert [frame["function"] for frame in stack["frames"] if frame["source"]] == [
        "fill", "<module>"]
    assert "22.7 MiB at the peak" in pagein("report", LIGHT).stdout
