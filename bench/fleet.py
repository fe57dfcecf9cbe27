#!/usr/bin/python3
"""Measures forwarding to a real ClickHouse on loopback, and answers from it beside replaying.

The data lies in TMPDIR, and takes about 40 MB for each million events.
"""

import argparse
import base64
import contextlib
import functools
import json
import os
import re
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path
from typing import Any, Iterator, Sequence

from collector import Collector
from common import BUILD, ROOT, measure, median, print_table, shuffled

PAGEIN = BUILD / "bin/pagein"
CLICKHOUSE = ROOT / "scripts/clickhouse"
QUESTIONS = (["hosts"], ["programs"], ["files"], ["functions"],
             ["functions", "--label", "release-2"],
             ["diff", "release-1", "release-2"])
STEPS = ["record", "store", "forward", "answer"]
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextlib.contextmanager
def running(*command: object, **streams: Any) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(list(map(str, command)), text=True, **streams) as process:
        try:
            yield process
        finally:
            process.terminate()


class Server:
    def __init__(self, folder: Path) -> None:
        subprocess.run([CLICKHOUSE, folder, "--only", "0"], check=True)
        self.folder = folder
        self.url: str = json.loads((folder / "shards.json").read_text())[0]["http"]
        self.options = ["--clickhouse", self.url,
                        "--clickhouse-credentials", str(folder / "credentials")]

    def post(self, body: bytes, path: str = "/") -> bytes:
        secret = base64.b64encode((self.folder / "credentials").read_bytes().strip()).decode()
        with OPENER.open(urllib.request.Request(
                self.url + path, body, {"Authorization": f"Basic {secret}"})) as answer:
            return bytes(answer.read())

    def number(self, sql: str) -> int:
        return int(self.post(sql.encode()))

    def wait(self, sql: str) -> None:
        """Until the statement gives 0."""
        for _ in range(3000):
            with contextlib.suppress(OSError):
                if self.number(sql) == 0:
                    return
            time.sleep(0.1)
        raise TimeoutError(sql)

    def insert_rate(self, event_count: int) -> float:
        """Of the same rows, ready-made, in inserts of the same size: the forwarder's peer."""
        self.post(b"CREATE TABLE default.peer AS pagein.events")
        count = min(event_count, 250_000)
        rows = self.post(b"SELECT * FROM pagein.events LIMIT %d FORMAT Native" % count)
        start = time.monotonic()
        for _ in range(12):
            self.post(rows, "/?query=INSERT+INTO+default.peer+FORMAT+Native")
        seconds = time.monotonic() - start
        self.post(b"DROP TABLE default.peer")
        return 12 * count / seconds


def collector_command(folder: Path) -> list[object]:
    return [BUILD / "bin/pagein-collector", "--listen", "127.0.0.1:0", "--data", folder / "store"]


def fill_store(folder: Path, recordings: Sequence[Path]) -> None:
    with running(*collector_command(folder), stdout=subprocess.PIPE,
                 stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        collector = Collector(process.stdout.readline().split()[-1], process.pid)
        for recording in recordings:
            measure([PAGEIN, "push", recording, "--host", collector.host])
        collector.wait_until_idle()


def forward(folder: Path, server: Server, server_pid: int, event_count: int) -> None:
    start = time.monotonic()
    with running(*collector_command(folder), *server.options, "--metrics", "127.0.0.1:0",
                 stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        assert process.stderr
        metrics = process.stderr.readline().split()[-1]
        while True:
            with OPENER.open(metrics) as page:
                text = page.read().decode()
            assert "\npagein_forward_failures_total 0\n" in text
            if int(re.findall(r"\npagein_forwarded_events_total (\d+)", text)[0]) >= event_count:
                break
            time.sleep(0.1)
        rate = event_count / (time.monotonic() - start)
        collector = Collector("", process.pid)
        cpu_s, peak_mb = collector.cpu_s(), collector.peak_mb()
    server.wait("SELECT count() FROM system.merges")
    server_cpu_s = Collector("", server_pid).cpu_s()
    assert server.number("SELECT count() FROM pagein.events") == event_count
    print_table(["Million events a second", "Relative to ready-made inserts",
                 "Collector, CPU s a million", "Collector, MB", "ClickHouse, CPU s a million"],
                [[rate / 1e6, rate / server.insert_rate(event_count), cpu_s / event_count * 1e6,
                  round(peak_mb), server_cpu_s / event_count * 1e6]])
    print_table(["Table", "Rows", "Bytes a row on disk"], (
        [table, (rows := server.number(f"SELECT count() FROM pagein.{table}")),
         server.number("SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND"
                       f" database = 'pagein' AND table = '{table}'") / rows]
        for table in ("events", "counts")))


def answer(server: Server, folder: Path) -> None:
    """The hosts are alike, so the time to replay ten of them is scaled to all."""
    recordings = sorted(folder.glob("web?.pagein"))
    start = time.monotonic()
    reports = [json.loads(subprocess.check_output(
        [PAGEIN, "report", each, "--json", "--by", "file"])) for each in recordings]
    replay_s = (time.monotonic() - start) * len(list(folder.glob("*.pagein"))) / len(recordings)
    total = json.loads(subprocess.check_output(
        [PAGEIN, "fleet", "files", "--json", "--machine", "web?", *server.options]))["total"]
    for field in "minor_faults", "major_faults", "latency_ns":
        assert total[field] == sum(row[field] for report in reports for row in report)

    usages = shuffled({" ".join(words): functools.partial(
        measure, [PAGEIN, "fleet", *words, *server.options]) for words in QUESTIONS}, 3)
    seconds = {f"`fleet {name}`": median(each).wall_s for name, each in usages.items()}
    start = time.monotonic()
    server.post(b"SELECT site, count() AS n FROM pagein.events WHERE insert_id NOT IN"
                b" (SELECT insert_id FROM pagein.voided) GROUP BY site ORDER BY n DESC LIMIT 20")
    seconds["SQL: the busiest sites, from every row of `events`"] = time.monotonic() - start
    seconds["`report` of each run"] = replay_s
    print_table(["", "Seconds", "Relative to replaying"],
                ([name, value, f"{value / replay_s:.3f}"] for name, value in seconds.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=200)
    parser.add_argument("--events", type=int, default=500_000, help="for each host")
    parser.add_argument("--folder", type=Path, help="keep the data there, between steps")
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=STEPS)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="pagein-bench-") as name:
        folder = (options.folder or Path(name)).resolve()
        folder.mkdir(exist_ok=True)
        os.environ["XDG_CONFIG_HOME"] = str(folder)
        if "record" in options.steps:
            measure([BUILD / "bench/fleet_runs", folder, options.hosts, options.events])
        if "store" in options.steps:
            fill_store(folder, sorted(folder.glob("*.pagein")))
        server = Server(folder / "clickhouse")
        with running(CLICKHOUSE, server.folder, "--only", 1, stdout=subprocess.DEVNULL,
                     stderr=subprocess.DEVNULL) as process:
            server.wait("SELECT 0")
            print("ClickHouse", server.post(b"SELECT version()").decode(), flush=True)
            if "forward" in options.steps:
                forward(folder, server, process.pid, options.hosts * options.events)
            if "answer" in options.steps:
                answer(server, folder)


if __name__ == "__main__":
    main()
