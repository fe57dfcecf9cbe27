"""What the benchmarks share: the release build, shuffled timing, and the table of results."""

import os
import random
import statistics
import subprocess
import time
from pathlib import Path
from typing import Callable, Iterable, NamedTuple, Optional, Sequence, TypeVar

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("PAGEIN_BUILD", ROOT / "build/release")).resolve()

Key = TypeVar("Key")
Result = TypeVar("Result")


class Usage(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_bytes: int


def measure(command: Sequence[object], env: Optional[dict[str, str]] = None) -> Usage:
    """Runs a command, which must succeed. CPU time includes the children that it waited for."""
    start = time.monotonic()
    process = subprocess.Popen([str(word) for word in command], env=env,
                               stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Usage(time.monotonic() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


def shuffled(trials: dict[Key, Callable[[], Result]], rounds: int) -> dict[Key, list[Result]]:
    """Runs every trial `rounds` times, in a seeded random order."""
    order = list(trials) * rounds
    random.Random(1).shuffle(order)
    results: dict[Key, list[Result]] = {key: [] for key in trials}
    for key in order:
        results[key].append(trials[key]())
    return results


def interleaved(trials: dict[Key, Callable[[], Result]], rounds: int) -> dict[Key, list[Result]]:
    """Runs every trial once in each round, in a seeded random order. See median_ratio()."""
    seeded = random.Random(1)
    results: dict[Key, list[Result]] = {key: [] for key in trials}
    for _ in range(rounds):
        for key in seeded.sample(list(trials), len(trials)):
            results[key].append(trials[key]())
    return results


def median_ratio(values: Iterable[float], others: Iterable[float]) -> float:
    """Compares two trials of interleaved() round by round, since a machine's speed drifts."""
    return statistics.median(value / other for value, other in zip(values, others))


def median(usages: Iterable[Usage]) -> Usage:
    wall_s, cpu_s, peak_bytes = (statistics.median(column) for column in zip(*usages))
    return Usage(wall_s, cpu_s, int(peak_bytes))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints Markdown, as docs/performance.md holds it."""
    lines = [list(header)] + [[f"{cell:.2f}" if isinstance(cell, float) else str(cell)
                               for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(line, widths)) + " |")
    print(flush=True)
