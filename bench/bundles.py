#!/usr/bin/python3
"""Bundles beside an ldd closure, ReproZip and CDE, and images of servers.

Usage: bench/bundles.py [sizes|times|cost|scale|servers]...
"""

import functools
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Callable, Optional, Sequence

from common import BUILD, ROOT, measure, median, print_table, shuffled

PAGEIN = BUILD / "bin/pagein"
WORKLOADS = {
    "python3": ["python3", "-c", "import ssl, json, sqlite3; print(ssl.OPENSSL_VERSION, json.dumps("
                "sqlite3.connect(':memory:').execute('select 6 * 7').fetchall()))"],
    "gcc": ["sh", "-c", "gcc -O2 hello.c -o hello && ./hello"],
    "pipeline": ["sh", "-c", "find texts -type f | sort | xargs cat | tr ' ' '\\n' | sort | "
                 "uniq -c | awk '{ print $2, $1 }' | sed s/e/E/ | gzip -n | sha256sum"],
    "git": ["sh", "-c", "cd repo && git add . && git commit -qm second && git log --stat"],
    "perf": ["sh", "-c", "perf record -q -N -e cpu-clock:u -o perf.data ./spin && "
             "perf report -i perf.data -q --stdio --sort sym | awk 'NR == 1 { print $3 }'"],
}
RECORDERS = {"Valgrind": [], "eBPF": ["--native"], "ptrace": ["--files"]}
READ_TREE = ["grep", "-rc", "1", "tree"]
SPIN = "int main(void) { for (volatile long i = 0; i < 100000000; i++); }\n"


class Bench:
    """A working folder that is restored before each run, and a place for what the run leaves."""

    def __init__(self, top: Path) -> None:
        self.work, self.out, self.pristine = top / "work", top / "out", top / "pristine"
        self.environment = {
            "PATH": "/usr/bin:/bin", "HOME": str(self.work), "LANG": "C.UTF-8",
            "REPROZIP_USAGE_STATS": "off", "DEBUGINFOD_URLS": "",
            **{f"GIT_{who}_{what}": value for who in ("AUTHOR", "COMMITTER") for what, value in
               (("NAME", "bench"), ("EMAIL", "bench@example.org"), ("DATE", "1700000000 +0000"))}}
        self.pristine.mkdir()
        (self.pristine / "hello.c").write_text(
            '#include <stdio.h>\nint main(void) { puts("hello"); }\n')
        # CDE's own list would leave out /tmp and more, which an empty root does not have.
        (self.pristine / "cde.options").write_text("# cde.options v1\n" + "".join(
            f"ignore_prefix=/{name}/\nignore_exact=/{name}\n" for name in ("dev", "proc", "sys")))
        subprocess.run(["sh", "-ec", "gcc -x c - -o spin; mkdir -p texts/more; "
                        "echo one two three >texts/a; echo three two >texts/more/b; "
                        "git init -q repo; cd repo; echo 1 >a; git add a; git commit -qm first; "
                        "echo 2 >>a; echo 3 >b"],
                       input=SPIN.encode(), cwd=self.pristine, env=self.environment, check=True)

    def restore(self) -> None:
        os.chdir("/")
        shutil.rmtree(self.work, ignore_errors=True)
        shutil.copytree(self.pristine, self.work, symlinks=True)
        os.chdir(self.work)

    def clear(self) -> None:
        shutil.rmtree(self.out, ignore_errors=True)
        self.out.mkdir()
        self.restore()

    def run(self, *command: object) -> tuple[int, bytes]:
        result = subprocess.run([str(word) for word in command], env=self.environment,
                                stdin=subprocess.DEVNULL, capture_output=True, timeout=120)
        return result.returncode, result.stdout

    def recorders(self) -> dict[str, list[object]]:
        words: dict[str, list[object]] = {
            name: [PAGEIN, "record", *options, "-o", self.out / "run.pagein", "--"]
            for name, options in RECORDERS.items()}
        words["ReproZip"] = ["reprozip", "trace", "--dont-identify-packages", "-d",
                             self.out / "trace"]
        words["CDE"] = ["cde", "-o", self.out / "cde"]
        return words

    def pack_ldd(self, command: Sequence[str]) -> Path:
        """It is given the working folder, and every program that the command line names."""
        root = self.out / "root"
        shutil.copytree(self.work, f"{root}{self.work}")
        (root / "tmp").mkdir(exist_ok=True)
        words = [command[0]] + (re.findall(r"(?:^|[|&] |xargs )(\w+)", command[-1]))
        for program in filter(None, (shutil.which(word, path="/usr/bin") for word in words)):
            libraries = re.findall(r"(/\S+) \(0x", self.run("ldd", program)[1].decode())
            for path in [program, *libraries]:
                Path(f"{root}{path}").parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, f"{root}{path}")
        return root

    def pack(self, maker: str, command: Sequence[str]) -> Optional[Path]:
        self.clear()
        if maker == "ldd":
            return self.pack_ldd(command)
        if self.run(*self.recorders()[maker], *command)[0] != 0:
            return None
        self.restore()
        if maker == "CDE":
            return self.out / "cde/cde-root"
        if maker == "ReproZip":
            self.run("reprozip", "pack", "-d", self.out / "trace", self.out / "a.rpz")
            self.run("sh", "-c", 'cd "$0" && tar -xOf a.rpz DATA.tar.gz | tar -xz', self.out)
            return self.out / "DATA"
        self.run(PAGEIN, "footprint", self.out / "run.pagein", "--dir", self.out / "root")
        return self.out / "root"

    def try_bundle(self, maker: str, command: Sequence[str], expected: tuple[int, bytes]) -> str:
        root = self.pack(maker, command)
        if not root or not root.is_dir():
            return "cannot record"
        sizes = {path.stat().st_ino: path.stat().st_size for path in root.rglob("*")
                 if not path.is_symlink() and path.is_file()}
        result = self.run("bwrap", "--unshare-pid", "--bind", root, "/", "--proc", "/proc", "--dev",
                          "/dev", "--ro-bind", "/sys", "/sys", "--chdir", self.work, *command)
        return f"{sum(sizes.values()) / 2**20:.2f}" + ("" if result == expected else ", fails")


def compare_sizes(bench: Bench) -> None:
    makers = [*RECORDERS, "ldd", "ReproZip", "CDE"]
    rows = []
    for name, command in WORKLOADS.items():
        bench.clear()
        expected = bench.run(*command)
        assert expected[0] == 0 and expected[1], f"{name} does not work here"
        rows.append([name] + [bench.try_bundle(maker, command, expected) for maker in makers])
    print_table(["MiB of files", *makers], rows)


def compare_times(bench: Bench) -> None:
    def time_s(words: Sequence[object]) -> float:
        bench.clear()
        try:
            return measure(["sh", "-c", 'exec "$@" 2>/dev/null', "sh", *words],
                           bench.environment).wall_s
        except subprocess.CalledProcessError:
            return float("nan")

    prefixes = {"Native": [], **bench.recorders()}
    rows = []
    for name, command in WORKLOADS.items():
        trials = {key: functools.partial(time_s, [*words, *command])
                  for key, words in prefixes.items()}
        slowest = trials.pop("Valgrind")()
        times = {key: statistics.median(each) for key, each in shuffled(trials, 3).items()}
        rows.append([name] + [times.get(key, slowest) for key in prefixes])
    print_table(["Seconds to record", *prefixes], rows)


def make_tree(first: int, end: int) -> None:
    for number in range(first, end):
        path = Path(f"tree/{number // 1000}/{number}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"%d\n" % number * 20)


def compare_cost(bench: Bench) -> None:
    bench.clear()
    make_tree(0, 10_000)
    rows = []
    for name, command in ("python3", WORKLOADS["python3"]), ("grep, 10,000 files", READ_TREE):
        row: list[object] = [name]
        for recorder in "Valgrind", "eBPF":
            words = bench.recorders()[recorder][2:]
            usages = shuffled({option: functools.partial(
                measure, [PAGEIN, "record", *option, *words, *command], bench.environment)
                for option in ((), ("--no-files",))}, 3)
            on, off = (median(each).wall_s for each in usages.values())
            row.append(f"{on / off:.2f} ({on:.2f} s)")
        rows.append(row)
    print_table(["Time / with --no-files", "Valgrind", "eBPF"], rows)


def compare_scale(bench: Bench) -> None:
    rows = []
    bench.clear()
    made = 0
    for count in 10_000, 100_000:
        make_tree(made, count)
        made = count
        record = measure([*bench.recorders()["eBPF"], *READ_TREE])
        pack = [PAGEIN, "footprint", bench.out / "run.pagein", "--under", "tree"]
        commands: dict[str, list[object]] = {
            "pagein": [*pack, "--tar", bench.out / "a.tar"],
            "tar": ["tar", "--format=pax", "-cf", bench.out / "b.tar", "tree"]}
        usages = shuffled({key: functools.partial(measure, words)
                           for key, words in commands.items()}, 3)
        ours, tars = (median(each).wall_s for each in usages.values())
        assert len(bench.run("tar", "-tf", bench.out / "a.tar")[1].splitlines()) > count
        rows.append([f"{count:,}", record.wall_s, ours, 1e6 * ours / count, ours / tars,
                     usages["pagein"][0].peak_bytes >> 20])
    print_table(["Files", "Record, s", "Pack, s", "us a file", "Pack / GNU tar", "Peak MiB"], rows)


def compare_servers(bench: Bench) -> None:
    os.environ["PAGEIN_BUILD"] = str(BUILD)
    sys.path.insert(0, str(ROOT / "tests"))
    from support.bundles import image_parts
    from support.images import SERVERS, ask_image, installed_servers

    rows = []
    with installed_servers() as host:
        for name, server in SERVERS.items():
            bench.clear()
            host.record(server, "ptrace")
            host.footprint(*server.options, "--oci", "a.oci")
            assert server.answer in ask_image("a.oci", server.ready, server.question)
            members = image_parts("a.oci")[1].getmembers()
            data = sum(member.size for member in members
                       if server.options and f"/{member.name}".startswith(server.options[-1]))
            sizes = os.path.getsize("a.oci"), sum(member.size for member in members), data
            rows.append([name, *(f"{size / 2**20:.1f}" for size in sizes)])
    print_table(["MiB", "Image", "Unpacked", "Of that, data"], rows)


def main() -> None:
    parts: dict[str, Callable[[Bench], None]] = {
        "sizes": compare_sizes, "times": compare_times, "cost": compare_cost,
        "scale": compare_scale, "servers": compare_servers}
    with tempfile.TemporaryDirectory(prefix="pagein-bundles-") as top:
        bench = Bench(Path(top))
        for name in sys.argv[1:] or parts:
            parts[name](bench)
        os.chdir("/")


if __name__ == "__main__":
    main()
