"""pagein-probe --light, against the kernel's own counts and against programs that know."""

import collections
import contextlib
import os
import re
import signal
import struct
import time
from pathlib import Path

import pytest

from support.abilities import needs_ebpf
from support.causes import ALWAYS, causes
from support.format import pb, read
from support.probe import PROBE, needs_a_disk
from support.programs import PAGE, events, fixture, pagein, require, run, wait_for
from support.recorders import UNUSUAL_PAGES, pause, rows_by, start, unusual
from support.sample_runs import report

COLD_FILE = """
import mmap, os, threading
fd = os.open("cold", os.O_RDWR | os.O_CREAT)
os.write(fd, b"x" * (1 << 20))
os.fsync(fd)
os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
pages = mmap.mmap(fd, 0)
pages.madvise(mmap.MADV_RANDOM)
"""


@pytest.fixture(autouse=True)
def ebpf():
    needs_ebpf()


def record(*command, options=()):
    return run(PROBE, "--light", *options, "-o", "run", "--", *command)


def test_each_process_has_the_faults_that_the_kernel_counted():
    truth = dict(map(int, line.split())
                 for line in record(fixture("churn"), "counted").stdout.splitlines())
    found = collections.Counter()
    for row in rows_by("process"):
        found[row["pid"]] += row["faults"]
    assert len(truth) == 5 and {pid: found[pid] for pid in truth} == truth
    whole = read("run")
    assert whole.header.required_facts == 1 << pb.FACT_COUNTED and not whole.notes("loss")


def test_major_faults_count_once_if_their_thread_then_calls_exec():
    needs_a_disk()
    pid, truth = map(int, record("/usr/bin/python3", "-c", COLD_FILE + """
def work():
    pages[::4096]
    os.execl("/bin/true", "true")
if pid := os.fork():
    print(pid, os.wait4(pid, 0)[2].ru_majflt)
else:
    threading.Thread(target=work).start()""").stdout.split())
    assert truth >= 256
    assert sum(row["major_faults"] for row in rows_by("process") if row["pid"] == pid) == truth


def test_major_faults_without_a_trap_are_said_to_have_no_time():
    needs_a_disk()
    record("/usr/bin/python3", "-c", COLD_FILE + "pages.madvise(22)  # MADV_POPULATE_READ")
    assert re.search(r"leave out 2\d\d major faults that had no trap",
                     " ".join(pagein("report", "run").stdout.split()))


def test_many_minor_faults_without_a_trap_are_said_to_have_no_time():
    record("/usr/bin/python3", "-c", """import ctypes, mmap
ctypes.CDLL(None).prctl(41, 1, 0, 0, 0)  # PR_SET_THP_DISABLE
mmap.mmap(-1, 5000 << 12, mmap.MAP_PRIVATE | mmap.MAP_POPULATE)""")
    assert re.search(r"leave out 5,0\d\d minor faults that had no trap",
                     " ".join(pagein("report", "run").stdout.split()))


def test_a_peak_between_two_counts_is_kept():
    record("/usr/bin/python3", "-c",
           "import mmap; mmap.mmap(-1, 64 << 20, mmap.MAP_PRIVATE | mmap.MAP_POPULATE).close()")
    assert 64 << 20 < report("run")["totals"]["peak_resident_bytes"] < 96 << 20


def test_a_peak_that_rises_by_small_steps_is_kept():
    """A new name makes the thread send its counts, so each record has a peak of one more step."""
    record("/usr/bin/python3", "-c", """import mmap
kept = bytes(1) * (100 << 20)
for step in range(1, 200):
    mmap.mmap(-1, step << 17, mmap.MAP_PRIVATE | mmap.MAP_POPULATE).close()
    mmap.mmap(-1, 4096)[0] = 1
    with open("/proc/self/comm", "w") as name:
        name.write(str(step))
open("status", "w").write(open("/proc/self/status").read())""")
    truth = int(re.search(r"VmHWM:\s*(\d+)", Path("status").read_text())[1]) << 10
    assert report("run")["totals"]["peak_resident_bytes"] == pytest.approx(truth, rel=0.015)


def test_minor_faults_have_a_time_beside_a_busy_bystander():
    """The faults of other processes end at the same hook, but must not use up the timing."""
    with start(fixture("churn"), "storm") as bystander, \
            start("sh", "-c", 'read _; exec "$0" touch', fixture("churn")) as target, \
            start(PROBE, "--light", "-o", "run", "--pid", target.pid) as probe:
        try:
            assert "recording with" in probe.stderr.readline()
            time.sleep(0.3)
        finally:
            target.communicate("\n")
            bystander.kill()
    fresh = events("run", "--cause", "zero")
    assert sum(int(row["count"]) for row in fresh) > 200
    assert all(int(row["latency_ns"] or 0) for row in fresh)


THREADS_AROUND_A_LOSS = """
import mmap, sys, threading
def work(page_count, barrier):
    pages = mmap.mmap(-1, page_count << 12, mmap.MAP_PRIVATE)
    pages.madvise(mmap.MADV_NOHUGEPAGE)
    pages[::4096] = bytes(page_count)
    barrier.wait()
def begin(thread_count, page_count):
    barrier = threading.Barrier(thread_count + 1)
    threads = [threading.Thread(target=work, args=(page_count, barrier))
               for _ in range(thread_count)]
    for thread in threads:
        thread.start()
    return barrier, threads
def end(barrier, threads):
    barrier.wait()
    return [thread.join() or thread.native_id for thread in threads]
def wait(*words):
    print(*words, flush=True)
    sys.stdin.readline()
early = begin(100, 600)
wait()
for number in range(20_000):
    # A new name after a fault takes a record, and these fill the ring.
    mmap.mmap(-1, 4096)[0] = 1
    with open("/proc/self/comm", "w") as name:
        name.write(f"{number % 2}")
end(*early)
wait()
wait(*end(*begin(100, 200)))
"""


def faults_by_thread():
    counts = collections.Counter()
    for row in events("run", "--kind", "minor"):
        counts[row["tid"]] += int(row["count"])
    return counts


def test_a_thread_is_not_taken_for_one_whose_last_record_was_lost():
    """The kernel gives the later threads the addresses of the earlier, which had more faults."""
    with start(PROBE, "--light", "--stacks", 0, "--buffer", 1, "-o", "run", "--",
               "/usr/bin/python3", "-S", "-c", THREADS_AROUND_A_LOSS) as probe:
        def go_on():
            print(file=probe.stdin, flush=True)
            return probe.stdout.readline()

        probe.stdout.readline()
        wait_for(lambda: faults_by_thread().total() > 100 * 600, "the early threads' counts")
        pause(probe)
        go_on()
        probe.send_signal(signal.SIGCONT)
        wait_for(lambda: read("run").notes("loss"), "the note of the loss")
        late = go_on().split()
        probe.stdin.close()
    counts = faults_by_thread()
    assert len(late) == 100 and all(200 <= counts[tid] < 300 for tid in late)


def test_the_causes_are_those_of_a_full_recording():
    needs_a_disk()
    found = []
    for options in ["--light"], []:
        run("setarch", "-R", PROBE, *options, "-o", "run", "--", causes())
        found.append({row["cause"]: row["faults"] for row in rows_by("cause")})
    light, full = found
    assert ALWAYS <= light.keys()
    # How many faults a program's files take depends on what the page cache holds at the time.
    for cause in full.keys() - {"file", "spurious"}:
        assert light.get(cause, 0) == pytest.approx(full[cause], abs=3), (cause, light, full)


def test_major_faults_and_evictions_stay_whole():
    needs_a_disk()
    with open("data", "wb") as data:
        data.write(os.urandom(UNUSUAL_PAGES * PAGE))
        os.fsync(data.fileno())
    record(unusual(), "refault", "data")
    majors = [row for row in events("run", "--kind", "major") if row["mapping"].endswith("/data")]
    assert len(majors) >= 2 * UNUSUAL_PAGES
    assert {int(row["offset"], 0) // PAGE for row in majors} == set(range(UNUSUAL_PAGES))
    assert all(int(row["latency_ns"]) and row["function"] and row["count"] == "1" for row in majors)
    [row] = [row for row in rows_by("file") if (row["file"] or "").endswith("/data")]
    assert row["cache_refaults"] == 2 * UNUSUAL_PAGES


def test_a_storm_is_counted_and_the_report_says_so():
    needs_a_disk()
    count = 140_000
    record(fixture("churn"), "scattered", count, options=["--buffer", 32])
    [row] = [row for row in rows_by("file") if (row["file"] or "").endswith("/scattered")]
    assert row["cache_evictions"] == count
    added = [int(row["count"]) * int(row["page_count"])
             for row in events("run", "--kind", "cache-add")
             if row["mapping"].endswith("/scattered")]
    assert sum(added) == count and count / 2 < len(added) < count
    assert "were only counted" in pagein("report", "run").stderr


def test_stacks_are_sampled_in_proportion_and_churn_is_found():
    script = ("import ctypes; ctypes.CDLL(None).prctl(41, 1, 0, 0, 0)  # PR_SET_THP_DISABLE\n"
              "def often(): b'x' * (8 << 20)\n"
              "def rarely(): b'x' * (8 << 20)\n"
              "for turn in range(200): rarely() if turn % 5 == 0 else often()")
    record("env", "MALLOC_MMAP_THRESHOLD_=65536", "/usr/bin/python3", "-S", "-c", script)
    whole = report("run")
    assert whole["totals"]["faults"] > 200 * (8 << 20) // PAGE
    faults = collections.Counter()
    for row in rows_by("stack"):
        faults.update({frame["function"]: row["faults"] for frame in row["frames"]})
    assert faults["often"] > faults["rarely"]
    assert faults["often"] + faults["rarely"] > 0.8 * whole["totals"]["faults"]
    [churn] = [finding for finding in whole["findings"] if finding["kind"] == "churn"]
    assert "by munmap()" in churn["text"]


def tracepoints_of(pid):
    """The tracepoints that a process has attached eBPF programs to, by the kernel's own account."""
    return {name for info in Path(f"/proc/{pid}/fdinfo").iterdir()
            for name in re.findall(r"^tp_name:\s+(\S+)", read_if_there(info), re.M)}


def read_if_there(path):
    try:
        return path.read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


@contextlib.contextmanager
def probe_on_sleepers(*options):
    with start("sleep", 60) as one, start("sleep", 60) as other, \
            start(PROBE, *options, "-o", "run", "--pid", f"{one.pid},{other.pid}") as probe:
        try:
            assert "recording with" in probe.stderr.readline()
            yield probe
        finally:
            probe.send_signal(signal.SIGINT)
            one.kill()
            other.kill()


@pytest.mark.parametrize("options", [["--light"], ["--stacks", 8]], ids=["light", "full"])
def test_no_hook_is_on_every_system_call(options):
    with probe_on_sleepers(*options) as probe:
        hooked = tracepoints_of(probe.pid)
    assert "sched_process_exit" in hooked and not hooked & {"sys_enter", "sys_exit"}


def test_a_run_without_a_command_replaces_an_earlier_recording():
    """Its header has the probe's own command line, which names the file but does not read it."""
    record("true")
    earlier = read("run").header.id
    with probe_on_sleepers("--light") as probe:
        pass
    assert probe.returncode == 0 and read("run").header.id != earlier


@pytest.mark.parametrize("counter", ["last_space", "files->last_id", "stacks->last_id"])
def test_a_run_ends_whole_before_its_ids_wrap_around(counter):
    with probe_on_sleepers("--light") as probe:
        run(require("gdb"), "-nx", "-batch", "-iex", "set debuginfod enabled off", "-p", probe.pid,
            "-ex", "tbreak probe_processes_tick", "-ex", "continue",
            "-ex", f"set var processes->{counter} = 4000000001")
        assert probe.wait(timeout=30) == 1 and "can hold no more" in probe.stderr.read()
    assert pagein("report", "run").stdout.count("sleep") >= 2


def test_a_released_reader_refuses_the_file_by_its_version():
    record("true")
    assert struct.unpack_from("<I", Path("run").read_bytes(), 8) == (2,)


@pytest.mark.parametrize("options, words", [
    (["--heap"], "keeps no single pages"), (["--interval", "1s"], "keeps no single pages"),
    (["--mode", "perf"], "needs eBPF"), (["--functions"], "needs eBPF")])
def test_options_that_cannot_go_with_it(options, words):
    assert words in run(PROBE, "--light", *options, "-o", "run", "--", "true", status=2).stderr
