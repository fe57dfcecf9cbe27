"""pagein-probe on this machine's kernel, on commands that the tests start.

full/test_probe_guest.py has all that needs swap or the whole machine.
"""

import collections
import ctypes
import mmap
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from support.abilities import lacks, needs_ebpf, needs_namespaces, needs_perf_events, needs_root
from support.collector import Collector
from support.crowd import check_crowd
from support.format import pb, read
from support.probe import (ARENA, FILE_ARENA, PROBE, check_known_faults, in_arena, moments,
                           needs_a_disk, page_of, pager)
from support.programs import PAGE, ROOT, events, fixture, pagein, require, run, wait_for
from support.recorders import pause, start
from support.sample_runs import report


def needs(mode):
    (needs_perf_events if mode == "perf" else needs_ebpf)()
    return mode


@pytest.fixture(params=["tracepoints", "perf"])
def mode(request):
    return needs(request.param)


def probe(mode, *command, options=(), prefix=(), **run_options):
    return run(*prefix, PROBE, "--mode", needs(mode), "-o", "run.pagein", *options, "--", *command,
               **run_options)


def test_faults_are_the_known_ones(mode):
    needs_a_disk()
    result = probe(mode, pager(), "faults")
    assert result.stderr == ""
    check_known_faults(events("run.pagein"), result.stdout, has_ebpf=mode != "perf")
    assert read("run.pagein").header.limitations


def test_pages_agree_with_pagemap_through_every_memory_call():
    output = probe("tracepoints", pager(), "calls").stdout
    moment = moments("run.pagein", output)["calls"]
    assert moment.differences() == {}
    assert moment.count("frame") == 256 - 3 * 16 + 18
    moved = in_arena(events("run.pagein"), "minor", start=ARENA + 1024 * PAGE)
    assert [row["mapping"] for row in moved] == ["[anon]"] * 32


@pytest.mark.parametrize("seed", range(3))
def test_pages_agree_with_pagemap_after_random_calls(seed):
    output = probe("tracepoints", pager(), "random", seed).stdout
    found = moments("run.pagein", output)
    assert len(found) == 8
    for moment in found.values():
        assert moment.differences() == {}
        assert moment.count("frame") > 0


def test_a_neighbour_in_a_large_folio_brings_all_of_it():
    moment = moments("run.pagein", probe("tracepoints", pager(), "straddle").stdout)["straddled"]
    assert moment.differences() == {}
    assert moment.count("frame", start=FILE_ARENA) >= 10 * 16


def test_a_forked_child_shares_frames_until_it_writes():
    found = moments("run.pagein", probe("tracepoints", pager(), "cow").stdout)
    assert {label: moment.differences() for label, moment in found.items()} == {
        "inherited": {}, "copied": {}, "parent": {}}
    assert found["inherited"].kernel[ARENA] == found["parent"].kernel[ARENA]
    assert found["copied"].kernel[ARENA] != found["parent"].kernel[ARENA]


def test_the_page_cache_has_file_and_offset():
    needs_a_disk()
    probe("tracepoints", pager(), "faults")
    rows = [row for row in events("run.pagein") if row["mapping"] == os.path.abspath("pager.data")]
    pages = collections.defaultdict(list)
    for row in rows:
        for n in range(int(row["page_count"])):
            pages[int(row["offset"]) // PAGE + n].append((row["event"], int(row["pfn"]) + n))
    assert sorted(pages) == list(range(64))
    for index, life in pages.items():
        again = ["cache-add", "major"] if index % 8 == 0 else []
        assert [event for event, _ in life] == ["cache-add", "cache-remove", *again]
        assert [frame for _, frame in life[::2]] == [frame for _, frame in life[1::2]]
    assert report("run.pagein")["totals"]["cache_refaults"] == 8


def test_a_mapped_data_file_is_not_read(mode):
    needs_a_disk()
    with open("data", "wb") as data:
        data.truncate(1 << 20)
    probe(mode, sys.executable, "-c", "import mmap, os; "
          "mmap.mmap(os.open('data', os.O_RDWR), 0, mmap.MAP_PRIVATE)")
    cached = ctypes.create_string_buffer(256)
    with open("data", "r+b") as data, mmap.mmap(data.fileno(), 0) as view:
        assert ctypes.CDLL(None).mincore(ctypes.byref(ctypes.c_char.from_buffer(view)),
                                         ctypes.c_size_t(1 << 20), cached) == 0
    assert not any(cached.raw)
    assert [file.size_bytes for file in read("run.pagein").notes("file")
            if file.path.endswith(b"/data")] == [1 << 20]


def test_threads_fault_once_for_each_page(mode):
    probe(mode, pager(), "threads")
    rows = in_arena(events("run.pagein"), "minor")
    assert sorted(map(page_of, rows)) == [ARENA + i * PAGE for i in range(4 * 2048)]
    assert len({(row["tid"], (page_of(row) - ARENA) // (2048 * PAGE)) for row in rows}) == 4
    assert len({row["tid"] for row in rows} - {rows[0]["pid"]}) == 4


@pytest.mark.parametrize("depth, stack", [(3, "descend;descend;descend"),
                                          (4, "descend;descend;descend;main")])
def test_stacks(mode, depth, stack):
    program = fixture("pager_small", "-O0")
    probe(mode, program, options=["--stacks", depth])
    assert [row["stack"] for row in in_arena(events("run.pagein"), "minor")] == [stack]


def test_a_32_bit_program():
    probe("tracepoints", fixture("pager_small", "-O0", "-m32"), options=["--stacks", 4])
    assert [row["stack"] for row in in_arena(events("run.pagein"), "minor", pages=1)] == [
        "descend;descend;descend;main"]
    recording = read("run.pagein")
    assert recording.notes("process_start")[-1].word_bits == 32
    assert (ARENA, PAGE) in [(note.start, note.size_bytes) for note in recording.notes("unmap")]


def test_short_lived_processes_have_their_arguments_and_mappings():
    rng = random.Random(5)
    words = ["".join(rng.choices("a é\n'\"$*", k=rng.randrange(6))) for _ in range(30)]
    probe("tracepoints", "sh", "-c", 'for word; do /bin/true "$word"; done; /bin/false; exit 0',
          "sh", *words)
    processes = [process for process in report("run.pagein", "--by", "process")
                 if process["name"] in ("true", "false")]
    processes.sort(key=lambda process: process["space"])
    assert [(process["command"], process["exit_status"]) for process in processes] == [
        *((["/bin/true", word], 0) for word in words), (["/bin/false"], 1)]
    assert all(row["mapping"] for row in events("run.pagein") if row["event"] == "minor")


@pytest.mark.parametrize("proc", [["--mount-proc"], []])
def test_pids_are_those_of_the_probes_namespace(mode, proc, monkeypatch):
    needs_namespaces()
    monkeypatch.setenv("ASAN_OPTIONS", "exitcode=86:detect_leaks=0")  # its search needs /proc
    result = probe(mode, "sh", "-c", f"echo $$; {fixture('pager_small', '-O0')}; exit",
                   prefix=["unshare", "--pid", "--fork", *proc])
    shell, child = result.stdout.split()
    rows = events("run.pagein")
    assert {row["pid"] for row in rows if row["event"] == "minor"} == {shell, child}
    assert [(row["pid"], row["tid"], row["function"]) for row in in_arena(rows, "minor")] == [
        (child, child, "descend")]


def test_paths_resolve_through_a_containers_mounts(mode):
    needs_namespaces()
    os.mkdir("inside")
    inside = os.path.abspath("inside")
    script = (f"mount -t tmpfs none {inside}; cp {fixture('pager_small', '-O0')} {inside}/small; "
              f"{inside}/small; read -r _")
    with subprocess.Popen([PROBE, "--mode", mode, "-o", "run.pagein", "--", "unshare", "--mount",
                           "sh", "-c", script], stdin=subprocess.PIPE) as process:
        wait_for(lambda: ",descend," in pagein("dump", "run.pagein", "--format", "csv",
                                               status=None).stdout, "the name of the function")
        process.communicate(b"\n")
    assert process.returncode == 0
    assert os.listdir(inside) == []
    assert f"{inside}/small" in {row["mapping"] for row in events("run.pagein")}


def test_a_full_ring_is_counted(mode):
    result = probe(mode, pager(), "flood", 200, options=["--buffer", 1])
    recording = read("run.pagein")
    lost = sum(loss.count for loss in recording.notes("loss"))
    kept = sum(ARENA <= event.address < ARENA + 256 * PAGE for event in recording.events)
    assert f"{lost} events were lost" in result.stderr and "--buffer" in result.stderr
    # Besides the faults, there are 200 calls to madvise, and the program's exit.
    assert 0 < kept < 200 * 256 <= kept + lost < 200 * 256 + 300


def test_the_probe_keeps_draining_however_it_is_preempted():
    options = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    library = fixture("jumpy_clock", "-shared", "-fPIC")
    probe("perf", "env", "-u", "LD_PRELOAD", "sleep", 1,
          prefix=["env", f"LD_PRELOAD={library}", f"ASAN_OPTIONS={options}"])
    assert read("run.pagein").end


def test_the_run_of_an_idle_process_lasts_until_it_is_stopped():
    command = [PROBE, "--mode", needs("tracepoints"), "-o", "run.pagein", "--pid"]
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as idle, \
            subprocess.Popen([*command, str(idle.pid)], stderr=subprocess.PIPE) as process:
        assert b"recording with" in process.stderr.readline()
        stopped_ns = time.monotonic_ns()
        process.send_signal(signal.SIGINT)
    assert process.returncode == 0
    facts = report("run.pagein")["run"]
    assert facts["start_time_ns"] + facts["duration_ns"] >= stopped_ns


def test_a_process_that_has_ended_costs_no_recording():
    Path("run.pagein").write_text("earlier")
    with subprocess.Popen(["true"]) as zombie:
        os.waitid(os.P_PID, zombie.pid, os.WEXITED | os.WNOWAIT)
        result = run(PROBE, "--mode", needs("tracepoints"), "-o", "run.pagein", "--pid", zombie.pid,
                     status=1)
    assert f"cannot follow process {zombie.pid}: it has ended" in result.stderr
    assert Path("run.pagein").read_text() == "earlier"


def test_a_set_user_id_program_is_a_counted_loss():
    needs_root("make a set-user-id program")
    shutil.copy("/usr/bin/id", "id")
    os.chown("id", 65534, 0)
    os.chmod("id", 0o4755)
    if run("./id", "-u").stdout != "65534\n":
        lacks("a temporary folder in which set-user-id programs work")
    assert probe("tracepoints", "./id", "-u").stdout == "65534\n"
    recording = read("run.pagein")
    assert {b"set-user-id" in loss.cause for loss in recording.notes("loss")} == {True}
    assert 40 < sum(loss.count for loss in recording.notes("loss")) < 400
    assert recording.notes("process_start")[-1].command == [b"./id", b"-u"]


@pytest.mark.parametrize("mode", ["tracepoints", "perf"])
def test_a_full_perf_ring_is_not_taken_for_a_set_user_id_program(mode):
    script = "echo ready; read _; for i in $(seq 400); do /bin/true; done; echo done"
    with start(PROBE, "--mode", needs(mode), "--buffer", 1, "-o", "run.pagein", "--",
               "sh", "-c", script) as held:
        assert held.stdout.readline() == "ready\n"
        pause(held)
        print(file=held.stdin, flush=True)
        assert held.stdout.readline() == "done\n"
        held.send_signal(signal.SIGCONT)
        held.communicate()
    causes = {loss.cause.decode() for loss in read("run.pagein").notes("loss")}
    assert any("a perf ring was full" in cause for cause in causes)
    assert [cause for cause in causes if "set-user-id" in cause] == []


def test_a_loss_is_noted_no_earlier_than_it_came():
    """strace holds the probe up as it polls /proc/swaps, between its clock and its ring."""
    run(require("strace"), "-o", "calls", "-P", "/proc/swaps", "-e", "inject=poll:delay_exit=500ms",
        "-E", "ASAN_OPTIONS=detect_leaks=0", PROBE, "--mode", needs("tracepoints"), "--buffer", 1,
        "-o", "run.pagein", "--", fixture("loop"), *["storm"] * 10)
    assert "DELAYED" in Path("calls").read_text()
    spans_ns = [(item.note.loss.from_ns, item.time_ns) for item in read("run.pagein").items
                if item.note and item.note.HasField("loss")]
    assert spans_ns and [span for span in spans_ns if span[0] > span[1]] == []


def probe_as_nobody(folder, *words, **options):
    needs_root("become another user")
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        lacks("perf events for users without root (kernel.perf_event_paranoid)")
    needs("perf")
    os.chmod(folder, 0o777)
    return run(shutil.copy(PROBE, folder), "-o", "run.pagein", *words, cwd=folder, user=65534,
               **options)


@pytest.mark.parametrize("grant", ["chmod 4755", "chmod 711", "setcap cap_net_raw=ep"])
@pytest.mark.parametrize("launcher", [[], ["sh", "-c", '"$0"; true']], ids=["command", "child"])
def test_a_program_that_perf_events_cannot_follow_is_a_loss(grant, launcher):
    with tempfile.TemporaryDirectory() as folder:
        needs_root("give a program rights")
        if os.statvfs(folder).f_flag & os.ST_NOSUID:
            lacks("a temporary folder in which set-user-id programs work")
        run(*grant.split(), shutil.copy("/bin/true", folder))
        said = probe_as_nobody(folder, "--mode", "perf", "--", *launcher, "./true").stderr
        losses = read(f"{folder}/run.pagein").notes("loss")
    assert [b"(true)" in loss.cause for loss in losses] == [True] and "capabilities" in said


def test_rings_that_are_smaller_than_was_asked_for_are_said():
    def limit():
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (1 << 20, 1 << 20))

    with tempfile.TemporaryDirectory() as folder:
        said = probe_as_nobody(folder, "--mode", "perf", "--buffer", 1024, "--",
                               shutil.copy(pager(), folder), "flood", 2000, preexec_fn=limit).stderr
    assert "and not the 1024 MiB of --buffer" in said
    assert "as large as this user may have; raise ulimit -l" in said


def test_a_child_lacks_the_pages_that_fork_leaves_out():
    found = moments("run.pagein", probe("tracepoints", pager(), "unforked").stdout)
    assert {label: (moment.differences(), moment.count("frame"))
            for label, moment in found.items()} == {"child": ({}, 48), "grandchild": ({}, 48)}


@pytest.mark.parametrize("options", [[], ["--stacks", 8]], ids=str)
def test_busy_processes_agree_with_getrusage(mode, options):
    output = probe(mode, pager(), "crowd", 100, options=options).stdout
    check_crowd("run.pagein", output, 100, access="" if mode == "perf" else "write")


def test_no_symbols_reads_no_binaries(mode):
    probe(mode, fixture("pager_small", "-O0"), options=["--no-symbols"])
    recording = read("run.pagein")
    assert recording.header.names_omitted and not recording.notes("symbol")
    assert {(file.build_id, len(file.segments)) for file in recording.notes("file")} == {(b"", 0)}


def test_binaries_are_closed_once_out_of_use_and_opened_again():
    for name in "first", *range(300):
        shutil.copy(pager() if name == "first" else "/bin/true", f"copy-{name}")
    # The probe copies a binary that has only just been written, and maps any other.
    wait_for(lambda: os.stat("copy-299").st_ctime + 2 < time.time(), "the files to age")
    script = ("./copy-first populate >/dev/null; for each in copy-[0-9]*; do ./$each; done; "
              "./copy-first cow >/dev/null; read -r _")
    with subprocess.Popen([PROBE, "--mode", needs("perf"), "-o", "run.pagein", "--", "sh", "-c",
                           script], stdin=subprocess.PIPE) as process:
        wait_for(lambda: b"write_pages" in pagein("dump", "run.pagein", "--format", "csv",
                                                  status=None, text=False).stdout, "a new name")
        maps = Path(f"/proc/{process.pid}/maps").read_text()
        process.communicate(b"\n")
    assert process.returncode == 0
    assert 0 < maps.count("/copy-") < 150
    recording = read("run.pagein")
    assert b"write_pages" in [symbol.name for symbol in recording.notes("symbol")]
    assert len({file.id for file in recording.notes("file") if file.path.endswith(b"-first")}) == 1


def test_streams_to_a_collector(mode):
    with Collector() as collector:
        probe(mode, pager(), "threads", options=["--host", collector.host, "--label", "é, live"])
        assert events(collector.url()) == events("run.pagein")
        assert report(collector.url())["run"]["label"] == "é, live"


def test_without_root_faults_come_through_perf_events():
    with tempfile.TemporaryDirectory() as folder:
        result = probe_as_nobody(folder, "--", shutil.copy(fixture("pager_small", "-O0"), folder))
        assert result.stderr.startswith(
            "pagein-probe: recording faults only, through perf events: the kernel refuses eBPF")
        assert read(f"{folder}/run.pagein").header.producer == pb.PRODUCER_PERF
        assert [row["function"] for row in in_arena(events(f"{folder}/run.pagein"), "minor")] == [
            "descend"]


def test_pagein_record_native():
    needs("perf")
    pagein("record", "--native", "-o", "run.pagein", "--", pager(), "calls")
    assert in_arena(events("run.pagein"), "minor", "major", start=FILE_ARENA, pages=256)


# ---- The command runs as it would alone ----

def test_the_command_inherits_nothing_of_the_probe(mode):
    script = ("cat; echo error >&2; ls /proc/self/fd; grep -E '^(Sig[BI]|Umask|VmLck)' "
              "/proc/self/status; nice; cat /proc/self/oom_score_adj; env; "
              "cat /proc/self/limits; exit 7")

    def ignore_some():
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)

    options = {"input": "input\n", "status": 7, "preexec_fn": ignore_some}
    alone, traced = run("sh", "-c", script, **options), probe(mode, "sh", "-c", script, **options)
    assert (traced.stdout, traced.stderr) == (alone.stdout, alone.stderr)
    assert read("run.pagein").notes("process_end")[-1].status == 7


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1])
def test_a_signal_reaches_the_command(mode, number):
    with subprocess.Popen([PROBE, "--mode", mode, "-o", "run.pagein", "--", "sh", "-c",
                           "echo; exec sleep 100"], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(number)
    assert process.returncode == -number
    recording = read("run.pagein")
    last = recording.notes("process_end")[-1]
    assert recording.end and (last.ending, last.status) == (pb.ENDING_SIGNAL, number)


@pytest.mark.parametrize("command, status, cause", [
    ("no-such-command", 127, "command not found"), ("./absent", 127, "No such file"),
    ("./run.pagein", 126, "Permission denied"), ("/", 126, "Is a directory")])
def test_a_command_that_cannot_run_costs_no_recording(command, status, cause):
    Path("run.pagein").write_text("earlier")
    result = run(PROBE, "-o", "run.pagein", "--", command, status=status)
    assert result.stderr.startswith(f"pagein-probe: cannot run {command}: {cause}")
    assert Path("run.pagein").read_text() == "earlier"


def test_a_missing_interpreter():
    Path("script").write_text("#!/absent\n")
    os.chmod("script", 0o700)
    assert "cannot run ./script" in probe("perf", "./script", status=127).stderr


def test_the_command_does_not_run_if_it_cannot_be_recorded():
    result = run(PROBE, "--mode", needs("perf"), "-o", "absent/run.pagein", "touch", "ran",
                 status=1)
    assert "cannot write absent/run.pagein" in result.stderr
    assert not Path("ran").exists()


@pytest.mark.parametrize("arguments, message", [
    ("-o x", "give one thing to record"),
    ("-o x --pid 1 -- true", "give one thing to record"),
    ("-- true", "-o FILE or --host HOST"),
    ("-o x --pid one", "--pid takes a number"),
    ("-o x --stacks 257 -- true", "--stacks takes a number from 0 to 256"),
    ("-o x --buffer 0 -- true", "--buffer takes a number"),
    ("-o x --mode fast -- true", "--mode takes auto, fentry, tracepoints or perf"),
    ("-o x --fast -- true", "--fast")])
def test_wrong_usage(arguments, message):
    assert message in run(PROBE, *arguments.split(), status=2).stderr
    assert not Path("x").exists()


def test_a_build_without_clang_says_what_to_do():
    result = run("cmake", "-S", ROOT, "-B", "build", "-DPAGEIN_CLANG=OFF", "-DPAGEIN_AGENT=OFF",
                 status=1)
    assert "package clang" in result.stderr and "-DPAGEIN_PROBE=OFF" in result.stderr
