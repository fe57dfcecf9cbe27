#!/usr/bin/python3
"""`pagein huge run` beside glibc's own settings, jemalloc and mimalloc.

bench/huge.py [coverage|walk|python3|sqlite3|threads]... exits with 1 if a target is missed.
"""

import functools
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Sequence

from common import BUILD, ROOT, Usage, measure, median, print_table, shuffled

MIB = 1 << 20
ROUNDS = int(os.environ.get("ROUNDS", 7))
DUEL_ROUNDS = 21
CLOSE = 0.25

HUGETLB = "GLIBC_TUNABLES=glibc.malloc.hugetlb=1"
SETTINGS: dict[str, list[object]] = {
    "no setting": ["env"],
    "hugetlb=1": ["env", HUGETLB],
    "one heap": ["env", HUGETLB + ":glibc.malloc.mmap_max=0:glibc.malloc.arena_max=1"],
    "jemalloc": ["env", "LD_PRELOAD=libjemalloc.so.2", "MALLOC_CONF=thp:always"],
    "mimalloc": ["env", "LD_PRELOAD=libmimalloc.so.2", "MIMALLOC_LARGE_OS_PAGES=1"],
    "pagein": [BUILD / "bin/pagein", "huge", "run", "--"],
    "pagein --anon": [BUILD / "bin/pagein", "huge", "run", "--anon", "--"],
}
GLIBC = ["no setting", "hugetlb=1", "one heap"]

# The steps of tests/fixtures/heaps.c, and the least share in huge pages.
HEAPS: dict[str, tuple[list[object], float]] = {
    "256 MiB in 64 B": (["fill", 256 * MIB, 64], 0.99),
    "in 1 MiB": (["fill", 256 * MIB, MIB], 0.99),
    "in 3 MiB": (["fill", 256 * MIB, 3 * MIB], 0.99),
    "in 64 B, from a thread": (["thread", "fill", 256 * MIB, 64], 0.99),
    "by `realloc`": (["grow", 256 * MIB, MIB], 0.99),
    "8 MiB in 64 B": (["fill", 8 * MIB, 64], 0.95),
}

PYTHON = """
import random
table = {i: str(i) for i in range(600000)}
draw = random.Random(1).getrandbits
assert sum(len(table[draw(19)]) for _ in range(500000))
"""
SQL = """
pragma cache_size = -1000000;
create table t(k integer primary key, v);
insert into t select value * 2654435761 % 4294967296, zeroblob(800) from generate_series(1, 150000);
select count(v) from generate_series(1, 150000) join t on k = value * 2654435761 % 4294967296;
"""


def build(source: Path, folder: Path) -> Path:
    program = folder / source.stem
    subprocess.run(["gcc", "-O2", "-fno-builtin", "-D_GNU_SOURCE", "-pthread", source,
                    "-o", program], check=True)
    return program


def time_all(command: Sequence[object]) -> dict[str, Usage]:
    trials = {name: functools.partial(measure, [*prefix, *command])
              for name, prefix in SETTINGS.items()}
    return {name: median(usages) for name, usages in shuffled(trials, ROUNDS).items()}


def duel(command: Sequence[object], peer: str) -> float:
    """pagein's time relative to one peer's, from enough runs to tell a close result from noise."""
    trials = {name: functools.partial(measure, [*SETTINGS[name], *command])
              for name in ("pagein", peer)}
    usages = shuffled(trials, DUEL_ROUNDS)
    return median(usages["pagein"]).wall_s / median(usages[peer]).wall_s


def describe(usages: dict[str, Usage], name: str) -> str:
    return (f"{usages[name].wall_s / usages['no setting'].wall_s:.2f}, "
            f"{usages[name].peak_bytes / MIB:.0f}")


def share(command: Sequence[object]) -> float:
    """Of all the process's anonymous memory, as the kernel sums it."""
    result = subprocess.run([*map(str, command), "measure"], check=True, capture_output=True)
    if result.stderr:
        sys.exit(result.stderr.decode())
    anonymous, transparent, pool = map(int, result.stdout.split())
    return (transparent + pool) / anonymous


def coverage(folder: Path) -> list[str]:
    program = build(ROOT / "tests/fixtures/heaps.c", folder)
    rows, missed = [], []
    for title, (steps, least) in HEAPS.items():
        shares = {name: share([*prefix, program, *steps]) for name, prefix in SETTINGS.items()}
        usages = time_all([program, *steps])
        rows.append([title, *(f"{int(1000 * shares[name]) / 10} %, {describe(usages, name)}"
                              for name in SETTINGS)])
        if shares["pagein"] < least:
            missed.append(f"{title}: under {least:.0%} in huge pages")
    print_table(["Share, time, MiB", *SETTINGS], rows)
    return missed


def speed(folder: Path, chosen: Sequence[str]) -> list[str]:
    program = build(ROOT / "bench/fixtures/heap_work.c", folder)
    workloads: dict[str, tuple[list[object], list[str], float]] = {
        "walk": ([program, "walk"], GLIBC, 1),
        "python3": (["/usr/bin/python3", "-c", PYTHON], GLIBC, 1),
        "sqlite3": (["sqlite3", ":memory:", SQL], GLIBC, 1),
        "threads": ([program, "threads"], ["no setting"], 1.2),
    }
    rows, missed = [], []
    for title, (command, peers, most) in workloads.items():
        if chosen and title not in chosen:
            continue
        usages = time_all(command)
        rows.append([title, *(describe(usages, name) for name in SETTINGS)])
        best = min(peers, key=lambda name: usages[name].wall_s)
        ratio = usages["pagein"].wall_s / usages[best].wall_s
        # A close pass is as much in doubt as a close miss.
        if abs(ratio / most - 1) < CLOSE:
            ratio = duel(command, best)
            print(f"{title}, {DUEL_ROUNDS} more runs: {ratio:.3f} times {best}")
        if ratio > most:
            missed.append(f"{title}: {ratio:.3f} times {best}")
    print_table(["Time, MiB", *SETTINGS], rows)
    return missed


def main() -> int:
    chosen = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        missed = coverage(Path(folder)) if "coverage" in chosen or not chosen else []
        if chosen != ["coverage"]:
            missed += speed(Path(folder), chosen)
    for line in missed:
        print("Missed:", line)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
