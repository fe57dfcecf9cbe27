#!/usr/bin/python3
"""Times cold starts with and without a prefetch plan, beside whole files and a warm start.

Each program runs in a root that holds private copies of its files, so that nothing else keeps them
in the page cache. The plan lies in that root too, and is evicted with the rest. The static build of
`pagein prefetch run` reads it, since the root's libc is to be cold. That program stays cached.
"""

import argparse
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Callable, NamedTuple, Sequence

from common import BUILD, measure, print_table, shuffled
from start_workloads import WORKLOADS, Workload, write_inputs

PAGEIN = BUILD / "bin/pagein"
RUNNER = BUILD / "libexec/pagein/pagein-prefetch"
MIB = 1 << 20
RECORDERS = {"valgrind": [], "native": ["--native"], "files": ["--files"]}


class Start(NamedTuple):
    wall_s: float
    read_bytes: int


def quietly(*command: object, folder: Path) -> None:
    result = subprocess.run([str(word) for word in command], cwd=folder, capture_output=True,
                            text=True, stdin=subprocess.DEVNULL)
    if result.returncode:
        sys.exit(f"{command} failed:\n{result.stderr}")


class Stage:
    """A workload's recordings, and a root with its files and its plans."""

    def __init__(self, workload: Workload, folder: Path) -> None:
        self.workload, self.folder, self.root = workload, folder, folder / "root"
        self.inputs = folder / "inputs"
        if not self.root.exists():
            self.record()
        self.make_plans()

    def enter(self) -> None:
        self.files = [path for path in self.root.rglob("*")
                      if path.is_file() and not path.is_symlink() and path.name != RUNNER.name]
        os.sync()
        for name in "proc", "sys", "dev":
            quietly("mount", "--rbind", f"/{name}", self.root / name, folder=self.folder)

    def runs(self, recorder: str, count: int) -> list[Path]:
        return [self.folder / f"{recorder}-{index}.pagein" for index in range(count)]

    def record(self) -> None:
        self.inputs.mkdir(parents=True)
        write_inputs(self.workload, self.inputs)
        if self.workload.preparation:
            quietly(*self.workload.preparation, folder=self.inputs)
        for recorder, count in ("files", 3), ("valgrind", 2), ("native", 2):
            for run, command in zip(self.runs(recorder, count), self.workload.commands):
                quietly(PAGEIN, "record", *RECORDERS[recorder], "-o", run, "--", *command,
                        folder=self.inputs)
        quietly(PAGEIN, "footprint", *self.runs("files", 3), *self.runs("valgrind", 2),
                "--allow-gaps", "--dir", self.root, folder=self.folder)
        for name in "proc", "sys", "dev", "tmp":
            (self.root / name).mkdir(exist_ok=True)

    def make_plans(self) -> None:
        quietly("strip", "-o", self.root / "pagein-prefetch", RUNNER, folder=self.folder)
        for recorder in "valgrind", "native":
            quietly(PAGEIN, "prefetch", "make", *self.runs(recorder, 2), "-o",
                    self.root / f"{recorder}.plan", folder=self.folder)
        paths = re.findall(r"(?m)^read (\S+)", (self.root / "valgrind.plan").read_text())
        (self.root / "whole.plan").write_text(
            "pagein-plan 1\n" + "".join(f"read {path}\n" for path in dict.fromkeys(paths)))

    def leave(self) -> None:
        for name in "proc", "sys", "dev":
            quietly("umount", "--lazy", self.root / name, folder=self.folder)

    def evict(self) -> None:
        for path in self.files:
            fd = os.open(path, os.O_RDONLY)
            os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
            os.close(fd)

    def cached_bytes(self) -> int:
        sizes = subprocess.check_output(["fincore", "-bnr", "-o", "RES", *self.files])
        return sum(map(int, sizes.split()))

    def time(self, command: Sequence[str]) -> float:
        """The pipe closes once the process that reads ahead has ended too."""
        words = ["unshare", f"--root={self.root}", f"--wd={self.inputs}", *command]
        start = time.monotonic()
        with subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                              stderr=subprocess.PIPE, text=True) as process:
            process.wait()
            wall_s = time.monotonic() - start
            said = process.communicate()[1]
        if process.returncode or said:
            sys.exit(f"{command} failed:\n{said}")
        return wall_s

    def trial(self, command: list[str], way: str) -> Callable[[], Start]:
        """`way` is "cold", "warm" or the name of a plan."""
        prefix = [] if way in ("cold", "warm") else ["/pagein-prefetch", f"/{way}.plan", "--"]

        def start() -> Start:
            self.evict()
            if way == "warm":
                self.time(command)
            before = self.cached_bytes()
            return Start(self.time(prefix + command), self.cached_bytes() - before)
        return start


def compare(name: str, stage: Stage, rounds: int) -> list[list[str]]:
    """The machine's speed drifts by more than the gap, so starts are compared within a round."""
    ways = ["cold", "whole", "valgrind", "native", "warm"]
    inputs = {"recorded": stage.workload.commands[0], "other": stage.workload.commands[2]}
    chance = random.Random(1)
    rows = []
    for kind, command in inputs.items():
        starts = [{way: stage.trial(command, way)() for way in chance.sample(ways, len(ways))}
                  for _ in range(rounds)]
        lags = {way: statistics.median(one[way].wall_s - one["warm"].wall_s for one in starts)
                for way in ways}
        warm_s = statistics.median(one["warm"].wall_s for one in starts)
        row = [name, kind, f"{warm_s * 1000:.0f} ms"]
        for way in ways[:-1]:
            read = statistics.median(one[way].read_bytes for one in starts)
            row.append(f"{lags[way] * 1000:+.0f} ms, {read / MIB:.0f} MiB"
                       + f", {1 - lags[way] / lags['cold']:.0%}" * (way != "cold"))
        rows.append(row)
    return rows


def warm_cost(name: str, stage: Stage, rounds: int) -> list[object]:
    """`true` shows all that comes before the command starts, without the noise of a long run."""
    prefix = [PAGEIN, "prefetch", "run", stage.root / "valgrind.plan", "--"]

    def trial(command: list[object]) -> Callable[[], float]:
        def start() -> float:
            wall_s = measure(command).wall_s
            time.sleep(0.03)  # The process that reads ahead is not to slow the next trial.
            return wall_s
        return start

    times = shuffled({"alone": trial(["/bin/true"]), "planned": trial([*prefix, "/bin/true"])},
                     10 * rounds)
    alone, planned = (1000 * statistics.median(times[way]) for way in ("alone", "planned"))
    return [name, f"{(stage.root / 'valgrind.plan').stat().st_size >> 10} KiB", alone, planned,
            planned - alone]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=31)
    parser.add_argument("--only", default="", help="only the workloads whose names hold this")
    parser.add_argument("--keep", type=Path, help="keep the recordings here, for the next time")
    options = parser.parse_args()
    if "PAGEIN_OWN_MOUNTS" not in os.environ:
        os.execvpe("unshare", ["unshare", "--mount", sys.executable, *sys.argv],
                   {**os.environ, "PAGEIN_OWN_MOUNTS": "1"})
    starts, costs = [], []
    scratch = options.keep or Path(tempfile.mkdtemp(dir=BUILD))
    for index, (name, workload) in enumerate(WORKLOADS.items()):
        if options.only in name:
            stage = Stage(workload, scratch.resolve() / str(index))
            stage.enter()
            starts += compare(name, stage, options.rounds)
            costs.append(warm_cost(name, stage, options.rounds))
            stage.leave()
    # A failure leaves the folder, since /dev and the like would still be mounted in it.
    if not options.keep:
        shutil.rmtree(scratch)
    print_table(["Program", "Input", "Warm", "Cold", "Whole files", "Plan, from Valgrind",
                 "Plan, from `--native`"], starts)
    print_table(["Plan", "Its size", "`true`, ms", "With the plan", "Added"], costs)


if __name__ == "__main__":
    main()
