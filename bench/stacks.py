#!/usr/bin/python3
"""Whole stacks from pagein-probe, beside `perf record --call-graph dwarf`: bench/stacks.py [ROUNDS]

Needs root, and the release preset. Measures each mode that this kernel allows. A ratio is the
median of those within each round, since a machine's speed drifts.
"""

import json
import os
import random
import re
import statistics
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple, Optional, Sequence

from common import ROOT, measure, print_table
from probe import PAGEIN, PROBE, output_of

PERF = "perf record"
WORKLOADS = ROOT / "tests/fixtures/workloads"
SQL = """create table t as
         with recursive n(i) as (select 1 union all select i + 1 from n limit 900000)
         select i, hex(randomblob(30)) as text from n; create index by_text on t(text);"""
# The shell outlasts the command, and then asks for the peak of its own parent, the recorder.
TIMED = """start=$(date +%s%N); "$@" >/dev/null; end=$(date +%s%N); sleep 0.2
           echo $((end - start)) $(grep VmHWM /proc/$PPID/status) >timing"""


class Trial(NamedTuple):
    run_s: float  # the program's own time
    wall_s: float  # with the recorder's start and end
    size_bytes: int
    peak_bytes: int
    lost_count: int
    whole_share: Optional[float]


def programs() -> dict[str, list[object]]:
    output_of("gcc", "-O2", "-D_GNU_SOURCE", ROOT / "bench/fixtures/fault_storm.c", "-o", "storm")
    output_of("/usr/bin/rustc", "-O", WORKLOADS / "items.rs", "-o", "rust")
    output_of("go", "build", "-o", "go", WORKLOADS / "items.go")
    output_of("gcc", "-E", "-D_GNU_SOURCE", f"-I{ROOT}", f"-I{PROBE.parents[1]}/proto",
              *output_of("pkg-config", "--cflags", "glib-2.0").split(),
              ROOT / "lib/report/views.c", "-o", "views.i")
    return {"python3": ["/usr/bin/python3", WORKLOADS / "items.py"],
            "cc1": [output_of("gcc", "-print-prog-name=cc1").strip(), "-quiet", "-O2", "views.i"],
            "sqlite3": ["sqlite3", ":memory:", SQL],
            "node": ["node", WORKLOADS / "items.js"],
            "Rust": ["./rust"], "Go": ["./go"],
            "storm": ["./storm", "write", 300_000, "result"]}


def recorder(tool: str) -> list[object]:
    if tool == PERF:
        return ["perf", "record", "-q", "-d", "-e", "page-faults", "-c", "1", "--no-buildid",
                "--call-graph", "dwarf", "-o", "out", "--"]
    return [] if tool == "untraced" else [PROBE, "--mode", tool, "--stacks", 256, "-o", "out", "--"]


def trial(tool: str, command: Sequence[object]) -> Trial:
    usage = measure([*recorder(tool), "sh", "-c", TIMED, "sh", *command])
    run_ns, _, peak_kib, _ = Path("timing").read_text().split()
    lost_count, share, size_bytes = 0, None, 0
    if tool == PERF:
        # These are perf's records of a loss, each of which stands for many faults.
        found = re.search(r"LOST events: +(\d+)",
                          output_of("perf", "report", "-i", "out", "--stats"))
        lost_count = int(found[1]) if found else 0
    elif tool != "untraced":
        report = json.loads(output_of("sh", "-c", f"{PAGEIN} report --json out 2>/dev/null"))
        lost_count = report["run"]["lost_events"]
        share = report["totals"]["whole_stacks"] / report["totals"]["faults"]
    if tool != "untraced":
        size_bytes = os.path.getsize("out")
        os.unlink("out")
    return Trial(int(run_ns) / 1e9, usage.wall_s - 0.2, size_bytes, int(peak_kib) << 10, lost_count,
                 share)


def rows_of(name: str, trials: dict[str, list[Trial]], modes: Sequence[str]) -> list[list[object]]:
    def ratio(field: str, tool: str, other: str) -> float:
        return float(statistics.median(getattr(mine, field) / getattr(theirs, field)
                                       for mine, theirs in zip(trials[tool], trials[other])))

    return [[name, mode, ratio("run_s", mode, "untraced"), ratio("run_s", mode, PERF),
             ratio("wall_s", mode, PERF), f"1/{ratio('size_bytes', PERF, mode):.0f}",
             round(max(each.peak_bytes for each in trials[mode]) / 1e6),
             max(each.lost_count for each in trials[mode]),
             100 * min(each.whole_share or 0.0 for each in trials[mode]),
             "yes" if any(each.lost_count for each in trials[PERF]) else "no"] for mode in modes]


def main() -> None:
    rounds = int(sys.argv[1]) if len(sys.argv) > 1 else 9
    modes = re.findall(r"^(\w+): yes", output_of(PROBE, "--check"), re.MULTILINE)
    rows = []
    generator = random.Random(1)
    with tempfile.TemporaryDirectory(prefix="pagein-bench-") as folder:
        os.chdir(folder)
        for name, command in programs().items():
            trials: dict[str, list[Trial]] = {tool: [] for tool in ["untraced", PERF, *modes]}
            for _ in range(rounds):
                for tool in generator.sample(list(trials), len(trials)):
                    trials[tool].append(trial(tool, command))
            rows += rows_of(name, trials, modes)
    print_table(["Program", "Mode", "Time to untraced", "To perf", "To perf, with start and end",
                 "Bytes to perf", "Peak, MB", "Most lost", "Least whole, %", "perf lost some"],
                rows)


if __name__ == "__main__":
    main()
