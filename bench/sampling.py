#!/usr/bin/python3
"""What `pagein-probe --interval 1s` costs in CPU time, and how long it stalls a program.

bench/sampling.py [cost|stall]... needs root and 9 GiB of memory, and exits with 1 if a target is
missed.
"""

import contextlib
import functools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Callable, Iterator

from common import BUILD, ROOT, print_table, shuffled

GIB_PAGES = 1 << 18
SECONDS = int(os.environ.get("SECONDS_EACH", 4))
ROUNDS = int(os.environ.get("ROUNDS", 3))
MAX_PERCENT_PER_GIB = 3
MAX_STALL_MS = 5

Program = subprocess.Popen[str]


@contextlib.contextmanager
def running(*words: object) -> Iterator[Program]:
    """Runs tests/fixtures/sampled.c."""
    with subprocess.Popen(["./sampled", *map(str, words)], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True) as program:
        assert program.stdout and program.stdout.readline().startswith("ready")
        yield program


@contextlib.contextmanager
def probed(program: Program, *options: str) -> Iterator[int]:
    """Attaches the probe, lets it finish its snapshot and first round, and gives its pid."""
    with subprocess.Popen([BUILD / "bin/pagein-probe", "-o", "run", "--pid", str(program.pid),
                           *options], stderr=subprocess.PIPE, text=True) as probe:
        assert probe.stderr and "recording with" in probe.stderr.readline()
        time.sleep(1.5)
        yield probe.pid
        probe.terminate()
        said = probe.communicate()[1]
        assert probe.returncode == 0 and not said, said


def cpu_ns(pid: int) -> int:
    return sum(int(path.read_text().split()[0])
               for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))


def percent_of_a_core(program: Program, *options: str) -> float:
    with probed(program, *options) as pid:
        before = cpu_ns(pid)
        time.sleep(SECONDS)
        return (cpu_ns(pid) - before) / SECONDS / 1e7


def cost() -> bool:
    rows, is_met = [], True
    for name, kind, pages, hot_pages in [
            ("192 MiB, all hot", "private", GIB_PAGES * 3 // 16, GIB_PAGES * 3 // 16),
            ("1 GiB, all hot", "private", GIB_PAGES, GIB_PAGES),
            ("8 GiB, all hot", "private", 8 * GIB_PAGES, 8 * GIB_PAGES),
            ("8 GiB, 4 MiB hot", "private", 8 * GIB_PAGES, 1024),
            ("8 GiB of huge pages, all hot", "huge", 8 * GIB_PAGES, 8 * GIB_PAGES)]:
        with running(f"{kind}:{pages}:{hot_pages}") as program:
            plain = percent_of_a_core(program)
            sampling = percent_of_a_core(program, "--interval", "1s")
        per_gib = (sampling - plain) * GIB_PAGES / pages
        rows.append((name, plain, sampling, per_gib))
        is_met &= per_gib <= MAX_PERCENT_PER_GIB
    print_table(["Resident", "Probe, % of a core", "With samples", "Samples, for each GiB"], rows)
    return is_met


def longest_stall_ms(program: Program, each_second: Callable[[], object] = lambda: None) -> float:
    def take() -> float:
        assert program.stdin and program.stdout
        print("stall", file=program.stdin, flush=True)
        return int(program.stdout.readline()) / 1e6
    take()
    for _ in range(SECONDS):
        each_second()
        time.sleep(1)
    return take()


def stall_under_probe(program: Program, *options: str) -> float:
    with probed(program, *options):
        return longest_stall_ms(program)


def stall() -> bool:
    rows, is_met = [], True
    for name, pages in ("192 MiB", GIB_PAGES * 3 // 16), ("8 GiB", 8 * GIB_PAGES):
        with running("unmaps", f"private:{pages}:{pages}") as program:
            clear = functools.partial(Path(f"/proc/{program.pid}/clear_refs").write_text, "1")
            results = shuffled({
                "unsampled": lambda: stall_under_probe(program),
                "sampled": lambda: stall_under_probe(program, "--interval", "1s"),
                "clear_refs": lambda: longest_stall_ms(program, clear)}, ROUNDS)
        rows += [(name, way, statistics.median(stalls), max(stalls))
                 for way, stalls in results.items()]
        is_met &= statistics.median(results["sampled"]) <= MAX_STALL_MS
    print_table(["Resident, all hot", "Run", "Longest stall, median run, ms", "Worst run"], rows)
    return is_met


def main() -> int:
    parts = {"cost": cost, "stall": stall}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        subprocess.run(["gcc", "-O2", "-D_GNU_SOURCE", "-pthread", "-o", "sampled",
                        ROOT / "tests/fixtures/sampled.c"], check=True)
        return int(not all([parts[name]() for name in sys.argv[1:] or parts]))


if __name__ == "__main__":
    sys.exit(main())
