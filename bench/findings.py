#!/usr/bin/python3
"""What findings add to the time of `pagein report`. Further recordings may be given as arguments.

It needs root, since only a run from eBPF has findings.
"""

import functools
import sys
import tempfile
from pathlib import Path

from common import BUILD, ROOT, measure, print_table, shuffled

PAGEIN = BUILD / "bin/pagein"
COST = BUILD / "bench/findings_cost"
ROUNDS = 15
PARSE = "import json\nfor _ in range(6): json.loads(json.dumps([{'n': i} for i in range(500_000)]))"


def row_of(name: str, recording: Path) -> list[object]:
    commands: dict[str, list[object]] = {"report": [PAGEIN, "report", recording],
                                         "with": [COST, recording, "with"],
                                         "without": [COST, recording, "without"]}
    trials = {key: functools.partial(measure, words) for key, words in commands.items()}
    cpu_s = {key: min(usage.cpu_s for usage in usages)
             for key, usages in shuffled(trials, ROUNDS).items()}
    added_s = cpu_s["with"] - cpu_s["without"]
    return [name, cpu_s["report"], cpu_s["report"] / (cpu_s["report"] - added_s)]


def main(folder: Path) -> None:
    storm = folder / "storm"
    measure(["gcc", "-O1", "-D_GNU_SOURCE", ROOT / "bench/fixtures/fault_storm.c", "-o", storm])
    programs: dict[str, list[object]] = {
        "python3, with stacks": ["--stacks", 32, "--", "/usr/bin/python3", "-c", PARSE],
        "A storm of faults": ["--", storm, "write", 1_000_000, folder / "result"]}
    recordings = {Path(path).name: Path(path) for path in sys.argv[1:]}
    for index, (name, words) in enumerate(programs.items()):
        recordings[name] = folder / f"{index}.pagein"
        measure([PAGEIN, "record", "--native", "-o", recordings[name], *words])
    print_table(["Run", "CPU time of `report`, s", "Relative to the same without findings"],
                [row_of(name, path) for name, path in recordings.items()])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="pagein-bench-") as temporary:
        main(Path(temporary))
