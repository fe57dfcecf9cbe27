"""Files of the real `perf record`, imported and as a SOURCE."""

import collections
import os
import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

from support.abilities import needs_perf_events, needs_root
from support.format import Run, pb
from support.probe import ARENA, check_known_faults, in_arena, needs_a_disk, pager
from support.programs import PAGE, PAGEIN, events, fixture, pagein, require, run
from support.sample_runs import report
from support.window import Window

RECORD = ["perf", "record", "-q", "--no-bpf-event", "-o", "perf.data"]
EXACT = ["-e", "minor-faults:u,major-faults:u", "-c", "1", "-d"]


@pytest.fixture(autouse=True)
def perf():
    require("perf")
    needs_perf_events()


def record(options, *command):
    return run(*RECORD, *options, "--", *command).stdout


def perf_script(*options):
    return run("perf", "script", "-i", "perf.data", "--ns", *options).stdout.splitlines()


@pytest.mark.parametrize("options", [
    EXACT, [*EXACT, "-g", "--buildid-mmap", "-k", "mono"], [*EXACT, "--call-graph", "dwarf,1024"],
    ["-e", "faults:u,major-faults:u,cpu-clock/period=100000/u", "-c", "1", "-d"],
    ["-e", "{faults/name=all/,minor-faults,major-faults}:u", "-c", "1", "-d", "-z"],
    [*EXACT, "--threads"], [*EXACT, "--per-thread", "-T"]],
    ids=["plain", "stacks", "dwarf", "page-faults", "all three", "a folder", "per thread"])
def test_known_faults(options):
    needs_a_disk()
    output = record(options, pager(), "faults")
    pagein("import", "perf.data", "-o", "run")
    rows = events("run")
    check_known_faults(rows, output, has_ebpf=False)
    if "-g" in options or "--call-graph" in options:
        assert {"main" in row["stack"].split(";") for row in in_arena(rows, "minor")} == {True}
    assert report("run")["run"]["lost_events"] == 0


def test_a_tree_of_processes_agrees_with_perf_script():
    shutil.copy(shutil.which("true"), "a b:1")
    record(EXACT, "sh", "-c", "'./a b:1'; (exec ls); :")
    theirs = [re.fullmatch(r" *(.*?) +(\d+)/(\d+) +(\d+)\.(\d+): +(\w+) +(\w+)", line).groups()
              for line in perf_script("-F", "comm,pid,tid,time,addr,ip")]
    rows = events("perf.data")
    assert [(row["pid"], row["tid"], int(row["time_ns"]), row["address"], row["ip"])
            for row in rows] == [(pid, tid, int(seconds + ns), "0x" + address, "0x" + ip)
                                 for _, pid, tid, seconds, ns, address, ip in theirs]
    summary = report("perf.data")
    counts = collections.Counter()
    for row in summary["processes"]:
        counts[row["name"]] += row["minor_faults"] + row["major_faults"]
    assert counts == collections.Counter(fields[0] for fields in theirs)
    assert [(row["name"], row["end"]) for row in summary["processes"]] == [
        ("sh", "ended"), ("sh", "replaced by exec"), ("a b:1", "ended"),
        ("sh", "replaced by exec"), ("ls", "ended")]
    assert {row["mapping"] for row in rows} > {"[heap]", "[stack]", str(Path("a b:1").resolve())}
    assert all(row["mapping"] for row in rows)
    assert (summary["run"]["host"], summary["run"]["kernel"]) == os.uname()[1:3]


def test_a_process_that_was_running_already():
    """The shell's variable needs new pages, so it faults whatever it had before."""
    with subprocess.Popen(["sh", "-c", "echo; read x; x=$(seq 20000); ls"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as shell:
        shell.stdout.readline()
        run(*RECORD, *EXACT, "-p", shell.pid, "--", "sh", "-c",
            f"echo >/proc/{os.getpid()}/fd/{shell.stdin.fileno()}; "
            f"while grep -q ') [RSD]' /proc/{shell.pid}/stat; do sleep 0.05; done", status=None)
    rows = [row for row in events("perf.data") if row["pid"] == str(shell.pid)]
    assert rows and all(row["mapping"] for row in rows)
    summary = report("perf.data")
    assert summary["processes"][0]["name"] == "sh"
    assert summary["run"]["duration_ns"] < 60 * 10**9


def test_a_file_that_was_written_to_a_pipe():
    piped = run(*RECORD[:-1], "-", "-e", "faults:u", "-c", "1", "-d", "true", text=False)
    Path("perf.data").write_bytes(piped.stdout)
    assert len(events("perf.data")) == len(perf_script("-F", "ip")) > 10
    assert report("perf.data")["run"]["host"] == os.uname().nodename
    Path("cut").write_bytes(piped.stdout[:-100])
    assert "cut is incomplete" in pagein("import", "cut", "-o", "run", status=1).stderr
    assert events("run", status=1)[:10] == events("perf.data")[:10]


def test_a_file_whose_end_is_cut_off():
    record(EXACT, "ls")
    whole = Path("perf.data").read_bytes()
    start, size = struct.unpack_from("QQ", whole, 40)
    Path("cut").write_bytes(whole[:start + size - 100])
    assert "it is cut short" in pagein("report", "cut", status=1).stderr
    Path("garbled").write_bytes(whole[:start] + bytes(size) + whole[start + size:])
    message = pagein("report", "garbled", status=1).stderr
    assert "perf failed" in message and "cut short" not in message


def test_a_run_without_a_host_names_none():
    text = pagein("report", Run(producer=pb.PRODUCER_PERF, host=b"").save("run")).stdout
    assert re.search(r"Recorded +[-\d]+ [:\d]+ \S+ with perf events\n", text)


def test_frames_are_perfs_physical_addresses():
    needs_root("see physical addresses")
    record([*EXACT, "--phys-data", "-g"], "true")
    assert [int(row["pfn"] or 0) for row in events("perf.data")] == [
        int(line.split()[-1], 16) // PAGE for line in perf_script("-G", "-F", "ip,phys_addr")]


def test_what_perf_did_not_take_is_said():
    record(["-e", "faults:u", "-c", "7", "-d"], "ls")
    messages = pagein("import", "perf.data", "-o", "run").stderr
    lost = 6 * len(perf_script("-F", "ip"))
    assert "does not say which faults were major" in messages and f"lacks {lost} events" in messages
    assert [(loss["events"], "-c 1" in loss["cause"]) for loss in report("run")["losses"]] == [
        (lost, True)]


def test_names_come_only_from_the_recorded_build(monkeypatch):
    def name(source, *options):
        return next(row["function"] for row in events(source, *options)
                    if row["page"] == hex(ARENA))

    needs_a_disk()
    shutil.copy(pager(), "app")
    record(EXACT, "./app", "faults")
    shutil.copy(fixture("named"), "new")
    os.rename("new", "app")
    assert name("perf.data") == "write_pages"  # from perf's own copy

    monkeypatch.setenv("HOME", "/nonexistent")
    assert "/app were not found" in pagein("import", "perf.data", "-o", "run").stderr
    assert name("run") == ""
    Path(f"root{Path.cwd()}").mkdir(parents=True)
    shutil.copy(pager(), f"root{Path.cwd()}/app")
    assert name("run", "--sysroot", "root") == "write_pages"
    pagein("import", "perf.data", "-o", "named", "--sysroot", "root")
    assert name("named") == "write_pages"


def test_the_viewer_shows_the_faults():
    record(EXACT, "true")
    count = len(perf_script("-F", "ip"))
    with Window("perf.data", "--view", "virtual") as window:
        window.wait_for_text("perf events")
        window.wait_for_text(f"{count} up to this moment")


@pytest.mark.parametrize("extra, status", [(0, 0), (1, 1)])
def test_a_file_from_a_newer_perf(extra, status):
    """No perf knows 1,024 bytes of attributes. They can be left out only if they are all 0."""
    record(EXACT, "true")
    whole = bytearray(Path("perf.data").read_bytes())
    each, start, size = struct.unpack_from("QQQ", whole, 16)
    entries = bytearray()
    for at in range(start, start + size, each):
        entries += (whole[at:at + 4] + struct.pack("I", 1024) +
                    whole[at + 8:at + each - 16].ljust(1015, b"\0") + bytes([extra]) +
                    whole[at + each - 16:at + each])
    struct.pack_into("QQQ", whole, 16, 1024 + 16, len(whole), len(entries))
    Path("new").write_bytes(whole + entries)
    said = pagein("import", "new", "-o", "run", status=status).stderr
    assert "from a newer perf" in said if status else events("run") == events("perf.data")


def test_refusals():
    def refusal(name="perf.data", **options):
        result = pagein("import", name, "-o", "run", status=1, **options)
        assert not Path("run").exists()
        return result.stderr

    record(["-e", "faults:u"], "true")
    assert "for want of -d" in refusal()
    record([*EXACT, "--per-thread"], "true")
    assert "add -T" in refusal()
    assert "Is a directory" in refusal(".")
    record(["-e", "cpu-clock:u", "-d"], "true")
    assert "no page faults, only cpu-clock:u; record with" in refusal()
    assert "install linux-perf" in refusal(env={**os.environ, "PATH": "/nonexistent"})
    piped = run("sh", "-c", 'cat perf.data | "$0" import - -o run', PAGEIN, status=1)
    assert "give its file's name" in piped.stderr
    Path("cut").write_bytes(Path("perf.data").read_bytes()[:60])
    assert "perf failed" in refusal("cut")
    assert "would overwrite" in pagein("import", "perf.data", "-o", "perf.data", status=2).stderr
