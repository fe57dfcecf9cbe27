#!/usr/bin/python3
"""What the probe costs those that it does not record, and what --light costs those that it does.

    bench/light.py [bystander|filters|servers|host]... [--rounds N]

Needs root, and the release preset. bench/probe.py has the storms of faults.
"""

import argparse
import contextlib
import functools
import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Callable, Iterator, Optional, Sequence

from common import BUILD, ROOT, interleaved, print_table, shuffled

os.environ["PAGEIN_BUILD"] = str(BUILD)
sys.path.append(str(ROOT / "tests"))
from support.probe import PROBE  # noqa: E402
from support.programs import fixture, run, wait_for  # noqa: E402
from support.servers import AS_NOBODY, make_postgresql, redis_server  # noqa: E402

DAY_S = 86400
HOST_S = 20


@contextlib.contextmanager
def running(*command: object) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen([str(word) for word in command], text=True, stdout=subprocess.DEVNULL,
                          stderr=subprocess.PIPE, start_new_session=True) as process:
        try:
            yield process
        finally:
            os.killpg(process.pid, signal.SIGINT)


@contextlib.contextmanager
def recording(*options: object) -> Iterator[subprocess.Popen[str]]:
    """A command must write a line to its standard error once it runs, as the probe does without."""
    Path("run.pagein").unlink(missing_ok=True)
    with running(PROBE, "-o", "run.pagein", *options) as probe:
        assert probe.stderr
        said = ""
        while "recording with" not in said:
            said += (line := probe.stderr.readline())
            assert line, f"the probe did not start: {said}"
        yield probe


def ratios(measure: Callable[[], float], ways: dict[str, Sequence[object]],
           rounds: int) -> list[list[object]]:
    """For each way, the quartiles of its figure over the untraced one of the same round."""
    def trial(name: Optional[str]) -> float:
        with recording(*ways[name]) if name else contextlib.nullcontext():
            time.sleep(0.1)
            return measure()

    figures = interleaved({name: functools.partial(trial, name) for name in [None, *ways]}, rounds)
    return [[name, *(f"{value:.3f}" for value in statistics.quantiles(
        traced / alone for traced, alone in zip(figures[name], figures[None])))] for name in ways]


def time_of_call() -> float:
    text = run("perf", "bench", "syscall", "basic", "--loop", 1_000_000).stdout
    return float(re.findall(r"([\d.]+) usecs/op", text)[0])


def bystander(rounds: int) -> None:
    command = ["--", "sh", "-c", "echo recording with a command >&2; exec sleep 1000"]
    with running("sleep", 1000) as sleeper:
        rows = ratios(time_of_call, {"--pid": ["--pid", sleeper.pid],
                                     "--pid --light": ["--pid", sleeper.pid, "--light"],
                                     "a command, --no-files": ["--no-files", *command],
                                     "a command": command}, rounds)
    print_table(["A bystander's system call, beside", "Lower quartile", "Median", "Upper"], rows)


def redis_rate() -> float:
    text = run("redis-benchmark", "-s", "socket", "-t", "set,get", "-r", 1_000_000, "-d", 100,
               "-n", 50_000, "--csv").stdout
    return statistics.harmonic_mean(map(float, re.findall(r'^"[SG]ET","([\d.]+)"', text, re.M)))


def postgresql_rate(pgbench: Sequence[object]) -> float:
    text = run(*pgbench, "-n", "-c", 4, "-t", 500).stdout
    return float(re.findall(r"tps = ([\d.]+)", text)[0])


@contextlib.contextmanager
def redis(*prefix: object) -> Iterator[int]:
    for name in "redis-server", "socket":
        Path(name).unlink(missing_ok=True)
    with running(*prefix, *redis_server()) as server:
        wait_for(Path("socket").exists, "Redis")
        yield server.pid


@contextlib.contextmanager
def postgresql() -> Iterator[tuple[int, Sequence[object]]]:
    """Yields the server's pid, and the command that puts a load on it."""
    with tempfile.TemporaryDirectory(prefix="pagein-bench-") as folder:
        tools = make_postgresql(folder)
        with running(*AS_NOBODY, tools / "postgres", "-D", f"{folder}/data", "-k", folder, "-h", "",
                     "-c", "fsync=off", "-c", "log_min_messages=fatal") as server:
            pgbench = [tools / "pgbench", "-h", folder, "-U", "test", "postgres"]
            wait_for(lambda: run(*pgbench, "-i", "-s", 10, status=None).returncode == 0,
                     "PostgreSQL")
            yield server.pid, pgbench


def servers(rounds: int) -> None:
    with redis() as pid:
        rows = ratios(redis_rate, {"Redis": ["--light", "--pid", pid]}, rounds)
    with postgresql() as (pid, pgbench):
        rows += ratios(functools.partial(postgresql_rate, pgbench),
                       {"PostgreSQL": ["--light", "--pid", pid, "--tree"]}, rounds)
    print_table(["Throughput under --light", "Lower quartile", "Median", "Upper"], rows)


def filters(rounds: int) -> None:
    """What a command pays for its file calls: with the hook, with ptrace, and with seccomp."""
    def rate(*prefix: object) -> float:
        with redis(*prefix):
            return redis_rate()

    ways: dict[str, Sequence[object]] = {
        "untraced": [], "pagein-probe": [PROBE, "-o", "run.pagein", "--"],
        "pagein-probe --files": [PROBE, "-o", "run.pagein", "--files", "--"],
        "strace --seccomp-bpf": ["strace", "-f", "--seccomp-bpf", "-o", "/dev/null", "-e",
                                 "trace=%file,read,write", "-e", "raw=all", "-e", "signal=none"]}
    rates = shuffled({name: functools.partial(rate, *prefix) for name, prefix in ways.items()},
                     min(rounds, 5))
    print_table(["Redis as the command of", "Throughput, to untraced"],
                ([name, statistics.median(rates[name]) / statistics.median(rates["untraced"])]
                 for name in ways))


def cpu_seconds(pid: int) -> float:
    return sum(int((task / "schedstat").read_text().split()[0])
               for task in Path(f"/proc/{pid}/task").iterdir()) / 1e9


def cost_of(name: str, pids: Sequence[int], work: Callable[[], object]) -> list[object]:
    """Records processes for HOST_S, while `work` is done again and again."""
    with recording("--light", "--tree", "--pid", ",".join(map(str, pids))) as probe:
        time.sleep(2.5)
        start = time.monotonic(), cpu_seconds(probe.pid), os.path.getsize("run.pagein")
        while time.monotonic() < start[0] + HOST_S:
            work()
        seconds = time.monotonic() - start[0]
        cpu_s = cpu_seconds(probe.pid) - start[1]
        size_bytes = os.path.getsize("run.pagein") - start[2]
        peak = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{probe.pid}/status").read_text())[0]
        infos = "".join(path.read_text() for path in Path(f"/proc/{probe.pid}/fdinfo").iterdir()
                        if "bpf-map" in os.path.realpath(f"/proc/{probe.pid}/fd/{path.name}"))
    return [name, 100 * cpu_s / seconds, round(int(peak) * 1024 / 1e6),
            round(sum(map(int, re.findall(r"memlock:\s+(\d+)", infos))) / 1e6),
            round(size_bytes / seconds * DAY_S / 1e6)]


def host(_: int) -> None:
    pause = functools.partial(time.sleep, 1)
    with redis() as cache, postgresql() as (database, pgbench):
        rows = [cost_of("Redis and PostgreSQL, idle", [cache, database], pause),
                cost_of("Redis and PostgreSQL, flat out", [cache, database],
                        lambda: (redis_rate(), postgresql_rate(pgbench)))]
    compile_file = ["gcc", "-O2", "-c", "-o", "/dev/null", "-D_GNU_SOURCE", "-I",
                    ROOT / "agent/include", ROOT / "tests/fixtures/pager.c"]
    for name, command in [("A shell that runs sleep 0.1", ["sh", "-c", "sleep 0.1"]),
                          ("A compiler, flat out", compile_file),
                          ("Short processes, flat out", [fixture("churn"), "short", 1000])]:
        with running("sh", "-c", 'while :; do "$@"; done', "sh", *command) as shell:
            rows.append(cost_of(name, [shell.pid], pause))
    print_table(["Recording", "The probe's CPU, % of a core", "Its peak, MB", "Its maps, MB",
                 "MB a day"], rows)


def main() -> None:
    parts = {part.__name__: part for part in (bystander, filters, servers, host)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--rounds", type=int, default=31)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="pagein-bench-") as folder:
        os.chdir(folder)
        for name in options.parts or parts:
            parts[name](options.rounds)


if __name__ == "__main__":
    main()
