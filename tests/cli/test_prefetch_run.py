"""`pagein prefetch run`. test_command.py has what it shares with all that run a command."""

import ctypes
import mmap
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from support.abilities import needs_namespaces, needs_root
from support.bundles import record
from support.plans import (KIB, MIB, cached_pages, cold_file, make, pages_of, planned_pages,
                           read_from_disk, write_plan)
from support.programs import BUILD, PAGE, PAGEIN, ROOT, fixture, pagein, require, run

RUN = [PAGEIN, "prefetch", "run"]
WAYS = {"alone": [*RUN, "plan"], "with a command": [*RUN, "plan", "--", "true"],
        "without dashes": [*RUN, "plan", "true"],
        "static": [BUILD / "libexec/pagein/pagein-prefetch", "plan", "--", "true"]}
every_way = pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)


def traced(calls, *command):
    # LeakSanitizer cannot work under a tracer.
    run(require("strace"), "-f", "-qq", "-y", "-o", "calls", "-e", calls, *command,
        env=os.environ | {"ASAN_OPTIONS": "detect_leaks=0"})
    return Path("calls").read_text()


@every_way
def test_the_ranges_are_read_and_nothing_else(way):
    """One range is far longer than a device reads ahead, and one has a whole stretch of 2 MiB."""
    cold_file("data", 32 * MIB)
    cold_file("whole", 300 * KIB + 1)
    ranges = [(30 * MIB, PAGE), (PAGE, 2 * MIB - 2 * PAGE), (7 * MIB, 6 * MIB), (20 * MIB + 5, 1)]
    write_plan("read ./data " + " ".join(f"{start}+{size}" for start, size in ranges),
               "read ./whole", "read ./whole 1G+1G")
    size, said = read_from_disk(*way)
    assert size >= (len(pages_of(ranges)) + 76) * PAGE and said == ""
    assert cached_pages("data") <= pages_of(ranges)


def test_a_recorded_start_is_read_ahead():
    cold_file("data", 32 * MIB)
    record("valgrind", fixture("needy"), "touch", "data", 9 * MIB, "read", "data", 20 * MIB, MIB)
    with open("data", "rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    pages = planned_pages(make("run.pagein"), "data")
    assert pages == pages_of([(9 * MIB, 1), (20 * MIB, MIB)])
    before = cached_pages("data")
    assert read_from_disk(*WAYS["with a command"])[0] >= len(pages - before) * PAGE > 0
    assert cached_pages("data") <= pages | before


def test_alone_it_waits_for_every_byte():
    cold_file("data", MIB)
    write_plan("read ./data 4K+100K")
    calls = traced("preadv2", *WAYS["alone"])
    assert sum(map(int, re.findall(r"/data>.* = (\d+)", calls))) == 100 * KIB


def test_paths_are_looked_up_and_folders_listed():
    os.mkdir("folder")
    write_plan("look ./absent", "list ./folder")
    calls = traced("%stat,%fstat,getdents64", *WAYS["with a command"])
    assert f'"{os.getcwd()}/absent"' in calls and re.search(r"getdents64\(\d+<.*/folder>", calls)


@every_way
def test_changed_files_are_skipped_and_one_line_says_so(way):
    for name in "longer", "touched", "same":
        cold_file(name, MIB)
        os.utime(name, ns=(0, 7_500_000_000))
    os.mkdir("folder")
    write_plan(f"read ./longer size={MIB - 1} time=7.5", f"read ./touched size={MIB} time=7.4",
               "read ./gone", "read ./folder", "read ./longer 0+4K", "look ./never",
               f"read ./same size={MIB} time=7.500")
    size, said = read_from_disk(*way)
    [line] = said.splitlines()
    assert f"the plan plan is stale: {os.getcwd()}/longer and 3 more have" in line
    assert size >= MIB and not cached_pages("longer") and not cached_pages("touched")


@pytest.fixture
def pinned():
    """A file of two pages, of which only the last is cached. The machine cannot reclaim that."""
    cold_file("warm", 2 * PAGE)
    with open("warm", "rb") as file, \
            mmap.mmap(file.fileno(), PAGE, prot=mmap.PROT_READ, offset=PAGE) as view:
        view.madvise(mmap.MADV_RANDOM)
        start = next(int(line.split("-")[0], 16)
                     for line in Path("/proc/self/maps").read_text().splitlines()
                     if line.endswith(os.path.abspath("warm")))
        assert ctypes.CDLL(None).mlock(ctypes.c_void_p(start), ctypes.c_size_t(PAGE)) == 0
        yield


@pytest.mark.parametrize("through_overlay", [False, True])
def test_a_plan_whose_samples_are_cached_is_only_checked(pinned, through_overlay):
    way, folder = WAYS["with a command"], "."
    if through_overlay:
        needs_namespaces()
        os.mkdir(other := f"{os.getcwd()}-other")
        os.mkdir(folder := f"{os.getcwd()}-merged")
        way = [require("unshare"), "--mount", "sh", "-c",
               f'mount -t overlay -o lowerdir=.:{other} none {folder} && exec "$@"', "sh", *way]
    write_plan(f"read {folder}/warm", "read ./gone\\x1b[2J")
    [line] = run(*way).stderr.splitlines()
    assert "/gone?[2J has changed or gone" in line and cached_pages("warm") == {1}
    cold_file("cold", MIB)
    write_plan(f"read {folder}/cold", f"read {folder}/warm")
    assert read_from_disk(*way)[0] >= MIB + PAGE


def test_a_few_large_reads_among_many_small_ones_are_sampled(pinned):
    cold_file("cold", 2 * MIB)
    small = ["read ./warm 4K+4K"] * 1000
    write_plan(*small, "read ./cold 0+2M", *small[:5])
    assert read_from_disk(*WAYS["with a command"])[0] >= 2 * MIB


def test_a_copy_that_keeps_only_whole_seconds_is_not_stale():
    Path("copy").write_text("text")
    os.utime("copy", (7, 7))
    for time, is_stale in ("7.9", False), ("7", False), ("8", True), ("6.9", True):
        write_plan(f"read ./copy time={time}")
        assert ("stale" in run(*WAYS["alone"]).stderr) == is_stale


@pytest.mark.parametrize("way", ["alone", "with a command"])
def test_nothing_but_regular_files_and_folders_is_opened(way):
    os.mkfifo("fifo")
    os.symlink("fifo", "link")
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("socket")
    paths = ["./fifo", "./link", "./socket", "/dev/null", "/proc/self/mem"]
    write_plan(*(f"{action} {path}" for action in ("read", "list", "look") for path in paths))
    calls = traced("open,openat,openat2", *WAYS[way])
    assert "/plan>" in calls
    assert not re.search(r"= \d+<(.*/fifo|.*/socket|/dev/null|/proc/\d+/mem)", calls)


BAD_PLANS = {
    "missing": (None, "No such file"),
    "empty": (b"", "not a plan"),
    "a recording": ((ROOT / "tests/samples/version-1.pagein").read_bytes(), "not a plan"),
    "UTF-16": ("pagein-plan 1\n".encode("utf-16"), "UTF-8"),
    "newer": (b"pagein-plan 2\n", "newer pagein"),
    "a conflict": (b"pagein-plan 1\r\n\r<<<<<<< HEAD\n", "line 3, '<<<<<<<' is not"),
    "relative": (b"pagein-plan 1\nread app\n", "begins with /"),
    "a space": (b"pagein-plan 1\nread /two words 0+4K\n", "\\x20"),
    "a backslash": (b"pagein-plan 1\nlook /a\\b\n", "\\x5c"),
    "a zero": (b"pagein-plan 1\nlook /a\n\0\0\0", "damaged"),
    "an overflow": (b"pagein-plan 1\nread /a 9999999999999G+4K\n", "line 2"),
    "two sizes": (b"pagein-plan 1\nread /a size=1\nread /a size=2\n", "line 3, size=2 contradicts"),
    "a FIFO": (os.mkfifo, "not a regular file"),
    "a folder": (os.mkdir, "not a regular file"),
    "too long": (lambda name: run("truncate", "-s", "65M", name), "64 MiB"),
}


@pytest.mark.parametrize("content, cause", BAD_PLANS.values(), ids=BAD_PLANS)
def test_a_bad_plan_never_keeps_the_command_from_starting(content, cause):
    if callable(content):
        content("plan")
    elif content is not None:
        Path("plan").write_bytes(content)
    result = run(*RUN, "plan", "--", "sh", "-c", "cat; exit 7", input="text", status=7)
    [line] = result.stderr.splitlines()
    assert result.stdout == "text" and "cannot use the plan plan" in line and cause in line
    assert run(*RUN, "plan", status=1).stderr == result.stderr


def test_a_plan_may_be_spelled_as_editors_and_people_spell_it():
    cold_file("data", 4 * MIB)
    Path("plan").write_bytes(f"\ufeff# mine\r\r\n pagein-plan\t1 \r\n\tREAD  {os.getcwd()}/data"
                             f"\t1m+64k  2097152+4096 # why\r\n#read /gone\r\nlook /".encode())
    size, said = read_from_disk(*WAYS["alone"])
    assert size >= 68 * KIB and said == ""
    assert cached_pages("data") <= pages_of([(MIB, 64 * KIB), (2 * MIB, PAGE)])


def test_the_first_version_of_the_format_is_read():
    said = run(*RUN, ROOT / "tests/samples/version-1.plan").stderr
    assert "stale: /srv/demo/app and 2 more have" in said


def test_the_command_keeps_the_process_and_has_no_child_or_signal_of_ours():
    script = ("import os, signal\n"
              "try: os.waitpid(-1, 0x40000000)\n"
              "except ChildProcessError: print(os.getpid(), len(signal.sigpending()))")
    write_plan("look /")
    with subprocess.Popen(
            [*RUN, "plan", "--", sys.executable, "-c", script], stdout=subprocess.PIPE, text=True,
            preexec_fn=lambda: signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])) as child:
        assert child.communicate(timeout=60)[0] == f"{child.pid} 0\n"


def full_pipe():
    said, full = os.pipe()
    os.set_blocking(full, False)
    os.write(full, bytes(MIB))
    os.set_blocking(full, True)
    return said, full


def test_the_reader_holds_no_stream_but_stderr():
    """A full pipe keeps the reader at its last line, while the command ends."""
    write_plan("read ./gone")
    (said, full), (extra, passed) = full_pipe(), os.pipe()
    with subprocess.Popen(WAYS["with a command"], stdout=subprocess.PIPE, stderr=full,
                          pass_fds=[passed]) as child:
        os.close(full)
        os.close(passed)
        with open(said, "rb") as messages, open(extra, "rb") as other:
            assert child.communicate(timeout=60)[0] == b"" and other.read() == b""
            assert b"stale" in messages.read()


def test_a_first_process_that_adopts_the_reader_sees_it_end_well():
    needs_namespaces()
    result = run("unshare", "--pid", "--fork", *RUN, "missing", "--", sys.executable, "-c",
                 "import os; print(os.getpid(), os.wait()[1])")
    assert result.stdout == "1 0\n" and "cannot use" in result.stderr


def test_a_signal_to_the_group_ends_the_reader_well():
    """A full pipe keeps the reader at its last line."""
    needs_namespaces()
    write_plan("read ./gone")
    script = ("import os, signal; signal.signal(signal.SIGHUP, signal.SIG_IGN)\n"
              "os.kill(0, signal.SIGHUP); print(os.wait()[1])")
    said, full = full_pipe()
    result = subprocess.run(["unshare", "--pid", "--fork", "setsid", *RUN, "plan", "--",
                             sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=full,
                            timeout=60)
    os.close(said)
    os.close(full)
    assert result.stdout == b"0\n"


@pytest.mark.parametrize("program", [RUN, WAYS["static"][:1]], ids=["pagein", "static"])
def test_the_whole_command_runs_if_the_plan_is_left_out(program):
    result = run(*program, "--", "env", "A=b", "printenv", "A")
    assert result.stdout == "b\n" and "none is given" in result.stderr


@pytest.mark.parametrize("name, status, said", [("no-such-command", 127, "command not found"),
                                                ("./plan", 126, "Permission denied")])
def test_a_command_that_cannot_run_gives_the_status_of_a_shell(name, status, said):
    write_plan()
    assert said in run(*RUN, "plan", "--", name, status=status).stderr


def test_the_options_of_the_command_are_its_own():
    write_plan()
    for dashes in ["--"], []:
        assert run(*RUN, "plan", *dashes, "printf", "%s,", "--help", "--").stdout == "--help,--,"
    assert "PLAN" in run(*RUN, status=2).stderr and "Examples" in run(*RUN, "--help").stdout


@pytest.mark.parametrize("kind", ["the machine", "version 1", "version 2"])
def test_half_of_the_room_is_read_at_most(kind):
    """These limits are only files. The guest's test has real ones."""
    needs_namespaces()
    cold_file("data", 32 * MIB)
    write_plan("read ./data")
    available_mib = 10 if kind == "the machine" else 999
    files = {"proc/meminfo": f"MemTotal: 9 kB\nMemAvailable: {available_mib << 10} kB\n",
             "proc/self/cgroup": f"4:memory:/a/{kind[-1]}\n0::/a/{kind[-1]}/b\n",
             "sys/fs/cgroup/a/2/b/memory.max": "max\n", "sys/fs/cgroup/a/2/memory.max": "max\n",
             "sys/fs/cgroup/a/2/memory.high": 100 * MIB,
             "sys/fs/cgroup/a/2/memory.current": 95 * MIB,
             "sys/fs/cgroup/a/2/memory.stat": f"active_file 1\ninactive_file {5 * MIB}\n",
             "sys/fs/cgroup/memory/a/1/memory.limit_in_bytes": 30 * MIB,
             "sys/fs/cgroup/memory/a/1/memory.usage_in_bytes": 20 * MIB}
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(str(text))
    limited = [require("unshare"), "--mount", "sh", "-ec",
               f"mount --bind sys /sys; mount --bind proc /proc; exec {WAYS['static'][0]} plan"]
    size, said = read_from_disk(*limited)
    assert "only the first 5 MiB" in said and size >= 5 * MIB
    assert cached_pages("data") <= pages_of([(0, 5 * MIB)])
    write_plan(*["look /"] * 100000)
    assert "only the first 0 MiB" in run(*limited).stderr


def test_it_needs_no_rights_and_no_other_part_of_pagein():
    needs_root("become another user")
    cold_file("data", MIB)
    cold_file("private", MIB)
    os.chmod("private", 0o600)
    os.chmod(".", 0o755)
    shutil.copy(PAGEIN, "pagein")
    write_plan("read /proc/self/cwd/private", "read /proc/self/cwd/data")
    nobody = [require("setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups"]
    size, said = read_from_disk(*nobody, "./pagein", "prefetch", "run", "plan", "--", "true")
    assert size >= MIB and said == "" and not cached_pages("private")
    assert "install pagein whole" in run("./pagein", "--version", status=1).stderr


def test_the_front_loads_none_of_the_libraries_and_works_through_a_link():
    assert not re.search("glib|crypto", run("readelf", "-d", PAGEIN).stdout)
    os.symlink(PAGEIN, "link")
    assert run("./link", "--version").stdout == pagein("--version").stdout != ""
