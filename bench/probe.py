#!/usr/bin/python3
"""What pagein-probe costs, beside perf and bpftrace: bench/probe.py [ROUNDS]

Needs root, and the release preset. Measures each mode that this kernel allows.
"""

import csv
import functools
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple, Sequence

from common import BUILD, ROOT, measure, median, print_table, shuffled

PROBE = BUILD / "bin/pagein-probe"
PAGEIN = BUILD / "bin/pagein"
STORM_FAULTS = {"write": 300_000, "read": 30_000}
PERF = "perf record"
LIGHT = "pagein-probe --light"
BPFTRACE_PROGRAM = ('software:page-faults:1 /pid == cpid/ '
                    '{ printf("%d %lx %lu\\n", tid, reg("ip"), nsecs); }')


class Storm(NamedTuple):
    ns_per_fault: float
    wall_s: float
    lost: int
    bytes_per_fault: float


def output_of(*command: object) -> str:
    return subprocess.run([str(word) for word in command], check=True, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout


def traced(tool: str, command: Sequence[object]) -> list[object]:
    if tool == PERF:
        return ["perf", "record", "-q", "-d", "-e", "page-faults", "-c", "1", "-o", "out", "--",
                *command]
    if tool == "bpftrace":
        return ["bpftrace", "-q", "-o", "out", "-e", BPFTRACE_PROGRAM,
                "-c", " ".join(map(str, command))]
    if tool == "untraced":
        return list(command)
    way = tool.split()[1]
    return [PROBE, *([way] if tool == LIGHT else ["--mode", way]), "-o", "out", "--", *command]


def recorded_faults(tool: str) -> int:
    if tool == PERF:
        found = re.search(r"SAMPLE events: +(\d+)", output_of("perf", "report", "-i", "out",
                                                              "--stats"))
        return int(found[1]) if found else 0
    if tool == "bpftrace":
        return sum(line[:1].isdigit() for line in Path("out").read_bytes().splitlines())
    totals = json.loads(output_of(PAGEIN, "report", "--json", "out"))["totals"]
    return int(totals["minor_faults"] + totals["major_faults"])


def storm(tool: str, access: str) -> Storm:
    Path("out").unlink(missing_ok=True)
    usage = measure(traced(tool, ["./storm", access, STORM_FAULTS[access], "result"]))
    seconds, count = map(float, Path("result").read_text().split())
    if tool == "untraced":
        return Storm(seconds / count * 1e9, usage.wall_s, 0, 0.0)
    return Storm(seconds / count * 1e9, usage.wall_s, max(0, int(count) - recorded_faults(tool)),
                 os.path.getsize("out") / count)


def storms(tools: Sequence[str], access: str, rounds: int) -> dict[str, float]:
    """Prints the table, and returns the nanoseconds that each tool adds to a fault."""
    runs = shuffled({tool: functools.partial(storm, tool, access) for tool in tools}, rounds)
    ns = {tool: statistics.median(run.ns_per_fault for run in runs[tool]) for tool in tools}
    best = {tool: min(run.ns_per_fault for run in runs[tool]) for tool in tools}
    print(f"{STORM_FAULTS[access]:,} {access} faults, median of {rounds}\n")
    print_table(
        ["Tool", "ns a fault", "To untraced", "To perf", "Best to perf's best",
         "Seconds with start and end", "Most dropped", "Bytes a fault"],
        ([tool, round(ns[tool]), ns[tool] / ns["untraced"], ns[tool] / ns[PERF],
          best[tool] / best[PERF],
          statistics.median(run.wall_s for run in runs[tool]), max(run.lost for run in runs[tool]),
          f"{runs[tool][0].bytes_per_fault:.3f}"] for tool in tools))
    return {tool: ns[tool] - ns["untraced"] for tool in tools}


def compile_cost(probes: Sequence[str], added_ns: dict[str, dict[str, float]]) -> None:
    """The cost is far below the noise of timing a compile, so it is worked out."""
    command = ["gcc", "-O2", "-c", "-o", "compiled.o", "-D_GNU_SOURCE", f"-I{ROOT}",
               f"-I{BUILD}/proto", *output_of("pkg-config", "--cflags", "glib-2.0").split(),
               ROOT / "probe/track/mappings.c"]
    seconds = median(measure(command) for _ in range(5)).wall_s
    peak_mb = {}
    Path("out").unlink()
    for tool in reversed(probes):
        script = '"$@"; sleep 0.2; grep VmHWM /proc/$PPID/status'
        text = output_of(*traced(tool, ["sh", "-c", script, "sh", *command]))
        peak_mb[tool] = int(text.split()[-2]) * 1024 / 1e6
    rows = csv.DictReader(output_of(PAGEIN, "dump", "--format", "csv", "out").splitlines())
    accesses = [row["access"] for row in rows if row["event"] in ("minor", "major")]
    writes = sum(access.endswith("write") for access in accesses)
    reads = len(accesses) - writes
    print(f"A C compile: {seconds:.2f} s, {writes:,} write faults and {reads:,} others\n")
    print_table(["Tool", "Cost, %", "Daemon's peak, MB"],
                ([tool, (writes * added_ns["write"][tool] + reads * added_ns["read"][tool])
                  / seconds / 1e7, peak_mb[tool]] for tool in probes))


def main() -> None:
    rounds = int(sys.argv[1]) if len(sys.argv) > 1 else 11
    probes = [f"pagein-probe {mode}"
              for mode in re.findall(r"^(\w+): yes", output_of(PROBE, "--check"), re.MULTILINE)]
    with tempfile.TemporaryDirectory(prefix="pagein-bench-") as folder:
        os.chdir(folder)
        output_of("gcc", "-O2", "-D_GNU_SOURCE", ROOT / "bench/fixtures/fault_storm.c",
                  "-o", "storm")
        tools = ["untraced", *probes, LIGHT, PERF, "bpftrace"]
        compile_cost(probes, {access: storms(tools, access, rounds) for access in STORM_FAULTS})


if __name__ == "__main__":
    main()
