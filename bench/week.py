#!/usr/bin/python3
"""`pagein report` on one hour of a made-up week, relative to the same with --read-all.

week.py [file|collector]...
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import BUILD, Usage, measure, median, print_table

PAGEIN = BUILD / "bin/pagein"
HOUR = ["--from", "2023-11-21 03:00", "--until", "04:00"]


def report(source: object, *options: str) -> Usage:
    return measure([PAGEIN, "report", source, *options])


def hour_of(source: object) -> Usage:
    return median(report(source, *HOUR) for _ in range(5))


def in_files(week: Path) -> dict[str, Usage]:
    pulled = week.with_name("pulled.pagein")
    rows = {"A file without checkpoints, the first time": report(week, *HOUR),
            "The same file again": hour_of(week),
            "`pagein pull`, which adds checkpoints": measure([PAGEIN, "pull", week, "-o", pulled]),
            "The pulled file": hour_of(pulled)}
    [index] = Path.home().glob(".cache/pagein/checkpoints/*")
    print_table(["", "MB"], [[name, path.stat().st_size / 1e6] for name, path in
                             [("The week", week), ("Its index", index), ("Pulled", pulled)]])
    return rows


def cpu_ticks(pid: int) -> int:
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15]))


def in_collector(week: Path) -> dict[str, Usage]:
    with subprocess.Popen([BUILD / "bin/pagein-collector", "--listen", "127.0.0.1:0", "--data",
                           week.with_name("data")], stdout=subprocess.PIPE, text=True) as collector:
        try:
            assert collector.stdout
            host = collector.stdout.readline().split()[-1]
            measure([PAGEIN, "push", week, "--host", host])
            # The collector has made its checkpoints once it falls idle.
            before = -1
            while cpu_ticks(collector.pid) > before + 1:
                before = cpu_ticks(collector.pid)
                time.sleep(1)
            status = Path(f"/proc/{collector.pid}/status").read_text()
            print("The collector's peak:", status.split("VmHWM:")[1].split()[0], "KiB\n")
            return {"A collector": hour_of(f"pagein://{host}/last")}
        finally:
            collector.terminate()


def main() -> None:
    parts = {"file": in_files, "collector": in_collector}
    with tempfile.TemporaryDirectory(prefix="pagein-bench-") as home:
        for name in [name for name in os.environ if name.startswith("XDG_")]:
            del os.environ[name]
        os.environ.update(HOME=home, TZ="UTC")
        week = Path(home, "week.pagein")
        measure([BUILD / "bench/week_run", week])
        whole = report(week, "--from", "149h", "--until", "150h", "--read-all")
        rows = {"`--read-all`": whole}
        for name in sys.argv[1:] or parts:
            rows |= parts[name](week)
        print_table(["", "Seconds", "Relative", "Peak MB"],
                    [[name, usage.wall_s, f"{usage.wall_s / whole.wall_s:.4f}",
                      usage.peak_bytes // 10**6] for name, usage in rows.items()])


if __name__ == "__main__":
    main()
