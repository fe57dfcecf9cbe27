#!/usr/bin/python3
"""Measures the collector over loopback, with TLS and durable commits.

    bench/collector.py [ingest] [fleet] [join] [--baseline OTHER_BUILD]

The store and its peer, a plain file, lie in TMPDIR, which should be on a real disk.
"""

import argparse
import contextlib
import json
import os
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Iterator, NamedTuple

from common import BUILD, interleaved, measure, median_ratio, print_table

PAGEIN = BUILD / "bin/pagein"
RUN = BUILD / "bench/collector_run"
FLEET = BUILD / "bench/collector_fleet"
FRAMES = 1 << 20  # 4 GiB of memory, under 8 GiB of address space
PRODUCERS, READERS, RATE = 500, 50, 2000


class Collector(NamedTuple):
    host: str
    pid: int

    def peak_mb(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6

    def cpu_s(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rsplit(")", 1)[1].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def wait_until_idle(self) -> None:
        before = -1.0
        while (now := self.cpu_s()) - before > 0.02:
            before = now
            time.sleep(0.5)


@contextlib.contextmanager
def collector(folder: Path, build: Path = BUILD) -> Iterator[Collector]:
    with tempfile.TemporaryDirectory(dir=folder) as data, subprocess.Popen(
            [build / "bin/pagein-collector", "--listen", "127.0.0.1:0", "--data", data],
            stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            assert process.stdout
            yield Collector(process.stdout.readline().split()[-1], process.pid)
        finally:
            process.terminate()


def ask(*command: object) -> Any:
    return json.loads(subprocess.check_output([str(word) for word in command]))


def write_and_sync(path: Path, data: bytes, step_bytes: int) -> list[float]:
    """The seconds that each step took."""
    seconds = []
    with path.open("wb", buffering=0) as file:
        for offset in range(0, len(data), step_bytes):
            start = time.monotonic()
            file.write(memoryview(data)[offset:offset + step_bytes])
            os.fdatasync(file.fileno())
            seconds.append(time.monotonic() - start)
    path.unlink()
    return seconds


def ingest(folder: Path, arguments: argparse.Namespace) -> None:
    events, recording = arguments.events // 5, folder / "ingest.pagein"
    measure([RUN, "make", recording, events, FRAMES])
    data = recording.read_bytes()

    def push(collector_build: Path, push_build: Path) -> float:
        with collector(folder, collector_build) as server:
            seconds = measure([push_build / "bin/pagein", "push", recording, "--host",
                               server.host]).wall_s
            assert ask(PAGEIN, "runs", "--json", "--host", server.host)[0]["events"] == events
            return seconds

    trials = {
        "collector": lambda: push(BUILD, BUILD),
        "plain file, synced each MiB": lambda: sum(write_and_sync(folder / "plain", data, 1 << 20)),
        "plain file, synced once": lambda: sum(write_and_sync(folder / "plain", data, len(data))),
    }
    if baseline := arguments.baseline:
        trials["the baseline's collector and push"] = lambda: push(baseline, baseline)
        trials["collector, with the baseline's push"] = lambda: push(BUILD, baseline)
    results = interleaved(trials, arguments.rounds)
    rows = []
    for name, seconds in results.items():
        middle_s = statistics.median(seconds)
        rows.append([name, events / middle_s / 1e6, len(data) / middle_s / 1e6,
                     median_ratio(results["collector"], seconds)])
        if baseline:
            rows[-1].append(median_ratio(results["the baseline's collector and push"], seconds))
    print_table([f"Ingest of {events:,} events, {len(data) / events:.1f} bytes each",
                 "Million events/s", "MB/s", "Collector's time over this",
                 *(["Rate over the baseline's"] if baseline else [])], rows)


def fleet(folder: Path, arguments: argparse.Namespace) -> None:
    syncs = sorted(write_and_sync(folder / "plain", bytes(500 << 16), 1 << 16))
    sync_ms = syncs[len(syncs) * 99 // 100] * 1000
    with collector(folder) as server:
        result = ask(FLEET, server.host, PRODUCERS, READERS, RATE, arguments.seconds)
        cpu_s, peak_mb = server.cpu_s(), server.peak_mb()
        runs = ask(PAGEIN, "runs", "--json", "--host", server.host)
    each = RATE * arguments.seconds
    stored = sum(run["events"] for run in runs if run["state"] == "complete")
    print_table([f"{PRODUCERS} producers at {RATE:,} events/s, {READERS} readers", ""], [
        ["Events not stored", PRODUCERS * each - stored],
        ["Events not read", READERS * each - result["read_events"]],
        ["Collector's peak memory, MB", peak_mb],
        ["Collector's CPU with the handshakes, cores", cpu_s / arguments.seconds],
        ["Producer to reader, median, ms", result["p50_ms"]],
        ["Producer to reader, 99th percentile, ms", result["p99_ms"]],
        ["Producer to reader, worst, ms", result["max_ms"]],
        ["Syncing 64 KiB to a plain file, 99th percentile, ms", sync_ms],
        ["Ratio of the 99th percentiles", result["p99_ms"] / sync_ms]])


def join(folder: Path, arguments: argparse.Namespace) -> None:
    recording = folder / "join.pagein"
    measure([RUN, "make", recording, arguments.events, FRAMES])
    with collector(folder) as server:
        start = time.monotonic()
        measure([PAGEIN, "push", recording, "--host", server.host])
        server.wait_until_idle()
        settled_s = time.monotonic() - start
        size = ask(PAGEIN, "runs", "--json", "--host", server.host)[0]["size_bytes"]
        joins = [ask(RUN, "end", f"pagein://{server.host}/last") for _ in range(5)]
        peak_mb = server.peak_mb()
    whole = ask(RUN, "start", recording)
    assert all((each["digest"], each["events"]) == (whole["digest"], arguments.events)
               for each in joins), "the joined state differs from that of the whole replay"
    seconds = statistics.median(each["seconds"] for each in joins)
    print_table([f"Joining {arguments.events:,} events over {2 * FRAMES:,} pages", ""], [
        ["At the live end, s", seconds],
        ["Events replayed after the checkpoint", joins[0]["replayed"]],
        ["Replaying the file from its start, s", whole["seconds"]],
        ["Ratio", f"{seconds / whole['seconds']:.3f}"],
        ["Checkpoints keep up with million events/s", arguments.events / settled_s / 1e6],
        ["Stored size over the file's", size / recording.stat().st_size],
        ["Collector's peak memory, MB", peak_mb]])


def main() -> None:
    parts = {"ingest": ingest, "fleet": fleet, "join": join}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--events", type=int, default=100_000_000, help="of the run to join")
    parser.add_argument("--seconds", type=int, default=30, help="of the fleet's load")
    parser.add_argument("--rounds", type=int, default=5, help="of the ingest")
    parser.add_argument("--baseline", type=Path, metavar="BUILD",
                        help="also time the ingest of this other build")
    arguments = parser.parse_args()
    for name in arguments.parts:
        with tempfile.TemporaryDirectory(prefix="pagein-bench-") as folder:
            os.environ["XDG_CONFIG_HOME"] = folder
            parts[name](Path(folder), arguments)


if __name__ == "__main__":
    main()
