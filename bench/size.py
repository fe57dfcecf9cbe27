#!/usr/bin/python3
"""Bytes for each event on real programs, beside `perf record -d` after zstd."""

import json
import os
import subprocess
import tempfile

from common import BUILD, print_table
from tool import ENVIRONMENT, workloads

PAGEIN = BUILD / "bin/pagein"
RECORDERS: dict[str, list[object]] = {
    "probe, perf mode": [BUILD / "bin/pagein-probe", "--mode", "perf"],
    "probe, eBPF": [BUILD / "bin/pagein-probe"],
    "Valgrind tool": [PAGEIN, "record"],
}


def output_of(*command: object) -> bytes:
    return subprocess.run([str(word) for word in command], env=ENVIRONMENT, check=True,
                          stdout=subprocess.PIPE).stdout


def perf_bytes(command: list[str]) -> float:
    output_of("perf", "record", "-q", "-N", "--no-bpf-event", "-d", "-e", "page-faults", "-c", "1",
              "-m", "1024", "-o", "perf.data", "--", *command)
    faults = output_of("perf", "script", "-i", "perf.data", "-F", "addr").count(b"\n")
    return len(output_of("zstd", "-3", "-c", "perf.data")) / faults


def pagein_bytes(recorder: list[object], command: list[str]) -> float:
    output_of(*recorder, "-o", "run.pagein", "--", *command)
    events = json.loads(output_of(PAGEIN, "report", "run.pagein", "--json"))["run"]["events"]
    return os.path.getsize("run.pagein") / events


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        rows = []
        for name, command in workloads().items():
            perf = perf_bytes(command)
            rows.append([name, perf, *(pagein_bytes(recorder, command) / perf
                                       for recorder in RECORDERS.values())])
    print_table(["Program", "perf, bytes a fault", *RECORDERS], rows)


if __name__ == "__main__":
    main()
