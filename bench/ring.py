#!/usr/bin/python3
"""The probe's reader of the eBPF ring, beside libbpf's: bench/ring.py [ROUNDS]

It needs root, and the release preset. The two probes differ only in that reader.
"""

import functools
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from common import BUILD, ROOT, measure, print_table, shuffled

PROBES = {"pagein's": BUILD / "bin/pagein-probe",
          "libbpf's": BUILD / "bench/probe_with_libbpf_ring"}
FAULTS = 600_000


def storm(probe: Path) -> tuple[float, float, float]:
    """Returns the nanoseconds of a fault, those that the probe spent on it, and its peak in MiB."""
    Path("out").unlink(missing_ok=True)
    script = ('cat /proc/$PPID/task/*/schedstat >before; "$@"; sleep 0.2; '
              'cat /proc/$PPID/task/*/schedstat >after; grep VmHWM /proc/$PPID/status >peak')
    measure([probe, "-o", "out", "--", "sh", "-c", script, "sh", "./storm", "write", FAULTS,
             "result"])
    seconds, count = map(float, Path("result").read_text().split())
    before, after = (sum(int(line.split()[0]) for line in Path(name).read_text().splitlines())
                     for name in ("before", "after"))
    return (seconds / count * 1e9, (after - before) / count,
            int(Path("peak").read_text().split()[1]) / 1024)


def main() -> None:
    rounds = int(sys.argv[1]) if len(sys.argv) > 1 else 21
    with tempfile.TemporaryDirectory(prefix="pagein-bench-") as folder:
        os.chdir(folder)
        subprocess.run(["gcc", "-O2", "-D_GNU_SOURCE", ROOT / "bench/fixtures/fault_storm.c",
                        "-o", "storm"], check=True)
        runs = shuffled({name: functools.partial(storm, probe) for name, probe in PROBES.items()},
                        rounds)
    medians = {name: [statistics.median(column) for column in zip(*runs[name])] for name in runs}
    print(f"{FAULTS:,} write faults, median of {rounds}\n")
    print_table(["Reader", "ns a fault", "Probe's CPU, ns a fault", "Probe's peak, MiB"],
                [*([name, *row] for name, row in medians.items()),
                 ["Ratio", *(ours / theirs for ours, theirs in zip(*medians.values()))]])


if __name__ == "__main__":
    main()
