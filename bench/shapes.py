#!/usr/bin/python3
"""Whether the cost of reading a run follows its events, when it forks or moves much memory.

Each shape is recorded with eBPF, which needs root, at one and ten times its size. Its peer is the
same program without the forks or the moves; that of `--json` is the plain report.
"""

import functools
import json
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from common import BUILD, ROOT, measure, median, print_table, shuffled

PAGEIN = BUILD / "bin/pagein"


class Shape(NamedTuple):
    pages: int = 1
    mappings: int = 0
    forks: int = 0
    moves: int = 0


SHAPES = {
    "50 forks of 256 MiB": Shape(pages=65536, forks=50),
    "500 forks of 2.5 GiB": Shape(pages=655360, forks=500),
    "1,000 moves of 25 MiB": Shape(pages=6400, moves=1000),
    "10,000 moves of 250 MiB": Shape(pages=64000, moves=10000),
    "200 forks of 3,000 mappings": Shape(mappings=3000, forks=200),
    "2,000 forks of 30,000 mappings": Shape(mappings=30000, forks=2000),
}
MANY_FORKS = {"1,000 forks": Shape(forks=1000), "10,000 forks": Shape(forks=10000)}


def record(program: Path, shape: Shape) -> Path:
    path = program.with_name("-".join(map(str, shape)))
    measure([BUILD / "bin/pagein-probe", "--mode", "tracepoints", "--buffer", 256, "-o", path,
             "--", program, *shape])
    processes = json.loads(subprocess.check_output(
        [PAGEIN, "report", path, "--by", "process", "--json"]))
    assert len(processes) == 1 + shape.forks and processes[0]["minor_faults"] >= shape.pages
    return path


def compare(name: str, words: list[object], peer: list[object]) -> list[object]:
    usages = shuffled({side: functools.partial(measure, [PAGEIN, "report", *each])
                       for side, each in enumerate((words, peer))}, 5)
    ours, theirs = median(usages[0]), median(usages[1])
    return [name, ours.cpu_s, ours.cpu_s / theirs.cpu_s, ours.peak_bytes >> 20,
            ours.peak_bytes / theirs.peak_bytes]


def main(folder: Path) -> None:
    program = folder / "shapes"
    measure(["gcc", "-O1", "-D_GNU_SOURCE", ROOT / "bench/fixtures/shapes.c", "-o", program])
    rows = [compare(name, [record(program, shape)],
                    [record(program, shape._replace(forks=0, moves=0))])
            for name, shape in SHAPES.items()]
    for name, shape in MANY_FORKS.items():
        path = record(program, shape)
        rows.append(compare(f"`--json` of {name}", [path, "--json"], [path]))
    print_table(["Shape", "CPU, s", "Relative", "Peak, MiB", "Relative"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="pagein-bench-") as temporary:
        main(Path(temporary))
