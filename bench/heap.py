#!/usr/bin/python3
"""What --heap costs, beside heaptrack: bench/heap.py [ROUNDS [PROGRAM or TOOL...]]

Needs root, heaptrack and the release preset. A ratio is the median of those within each round,
since a machine's speed drifts. Exits with 1 if the whole of a recording misses its target.
"""

import os
import random
import re
import statistics
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple, Sequence

from common import BUILD, ROOT, measure, print_table
from probe import PAGEIN, output_of

TARGET = 1.25
UNTRACED, HEAP = "untraced", "--heap"
LIBRARY = BUILD / "libexec/pagein/heap/x86_64/libpagein-heap.so"
SQL = """create table t as
         with recursive n(i) as (select 1 union all select i + 1 from n limit 700000)
         select i, hex(randomblob(10)) || i as text from n; create index by_text on t(text);
         update t set text = lower(text) || i % 7 where i % 2;
         select count(distinct substr(text, 3, 5)) from t;"""
PROGRAMS: dict[str, list[object]] = {
    "python3": ["/usr/bin/python3", ROOT / "bench/fixtures/heap_work.py"],
    "imports": ["/usr/bin/python3", "-c",
                "import json, asyncio, unittest, email.message, http.server"],
    "sqlite3": ["sqlite3", ":memory:", SQL],
    "perl": ["perl", ROOT / "bench/fixtures/heap_work.pl"]}
# A tool is the words before the timing shell, and those between it and the program. heaptrack
# follows only the first program, and sees Python's objects only if they come from malloc().
TOOLS: dict[str, tuple[list[object], list[object]]] = {
    UNTRACED: ([], []),
    "library": ([], ["env", f"LD_PRELOAD={LIBRARY}"]),
    "--stacks": ([PAGEIN, "record", "--native", "--stacks", 64, "-o", "out", "--"], []),
    HEAP: ([PAGEIN, "record", "--native", "--heap", "-o", "out", "--"], []),
    "heaptrack": ([], ["env", "PYTHONMALLOC=malloc", "heaptrack", "-o", "out"])}
TIMED = """start=$(date +%s%N); "$@" >/dev/null 2>&1 || exit; echo $(($(date +%s%N) - start)) >ns"""


class Trial(NamedTuple):
    run_s: float  # the program's own time
    wall_s: float  # with the recorder's start and end
    peak_bytes: int
    size_bytes: int


def trial(tool: str, command: Sequence[object]) -> Trial:
    outer, inner = TOOLS[tool]
    usage = measure([*outer, "sh", "-c", TIMED, "sh", *inner, *command])
    size_bytes = sum(path.stat().st_size for path in Path().glob("out*"))
    if tool == HEAP:
        report = output_of(PAGEIN, "memory", "out")
        assert re.search(r"\b(allocated|freed)\b", report) and "lost" not in report, report
    for path in Path().glob("out*"):
        path.unlink()
    return Trial(int(Path("ns").read_text()) / 1e9, usage.wall_s, usage.peak_bytes, size_bytes)


def main() -> int:
    rounds = int(sys.argv[1]) if len(sys.argv) > 1 else 5
    names = [name for name in PROGRAMS if name in sys.argv] or list(PROGRAMS)
    chosen = [tool for tool in TOOLS if tool in sys.argv] or list(TOOLS)
    tools = list(dict.fromkeys([UNTRACED, *chosen]))
    order = random.Random(1)
    rows: list[list[object]] = []
    is_met = True
    for name in names:
        results = [{tool: trial(tool, PROGRAMS[name]) for tool in order.sample(tools, len(tools))}
                   for _ in range(rounds)]
        for tool in tools:
            trials = [(each[tool], each[UNTRACED]) for each in results]
            whole = statistics.median(own.wall_s / plain.wall_s for own, plain in trials)
            is_met &= tool != HEAP or whole <= TARGET
            rows.append([
                name, tool, statistics.median(own.wall_s for own, _ in trials), whole,
                statistics.median(own.run_s / plain.run_s for own, plain in trials),
                # Under a recorder, the peak may be the recorder's own.
                f"{trials[0][0].peak_bytes / 2**20:.0f}" if tool in (UNTRACED, "library") else "",
                f"{trials[0][0].size_bytes / 2**20:.1f}" if trials[0][0].size_bytes else ""])
    print_table(["Program", "Tool", "Seconds", "Whole", "Program alone", "Peak, MiB",
                 "Recording, MiB"], rows)
    return 0 if is_met else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="pagein-bench-") as folder:
        os.chdir(folder)
        sys.exit(main())
