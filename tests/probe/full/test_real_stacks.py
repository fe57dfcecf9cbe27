"""Every fault's stack in programs as Debian builds them, and a sample of them against perf's."""

import contextlib
import itertools
import os
import re
import signal
import tempfile
from pathlib import Path

import pytest

from support.abilities import needs_ebpf
from support.debian import unpacked
from support.probe import PROBE
from support.programs import ROOT, require, run, wait_for
from support.recorders import rows_by, start
from support.sample_runs import report
from support.servers import AS_NOBODY, make_postgresql, redis_server
from support.stacks import SCRIPT, check_script, faults, functions

WORKLOADS = ROOT / "tests/fixtures/workloads"
SQL = """create table t as
         with recursive n(i) as (select 1 union all select i + 1 from n limit 300000)
         select i, hex(randomblob(30)) as text from n; create index by_text on t(text);"""


def cc1():
    Path("all.c").write_text("#include <gio/gio.h>\nint f(int x) { return x; }\n")
    run("gcc", "-E", "all.c", "-o", "all.i",
        *run("pkg-config", "--cflags", "gio-2.0").stdout.split())
    return [run("gcc", "-print-prog-name=cc1").stdout.strip(), "-quiet", "-O2", "-g", "all.i"]


def rust():
    run(require("/usr/bin/rustc"), "-O", WORKLOADS / "items.rs", "-o", "items")
    return ["./items"]


def go():
    run(require("go"), "build", "-o", "items", WORKLOADS / "items.go", timeout=300)
    return ["./items"]


PROGRAMS = {
    "python3": lambda: ["/usr/bin/python3", WORKLOADS / "items.py"],
    "dlopen": lambda: ["/usr/bin/python3", "-c", "import ctypes, decimal, lzma, sqlite3, ssl"],
    "cc1": cc1,
    "sqlite3": lambda: [require("sqlite3"), ":memory:", SQL],
    "rust": rust,
    "go": go,
    "node": lambda: [require("node"), WORKLOADS / "items.js"],
}


def probe(*words):
    needs_ebpf()
    return [PROBE, "--stacks", 256, "-o", "run", *words]


def whole_share(*filters):
    """Of all faults, including those inside exec, which have no stack."""
    found = report("run", *filters)
    assert found["run"]["lost_events"] == 0 and found["totals"]["faults"] > 500
    return found["totals"]["whole_stacks"] / found["totals"]["faults"]


@pytest.mark.parametrize("name", PROGRAMS)
def test_nearly_every_stack_is_whole(name):
    """A sanitized probe that falls behind a program drops copies, and speed is for bench/ to judge.

    So the probe need not wait for the disk, and the longest runs must leave it most of one CPU.
    """
    command = PROGRAMS[name]()
    Path(command[0]).read_bytes()
    if name in ("python3", "node"):
        run("taskset", "-c", min(os.sched_getaffinity(0)), *probe("--", "nice", "-n", 5, *command))
    else:
        run(*probe("--", *command))
    assert whole_share() >= (0.95 if name == "node" else 0.99)


def perfs_stacks():
    """For each thread, address and instruction, the offsets in their pages of perf's frames."""
    text = run("perf", "script", "-i", "perf.data", "--no-inline", "-F", "tid,addr,ip,dso",
               timeout=600).stdout
    for sample in filter(str.strip, text.split("\n\n")):
        head, *frames = sample.strip().splitlines()
        tid, address = head.split()[:2]
        in_files = itertools.takewhile(re.compile(r"\(/(?!/|tmp/perf)").search, frames)
        yield (int(tid), int(address, 16)), [int(frame.split()[0], 16) % 4096 for frame in in_files]


@pytest.mark.parametrize("name", PROGRAMS)
def test_frames_agree_with_perfs(name):
    """Both record the same process. perf stops at generated code, and where its copy ends."""
    run(*probe("--", require("perf"), "record", "-o", "perf.data", "-d", "-e", "page-faults:u",
               "-c", 31, "-m", "32M", "--no-buildid-cache",
               "--call-graph", "fp" if name == "go" else "dwarf,32768", "--", *PROGRAMS[name]()))
    ours = {}
    for row in faults("run"):
        ips = [int(frame["ip"], 16) % 4096 for frame in row["stack"] or [] if "source" not in frame]
        if functions(row)[-1:] in (["runtime.morestack.abi0"], ["runtime.mcall"]):
            continue  # Go's tracebacks end there, and its frame pointers go on to a goroutine.
        ours.setdefault((row["tid"], int(row["address"], 16)), []).append(ips)

    def begins_with(mine, theirs):
        return len(mine) >= len(theirs) and all(abs(a - b) <= 1 for a, b in zip(mine, theirs))

    def agree(mine, theirs):
        """perf needs frame pointers for Go, and those pass over the caller of a small leaf."""
        return begins_with(mine, theirs) or (
            name == "go" and begins_with(mine[:1] + mine[2:], theirs))

    samples = [(ours[key], theirs) for key, theirs in perfs_stacks() if key in ours and theirs]
    assert len(samples) > 30 and sum(len(theirs) for _, theirs in samples) > 3 * len(samples)
    # In code without tables perf follows a frame pointer, and passes over a caller. Each program
    # has up to eight faults in such code, most of them in _fini, and one in 31 is sampled.
    differing = [(mine, theirs) for mine, theirs in samples
                 if not any(agree(each, theirs) for each in mine)]
    assert len(differing) <= 3, differing


def test_a_new_go_thread_has_none_of_its_parents_frames():
    run(require("go"), "build", ROOT / "tests/fixtures/threads.go", timeout=300)
    run(*probe("--", "./threads"))
    assert {(row["stack_end"], *functions(row)) for row in faults("run")
            if functions(row)[:1] == ["runtime.clone.abi0"]
            and "runtime.newosproc" not in functions(row)} == {("whole", "runtime.clone.abi0")}


def test_nodes_functions_have_names_from_its_perf_map():
    run(*probe("--", require("node"), "--perf-basic-prof", WORKLOADS / "items.js"))
    os.unlink(f"/tmp/perf-{rows_by('process')[0]['pid']}.map")
    assert any("build" in (frame["function"] or "") and "items.js" in frame["function"]
               for stack in rows_by("stack") for frame in stack["frames"])


def test_debian_13s_python():
    packages = ["libc6", "libexpat1", "libffi8", "zlib1g", "python3.13-minimal",
                "libpython3.13-minimal", "libpython3.13-stdlib"]
    root = unpacked("packages/python3.13", lambda _: packages, "trixie")
    libraries = root / "usr/lib/x86_64-linux-gnu"
    result = run(*probe("--", libraries / "ld-linux-x86-64.so.2", "--library-path", libraries,
                        root / "usr/bin/python3.13", SCRIPT))
    check_script("run", result.stdout)
    assert result.stderr == ""


@contextlib.contextmanager
def serving(*command, is_ready):
    """Records a server's tree from the moment that it is ready."""
    with start(*command) as server:
        try:
            wait_for(lambda: run(*is_ready, status=None).returncode == 0, "the server")
            with start(*probe("--pid", server.pid, "--tree")) as recorder:
                try:
                    assert "recording with" in recorder.stderr.readline()
                    yield
                finally:
                    recorder.send_signal(signal.SIGINT)
        finally:
            server.send_signal(signal.SIGINT)


def test_redis_copies_its_pages_during_a_snapshot():
    client = [require("redis-cli"), "-s", "socket"]
    fill = [require("redis-benchmark"), "-s", "socket", "-t", "set", "-r", 20000, "-d", 500, "-q"]
    with serving(*redis_server(), "--rdb-key-save-delay", 1000, is_ready=[*client, "ping"]):
        run(*fill, "-n", 30000)
        run(*client, "bgsave")
        run(*fill, "-n", 10000)
    assert whole_share() >= 0.99
    assert sum({"setCommand", "main"} <= set(functions(row))
               for row in faults("run", "--cause", "copy")) > 100
    assert any(row["title"].startswith("redis-rdb-bgsave") for row in rows_by("title"))


def test_postgresqls_processes_are_told_apart():
    with tempfile.TemporaryDirectory() as folder:
        tools = make_postgresql(folder)
        where = ["-h", folder, "-U", "test"]
        with serving(*AS_NOBODY, tools / "postgres", "-D", f"{folder}/data", "-k", folder, "-h", "",
                     "-F", is_ready=["psql", *where, "-c", "select", "postgres"]):
            run(tools / "pgbench", *where, "--initialize", "--scale", 3, "postgres")
            run(tools / "pgbench", *where, "--client", 3, "--transactions", 300, "postgres")
            run("psql", *where, "-c", "checkpoint", "postgres")
    assert whole_share() >= 0.99
    titles = [row["title"] for row in rows_by("title")]
    assert "postgres: checkpointer" in [title[:22] for title in titles]
    assert "postgres: test postgres [local] COPY" in titles
    (checkpointer,) = [row["pid"] for row in rows_by("process") if "checkpointer" in row["title"]]
    assert all("CheckpointerMain" in functions(row) for row in faults("run", "--pid", checkpointer))
