#!/usr/bin/python3
"""The Valgrind tool's speed and memory, beside --tool=none, dhat and memcheck.

Times are CPU times. pagein's include the sender, which the tool waits for.
"""

import argparse
import functools
import os
import random
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Callable

from common import BUILD, ROOT, Usage, measure, median, print_table, shuffled

ENVIRONMENT = {**os.environ, "VALGRIND_LIB": str(BUILD / "libexec/pagein"), "LC_ALL": "C",
               "PYTHONHASHSEED": "0"}
TOOLS = {
    "none": ["--tool=none"],
    "pagein": ["--tool=pagein", "--pagein-out=run.pagein"],
    "intervals": ["--tool=pagein", "--pagein-out=run.pagein", "--pagein-interval=10000000"],
    "dhat": ["--tool=dhat", "--dhat-out-file=dhat.json"],
    "memcheck": ["--tool=memcheck", "--log-file=memcheck.log"],
}
PYTHON = """
import json, re
words = open('words.txt').read().split()[:250000]
counts = {}
for word in words:
    counts[word[:3]] = counts.get(word[:3], 0) + len(re.sub('[aeiou]', '', word))
json.loads(json.dumps(sorted(counts.items())))
"""
SQL = """
create table t(a, b);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 120000)
insert into t select i * 7919 % 100003, printf('%x', i * i) from n;
create index by_b on t(b);
select count(*), sum(x.a) from t x join t y on x.b = y.b;
"""


def workloads() -> dict[str, list[str]]:
    """Writes the inputs. Each command runs for a second or more under --tool=none."""
    seeded = random.Random(1)
    words = ["".join(seeded.choices("abcdefghijklmnop", k=seeded.randint(3, 9)))
             for _ in range(20000)]
    lines = [" ".join(seeded.choices(words, k=6)) + "\n" for _ in range(400000)]
    Path("words.txt").write_text("".join(lines))
    Path("few.txt").write_text("".join(lines[:30000]))
    subprocess.run(["gcc", "-E", ROOT / "bench/fixtures/touch_pages.c", "-o", "unit.i"], check=True)
    with open("unit.i", "a") as unit:
        for i in range(25):
            unit.write(f"long f{i}(long *a, int n) {{ long s = {i}; for (int i = 0; i < n; i++)"
                       f" s += a[i] > s ? a[i] * {i + 3} : a[n - i] / {i + 7}; return s; }}\n")
    cc1 = subprocess.check_output(["gcc", "-print-prog-name=cc1"], text=True).strip()
    return {
        "gzip": ["gzip", "-3", "-c", "words.txt"],
        "xz": ["xz", "-c", "few.txt"],
        "python3": ["/usr/bin/python3", "-c", PYTHON],
        "sqlite3": ["sqlite3", ":memory:", SQL],
        "cc1": [cc1, "-quiet", "-O2", "-fpreprocessed", "unit.i", "-o", "unit.s"],
        "sort": ["sort", "--parallel=1", "words.txt"],
    }


def trial(tool: str, command: list[str]) -> Callable[[], Usage]:
    return functools.partial(measure, ["valgrind", "-q", *TOOLS[tool], *command], ENVIRONMENT)


def speed(tools: list[str], rounds: int) -> None:
    programs = workloads()
    results = shuffled({(name, tool): trial(tool, command) for name, command in programs.items()
                        for tool in ["none", *tools]}, rounds)
    seconds = {key: median(usages).cpu_s for key, usages in results.items()}
    ratios = {name: [seconds[name, tool] / seconds[name, "none"] for tool in tools]
              for name in programs}
    means = [statistics.geometric_mean(column) for column in zip(*ratios.values())]
    print_table(["Program", "none, s", *tools],
                [[name, seconds[name, "none"], *ratios[name]] for name in programs]
                + [["geometric mean", "", *means]])


def start_up(rounds: int) -> None:
    results = shuffled({tool: trial(tool, ["/bin/true"]) for tool in ["none", "pagein"]},
                       rounds * 5)
    none, pagein = median(results["none"]), median(results["pagein"])
    print_table(["/bin/true", "none, ms", "pagein"],
                [["CPU", none.cpu_s * 1000, pagein.cpu_s / none.cpu_s],
                 ["wall", none.wall_s * 1000, pagein.wall_s / none.wall_s]])


def many_pages(rounds: int) -> None:
    """The fixture writes to one small file through many mappings, and prints its private memory."""
    subprocess.run(["gcc", "-O2", ROOT / "bench/fixtures/touch_pages.c", "-o", "touch_pages"],
                   check=True)

    def touch(tool: str, pages: int) -> tuple[float, int]:
        seconds = trial(tool, ["./touch_pages", str(pages), "memory.txt"])().cpu_s
        return seconds, int(Path("memory.txt").read_text())

    sizes = [400_000, 4_000_000]
    results = shuffled({(tool, pages): functools.partial(touch, tool, pages)
                        for tool in ["none", "pagein"] for pages in sizes}, rounds)
    rows = []
    for pages in sizes:
        (none_s, none_kib), (pagein_s, pagein_kib) = (min(results[tool, pages])
                                                      for tool in ["none", "pagein"])
        rows.append([f"{pages:,}", pagein_s / none_s, pagein_s / pages * 1e6,
                     (pagein_kib - none_kib) * 1024 / 1e6, pagein_kib * 1024 / 1e6])
    print_table(["Pages written", "pagein", "µs a page", "MB more than none", "MB in all"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--tools", default="pagein,intervals,dhat,memcheck")
    parser.add_argument("--parts", default="speed,start-up,pages")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        if "speed" in options.parts:
            speed(options.tools.split(","), options.rounds)
        if "start-up" in options.parts:
            start_up(options.rounds)
        if "pages" in options.parts:
            many_pages(options.rounds)


if __name__ == "__main__":
    main()
