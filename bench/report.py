#!/usr/bin/python3
"""How fast `pagein report` and `pagein dump` read a run, beside perf on the same program's."""

import functools
import json
import subprocess
import tempfile
from pathlib import Path

from common import BUILD, ROOT, measure, median, print_table, shuffled

PAGEIN = BUILD / "bin/pagein"
EVENTS = 1_000_000
LONG_EVENTS = 10_000_000


def record(program: Path, count: int) -> Path:
    path = program.with_name(f"{count}.pagein")
    measure([PAGEIN, "record", "-o", path, "--", program, count])
    report = json.loads(subprocess.check_output([PAGEIN, "report", "--json", path]))
    assert report["totals"]["touches"] >= count
    return path


def main(folder: Path) -> None:
    program, perf = folder / "storm", folder / "perf.data"
    measure(["gcc", "-O1", ROOT / "bench/fixtures/report_storm.c", "-o", program])
    short, long = record(program, EVENTS), record(program, LONG_EVENTS)
    measure(["perf", "record", "-q", "-N", "-d", "-e", "page-faults:u", "-c", 1, "-m", "64M",
             "-o", perf, program, EVENTS])

    # Each command's events, and the command that it is compared with.
    commands: dict[str, tuple[list[object], int, str]] = {
        "perf report": (["perf", "report", "-i", perf, "--stdio"], EVENTS, "perf report"),
        "pagein report": ([PAGEIN, "report", short], EVENTS, "perf report"),
        "pagein report, long": ([PAGEIN, "report", long], LONG_EVENTS, "perf report"),
        "perf script": (["perf", "script", "-i", perf], EVENTS, "perf script"),
        "pagein dump": ([PAGEIN, "dump", short], EVENTS, "perf script"),
        "pagein dump, csv": ([PAGEIN, "dump", short, "--format", "csv"], EVENTS, "perf script"),
        "pagein dump, jsonl": ([PAGEIN, "dump", short, "--format", "jsonl"], EVENTS, "perf script"),
    }
    trials = {name: functools.partial(measure, words) for name, (words, _, _) in commands.items()}
    usages = {name: median(each) for name, each in shuffled(trials, 3).items()}
    print_table(["Command", "Events", "Time, s", "For each event, relative to perf", "Peak, MiB"],
                [[name, f"{count:,}", usages[name].wall_s,
                  usages[name].wall_s / count / (usages[peer].wall_s / EVENTS),
                  usages[name].peak_bytes >> 20] for name, (_, count, peer) in commands.items()])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="pagein-bench-") as temporary:
        main(Path(temporary))
