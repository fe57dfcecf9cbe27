"""The readers on what the Valgrind tool really records."""

import collections
import os
import shutil
from pathlib import Path

from support.programs import PAGE, events, pagein, require, run
from support.sample_runs import report


def record(*options):
    run(require("valgrind"), "-q", "--tool=pagein", "--pagein-clock=instructions", *options,
        shutil.which("ls"), "/")


def test_the_report_agrees_with_the_events_and_the_files():
    record("--pagein-out=run", "--pagein-interval=50000")
    rows = [row for row in events("run") if not row["valgrind"]]
    pages = collections.defaultdict(set)
    for row in rows:
        if row["event"] == "touch" and row["offset"]:
            pages[row["mapping"]].add(row["offset"])
    result = report("run")
    files = [row for row in result["files"] if row["file"] in pages]
    assert {row["file"]: row["touched_pages"] for row in files} == {
        path: len(offsets) for path, offsets in pages.items()}
    assert sum(row["pages"] for row in result["intervals"]) == sum(
        row["event"] in ("touch", "retouch") for row in rows)

    [libc] = [row for row in files if "/libc.so" in row["file"]]
    loaded = set()
    for line in run("readelf", "-lW", libc["file"]).stdout.splitlines():
        if line.split()[:1] == ["LOAD"]:
            offset, size = int(line.split()[1], 16), int(line.split()[4], 16)
            loaded.update(range(offset // PAGE, -(-(offset + size) // PAGE)))
    assert len(loaded) <= libc["mapped_pages"] <= -(-os.path.getsize(libc["file"]) // PAGE)
    assert 0 < libc["executed_bytes"] < libc["code_pages"] * PAGE


def test_a_recording_dumps_as_the_text_that_the_tool_writes():
    # Valgrind's own options lie on the program's stack, so only the code is the same in both runs.
    def code(text):
        return [line.split(None, 4)[1::3] for line in text.splitlines() if " C " in line]

    record()
    [path] = Path().glob("pagein.[0-9]*")
    assert pagein("dump", path).stdout == path.read_text()
    record("--pagein-out=run")
    assert code(pagein("dump", "run").stdout) == code(path.read_text()) != []


def test_names_come_from_this_machine_when_the_run_has_none():
    def code(source):
        return [(row["ip"], row["function"], row["section"]) for row in events(source)
                if row["access"] == "exec"]

    record("--pagein-out=named")
    record("--pagein-out=nameless", "--pagein-symbols=no")
    assert code("nameless") == code("named")
    assert "malloc" in " ".join(row["function"] or "" for row in report("nameless")["functions"])
