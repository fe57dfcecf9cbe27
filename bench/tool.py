#!/usr/bin/python3
"""The Valgrind tool's speed and memory, beside --tool=none, dhat and memcheck.

Times are CPU times. pagein's include the sender, which the tool waits for.

There are two sets of programs. Profile and tune only on the tuning set, so that the held-out set
shows what a change does for programs that nobody has looked at.
"""

import argparse
import functools
import os
import random
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Callable, Optional

from common import (BUILD, ROOT, Usage, interleaved, measure, median, median_ratio, print_table,
                    shuffled)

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
PERL = """
while (<>) { $count{$_}++ for split; $bytes += length reverse $_; last if $. == 120000 }
print "$_ $count{$_}\\n" for sort { $count{$b} <=> $count{$a} or $a cmp $b } keys %count;
"""
LUA = """
local function tree(depth) return depth == 0 and {} or {tree(depth - 1), tree(depth - 1)} end
local sum = 0
for i = 1, 12 do sum = sum + #tree(14) end
for i = 1, 3000000 do sum = sum + math.sqrt(i) % 7 end
print(sum)
"""


def workloads() -> dict[str, list[str]]:
    """Writes the inputs, and returns the tuning set. Each takes about a second under `none`."""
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


def held_out_workloads() -> dict[str, list[str]]:
    """Returns the held-out set, which reads the inputs that workloads() has written."""
    lines = Path("words.txt").read_text().splitlines(keepends=True)
    Path("some.txt").write_text("".join(lines[:120000]))
    Path("edited.txt").write_text("".join(lines))
    subprocess.run(["git", "init", "-q"], check=True)
    subprocess.run(["git", "add", "edited.txt"], check=True)
    Path("edited.txt").write_text("".join(line.upper() if number % 50 == 0 else line
                                          for number, line in enumerate(lines)))
    libc = subprocess.check_output(["gcc", "-print-file-name=libc.so.6"], text=True).strip()
    return {
        "bzip2": ["bzip2", "-c", "some.txt"],
        "perl": ["perl", "-e", PERL, "words.txt"],
        "git": ["git", "diff", "--patience", "edited.txt"],
        "sed": ["sed", "-E", r"s/([a-f]+)p /\1-/g", "some.txt"],
        "lua": ["lua5.4", "-e", LUA],
        "objdump": ["objdump", "-d", libc],
    }


def trial(tool: str, command: list[str], build: Path = BUILD) -> Callable[[], Usage]:
    return functools.partial(measure, ["valgrind", "-q", *TOOLS[tool], *command],
                             {**ENVIRONMENT, "VALGRIND_LIB": str(build / "libexec/pagein")})


def speed(title: str, programs: dict[str, list[str]], tools: list[str], baseline: Optional[Path],
          rounds: int) -> None:
    columns = {tool: (tool, BUILD) for tool in ["none", *tools]}
    if baseline:
        columns["the baseline's pagein"] = ("pagein", baseline)
    rows = {}
    for name, command in programs.items():
        results = interleaved({column: trial(tool, command, build)
                               for column, (tool, build) in columns.items()}, rounds)
        none, *others = ([usage.cpu_s for usage in usages] for usages in results.values())
        rows[name] = [statistics.median(none), *(median_ratio(other, none) for other in others)]
    means = [statistics.geometric_mean(column) for column in zip(*rows.values())]
    print_table([title, "none, s", *list(columns)[1:]],
                [[name, *row] for name, row in rows.items()] + [["geometric mean", "", *means[1:]]])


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
    parser.add_argument("--parts", default="tuning,held-out,start-up,pages")
    parser.add_argument("--programs", help="of the two sets, time only these")
    parser.add_argument("--baseline", type=lambda text: Path(text).resolve(), metavar="BUILD",
                        help="also time the tool of this other build")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for title, programs in ("tuning", workloads()), ("held-out", held_out_workloads()):
            chosen = {name: command for name, command in programs.items()
                      if not options.programs or name in options.programs.split(",")}
            if title in options.parts and chosen:
                speed(title.capitalize(), chosen, options.tools.split(","), options.baseline,
                      options.rounds)
        if "start-up" in options.parts:
            start_up(options.rounds)
        if "pages" in options.parts:
            many_pages(options.rounds)


if __name__ == "__main__":
    main()
