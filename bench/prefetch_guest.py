#!/usr/bin/python3
"""Counts how often a start waits for a slow disk, with cold folders and inodes, in a QEMU guest.

The roots and the plans are those of prefetch.py. Here the plan and the program that reads it lie on
the cold disk too. The guest is emulated, so only counts are given, and no times.
"""

import argparse
import os
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

from common import BUILD, ROOT, print_table, shuffled
from prefetch import MIB, Stage
from start_workloads import WORKLOADS

sys.path.append(str(ROOT / "tests"))
from support.disk_waits import Waits, count_waits, drop_caches, slow_guest  # noqa: E402
from support.guest import Guest  # noqa: E402
from support.programs import require  # noqa: E402

WAYS = {"cold": "Cold", "whole": "Whole files", "valgrind": "Plan, from Valgrind",
        "native": "Plan, from `--native`", "warm": "Warm"}


class GuestStage(Stage):
    """Its root is copied to the guest's disk, so nothing may be mounted in it."""

    def count(self, guest: Guest, way: str) -> Waits:
        has_plan = way not in ("cold", "warm")
        command = ["env", f"PATH={os.environ['PATH']}", "/bin/unshare", "--root=/disk",
                   f"--wd={self.inputs}", *(["/pagein-prefetch", f"/{way}.plan", "--"] * has_plan),
                   *self.workload.commands[0]]
        if way == "warm":
            count_waits(guest, command)
        else:
            drop_caches(guest)
        waits = count_waits(guest, command, has_plan)
        if waits.messages:
            sys.exit(f"{command} said:\n{waits.messages}")
        return waits


def describe(starts: list[Waits]) -> str:
    counts = [start.wait_count for start in starts]
    own_count = statistics.median_low(start.own_read_count for start in starts)
    read_bytes = statistics.median_low(start.read_bytes for start in starts)
    return (f"{statistics.median_low(counts)} ({min(counts)} to {max(counts)}); {own_count}; "
            f"{read_bytes / MIB:.0f} MiB")


def compare(stage: GuestStage, options: argparse.Namespace) -> list[str]:
    with slow_guest(stage.folder, options.latency_ms, [require("unshare")], memory_mib=1536,
                    disk=stage.root, reads_per_second=options.reads_per_second) as guest:
        guest.run("for name in proc sys dev; do mount --bind /$name /disk/$name; done")
        starts = shuffled({way: partial(stage.count, guest, way) for way in WAYS}, options.rounds)
    return [describe(starts[way]) for way in WAYS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--latency-ms", type=int, default=10)
    parser.add_argument("--reads-per-second", type=int, default=1000)
    parser.add_argument("--only", default="", help="only the workloads whose names hold this")
    parser.add_argument("--keep", type=Path, help="keep the recordings here, for the next time")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=BUILD) as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        rows = [[name, *compare(GuestStage(workload, folder / str(index)), options)]
                for index, (name, workload) in enumerate(WORKLOADS.items()) if options.only in name]
    print("Each cell has the program's waits, with their range; the reads that it sent itself; and "
          "all that was read.\n")
    print_table(["Program", *WAYS.values()], rows)


if __name__ == "__main__":
    main()
