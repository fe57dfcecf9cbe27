#!/usr/bin/python3
"""What the call profile costs, beside callgrind. CPU times; pagein's include the sender."""

import argparse
import functools
import os
import statistics
import tempfile

from common import ROOT, measure, median, print_table, shuffled
from tool import ENVIRONMENT, workloads

PAGEIN = ["--tool=pagein", "--pagein-out=run.pagein"]
TOOLS = {
    "callgrind": ["--tool=callgrind", "--callgrind-out-file=callgrind.out"],
    "pagein": PAGEIN,
    "with calls": [*PAGEIN, "--pagein-calls=yes"],
    "with times": [*PAGEIN, "--pagein-calls=yes", "--pagein-call-times=yes"],
}


def compare(names: list[str], rounds: int) -> None:
    measure(["g++", "-O2", ROOT / "tests/fixtures/shapes.cpp", "-o", "shapes"])
    programs = {**workloads(), "c++": ["./shapes", "400000"]}
    results = shuffled({
        (name, tool): functools.partial(measure, ["valgrind", "-q", *options, *programs[name]],
                                        ENVIRONMENT)
        for name in names for tool, options in TOOLS.items()}, rounds)
    seconds = {key: median(usages).cpu_s for key, usages in results.items()}
    ours = list(TOOLS)[1:]
    ratios = {name: [seconds[name, tool] / seconds[name, "callgrind"] for tool in ours]
              for name in names}
    means = [statistics.geometric_mean(column) for column in zip(*ratios.values())]
    print_table(["Program", "callgrind, s", *ours],
                [[name, seconds[name, "callgrind"], *ratios[name]] for name in names]
                + [["geometric mean", "", *means]])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--programs", default="sqlite3,c++,python3")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        compare(arguments.programs.split(","), arguments.rounds)
