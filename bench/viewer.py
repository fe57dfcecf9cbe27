#!/usr/bin/python3
"""The viewer's speed under Xvfb, which draws in software.

viewer.py [open|frames|jumps|live|churn|idle]...

The peer of opening a run is `pagein report`, which reads it into the same model.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator, Sequence

from common import BUILD, measure, print_table

MILLION = 10**6


@contextmanager
def running(*command: object) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True,
                          stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()


def first_line(process: "subprocess.Popen[str]") -> str:
    assert process.stdout
    return process.stdout.readline().strip()


def make_run(events: int, gib: int) -> Path:
    path = Path.home() / f"{events}-{gib}.pagein"
    measure([BUILD / "bench/viewer_load", path, events, gib, 0])
    return path


def drive(mode: str, source: object) -> dict[str, Any]:
    return json.loads(subprocess.check_output([BUILD / "bench/viewer_drive", mode, str(source)]))


def spread(name: str, values: Sequence[float]) -> list[object]:
    return [name, statistics.median(values), statistics.quantiles(values, n=20)[-1], max(values)]


def bench_open() -> None:
    rows = []
    for events in MILLION, 10 * MILLION:
        path = make_run(events, 4)
        trials = [drive("open", path) for _ in range(3)]
        first_ms, all_ms, mb = (statistics.median(trial[key] for trial in trials)
                                for key in ("first_ms", "all_ms", "mb"))
        peer = measure([BUILD / "bin/pagein", "report", path])
        rows.append([f"{events:,}", first_ms / 1000, all_ms / 1000, int(mb),
                     all_ms / 1000 / peer.wall_s])
    print_table(["Events, 4 GiB", "First picture, s", "All, s", "MB", "To pagein report"], rows)


def bench_frames() -> None:
    result = drive("frames", make_run(10 * MILLION, 64))
    print_table([f"64 GiB of frames, all in use ({result['mb']} MB)", "Median, ms", "95 %", "Most"],
                [spread(f"frame: {key}", result[key])
                 for key in ("pan", "zoom", "scrub back", "scrub on")]
                + [spread(f"new moment ready: {key}", result[key])
                   for key in ("seek back", "seek on")])


def bench_jumps() -> None:
    result = drive("jumps", make_run(10 * MILLION, 64))
    print_table([f"64 GiB of frames, opened in {result['all_ms'] / 1000:.1f} s ({result['mb']} MB)",
                 "First, ms", "Median", "Most"],
                [["far jumps", result["jump"][0], statistics.median(result["jump"]),
                  max(result["jump"])]])


def bench_live(gib: int, seconds: int) -> None:
    with running(BUILD / "bin/pagein-collector", "--listen", "127.0.0.1:0", "--data",
                 Path.home() / f"data-{gib}") as collector:
        host = first_line(collector).split()[-1]
        with running(BUILD / "bench/viewer_load", host, seconds * MILLION, gib, MILLION):
            result = drive("live", f"pagein://{host}/last")
    assert result["events"] >= seconds * MILLION
    print_table(["Live, a million events a second", "Median, ms", "95 %", "Most"],
                [spread("input to frame", result["answer"]),
                 spread("behind the producer", result["lag"])])
    peaks = result["peak_mb"]
    print_table(["Share of the live run", "Peak MB"],
                [[f"{quarter}/4", int(peaks[len(peaks) * quarter // 4 - 1])]
                 for quarter in (1, 2, 3, 4)])


def bench_idle() -> None:
    def cpu_ns(pid: int) -> int:
        return sum(int(path.read_text().split()[0])
                   for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))

    with running(BUILD / "bin/pagein-viewer", make_run(MILLION, 1)) as viewer:
        time.sleep(4)
        before_ns = cpu_ns(viewer.pid)
        time.sleep(4)
        print_table(["Idle", "CPU, ms"], [["4 s", (cpu_ns(viewer.pid) - before_ns) / 1e6]])


def main() -> None:
    parts = {"open": bench_open, "frames": bench_frames, "jumps": bench_jumps,
             "live": lambda: bench_live(1, 40), "churn": lambda: bench_live(0, 60),
             "idle": bench_idle}
    with tempfile.TemporaryDirectory(prefix="pagein-bench-") as home, running(
            "Xvfb", "-displayfd", 1, "-screen", 0, "1280x800x24", "-nolisten", "tcp",
            "-noreset") as server:
        for name in [name for name in os.environ if name.startswith(("XDG_", "WAYLAND_"))]:
            del os.environ[name]
        os.environ.update(HOME=home, DISPLAY=":" + first_line(server), NO_AT_BRIDGE="1")
        os.environ["PAGEIN_MEMORY_LIMIT"] = "4096"  # a made-up run compresses past all belief
        for name in sys.argv[1:] or parts:
            parts[name]()


if __name__ == "__main__":
    main()
