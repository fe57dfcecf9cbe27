#!/usr/bin/python3
"""How fast `pagein import` and `pagein export` are, beside `perf script` on the same faults."""

import functools
import tempfile
from pathlib import Path

from common import BUILD, ROOT, measure, median, print_table, shuffled

PAGEIN = BUILD / "bin/pagein"
EVENTS = 500_000


def main(folder: Path) -> None:
    program, perf, run = folder / "storm", folder / "perf.data", folder / "run.pagein"
    measure(["gcc", "-O1", ROOT / "bench/fixtures/report_storm.c", "-o", program])
    measure(["perf", "record", "-q", "-N", "-d", "-e", "minor-faults:u,major-faults:u", "-c", 1,
             "-m", "64M", "-o", perf, program, EVENTS])
    measure([PAGEIN, "import", perf, "-o", run])

    commands: dict[str, list[object]] = {
        "perf script": ["perf", "script", "-i", perf],
        "import": [PAGEIN, "import", perf, "-o", "-"],
    }
    for name in "perfetto", "pprof", "folded":
        commands[name] = [PAGEIN, "export", run, "--format", name, "-o", "-"]
    trials = {name: functools.partial(measure, words) for name, words in commands.items()}
    usages = {name: median(each) for name, each in shuffled(trials, 3).items()}
    print_table(["Command", "Time, s", "Relative to perf script", "Peak, MiB"],
                [[name, usage.wall_s, usage.wall_s / usages["perf script"].wall_s,
                  usage.peak_bytes >> 20] for name, usage in usages.items()])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="pagein-bench-") as temporary:
        main(Path(temporary))
