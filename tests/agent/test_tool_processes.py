"""Whatever a process does, all its touches are recorded, and it behaves as it does untraced."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from support import format as recording
from support.programs import PAGEIN, events, fixture, pagein, run, wait_for
from support.sample_runs import report
from support.tool import (TOOL, both_architectures, in_arena, needs_x86, record, sender_of,
                          start_paused, stories, story)

FORKED = ["write 1, write 2, write 3", "write 1, write 2"]


def endings():
    return [process["end"] for process in report("run.pagein")["processes"]]


def is_complete():
    result = pagein("dump", "run.pagein", status=None)
    return result.returncode == 0 and recording.read("run.pagein").end


@both_architectures
def test_threads_share_pages(bits):
    rows = in_arena(record(fixture("lives", bits), "threads"))
    assert story(rows) == "write 1, write 2, write 3, write 4"
    first, same, second, main = (row["tid"] for row in rows)
    assert first == same and len({first, second, main}) == 3 and main == rows[0]["pid"]


@pytest.mark.parametrize("flags", [["-m64"], ["-static"], ["-no-pie"],
                                   pytest.param(["-m32"], marks=needs_x86),
                                   pytest.param(["-m32", "-static"], marks=needs_x86)])
def test_a_child_starts_with_nothing_seen(flags):
    rows = record(fixture("lives", *flags), "forks")
    assert stories(rows) == FORKED
    in_child = [row for row in rows if row["space"] == "2"]
    assert in_child[0]["instructions"] == "0" and in_child[0]["tid"] == in_child[0]["pid"]
    assert {row["function"] for row in in_arena(in_child)} == {"work"}
    run_file = recording.read("run.pagein")
    work = next(note.address for note in run_file.notes("symbol") if note.name == b"work")
    assert {item.space for item in run_file.items if item.kind == recording.pb.KIND_BLOCK
            and item.address % 4096 == work % 4096} == {1, 2}


def test_many_children_are_one_run_in_time_order():
    rows = record(fixture("lives", "-m64"), "many_children")
    assert sorted(stories(rows)) == sorted(f"read {number}" for number in range(40))
    times = [int(row["time_ns"]) for row in rows]
    assert times == sorted(times)


@pytest.mark.parametrize("before, after", [("-m64", "-m64"),
                                           pytest.param("-m64", "-m32", marks=needs_x86),
                                           pytest.param("-m32", "-m64", marks=needs_x86)])
def test_traced_exec_with_an_empty_environment(before, after):
    rows = record("--trace-children=yes", fixture("lives", before), fixture("lives", after),
                  "replace")
    assert stories(rows) == ["write 1", "write 8" if after == "-m64" else "write 4"]
    assert len({row["pid"] for row in rows}) == 1
    assert endings() == ["replaced by exec", "exited with 0"]


def test_a_long_chain_of_execs():
    record("--trace-children=yes", *["env"] * 14, "true")
    assert sorted(endings()) == ["exited with 0"] + ["replaced by exec"] * 14


@both_architectures
def test_untraced_exec_completes_the_file_first(bits):
    program = fixture("lives", bits)
    assert stories(record(program, program, "replace")) == ["write 1"]
    assert endings() == ["replaced by exec"]


@pytest.mark.parametrize("mode", [0o4755, 0o2755])
def test_a_privileged_child_runs_and_is_a_stated_loss(mode):
    os.chmod(shutil.copy("/bin/echo", "privileged"), mode)
    result = pagein("record", "-o", "run.pagein", "sh", "-c", "./privileged ran && /bin/echo on")
    assert result.stdout == "ran\non\n"
    (message,) = result.stderr.splitlines()
    assert message.endswith("ran unrecorded: ./privileged")
    (loss,) = json.loads(pagein("report", "run.pagein", "--json").stdout)["losses"]
    assert loss["cause"] in message


@both_architectures
def test_vfork_and_posix_spawn(bits):
    rows = record("--trace-children=yes", fixture("lives", bits), "spawns")
    assert stories(rows) == ["write 8" if bits == "-m64" else "write 4"] * 2


@both_architectures
def test_a_daemon_is_recorded_after_its_parent_has_gone(bits):
    os.mkfifo("gate")
    run(*TOOL, "--log-file=log", "--pagein-out=run.pagein", fixture("lives", bits), "gate",
        "becomes_daemon")
    assert story(events("run.pagein")) == ""
    Path("gate").write_text("x")
    wait_for(is_complete, "the daemon's end")
    assert story(events("run.pagein")) == "write 1"


@both_architectures
def test_a_fatal_signal(bits):
    assert story(record(fixture("lives", bits), "crashes", status=-signal.SIGSEGV)) == "write 1"
    assert endings() == ["killed by SIGSEGV"]


@both_architectures
def test_kill_9_loses_nothing(bits):
    process, pid = start_paused(PAGEIN, "record", "-o", "run.pagein", fixture("lives", bits),
                                "pauses")
    os.kill(pid, signal.SIGKILL)
    assert process.communicate()[1] == "" and process.returncode == -signal.SIGKILL
    assert story(events("run.pagein")) == "write 1"
    assert endings() == ["killed by SIGKILL"]


def test_a_signal_to_the_whole_group_loses_nothing():
    process, pid = start_paused("setsid", PAGEIN, "record", "-o", "run.pagein",
                                fixture("lives", "-m64"), "pauses")
    os.killpg(os.getpgid(pid), signal.SIGTERM)
    process.communicate()
    assert process.returncode == -signal.SIGTERM
    assert story(events("run.pagein")) == "write 1"
    assert endings() == ["killed by SIGTERM"]


@both_architectures
def test_closing_every_descriptor_and_dropping_privileges(bits):
    assert stories(record(fixture("lives", bits), "closes_everything")) == FORKED


@both_architectures
@pytest.mark.parametrize("scene", ["sees_nothing_extra", "keeps_its_lock"])
def test_the_program_notices_nothing(bits, scene):
    assert run(*TOOL, fixture("lives", bits), scene).stderr == ""


def test_the_sender_holds_no_descriptor_of_the_programs():
    process, pid = start_paused("sh", "-c", 'exec "$@" 7>&1', "sh", *TOOL,
                                fixture("lives", "-m64"), "pauses")
    held = {os.readlink(path) for path in Path(f"/proc/{sender_of(pid)}/fd").iterdir()
            if int(path.name) in (0, 1, 7)}
    pipes = {os.readlink(f"/proc/{pid}/fd/{fd}") for fd in (0, 1)}
    process.communicate("x")
    assert held and not held & pipes


def test_closed_standard_descriptors():
    run("sh", "-c", '"$@" <&- >&-', "sh", *TOOL, "--pagein-out=run.pagein",
        fixture("lives", "-m64"), "forks")
    assert stories(events("run.pagein")) == FORKED


def test_a_small_file_size_limit_shrinks_the_ring():
    assert stories(record(fixture("lives", "-m64"), 9000, "limits_files")) == FORKED


def test_a_child_with_no_ring_is_a_stated_loss():
    result = run(*TOOL, "--pagein-out=run.pagein", fixture("lives", "-m64"), 0, "limits_files")
    assert "could not be traced" in result.stderr
    assert "could not be traced" in pagein("report", "run.pagein", status=None).stderr


@both_architectures
def test_a_full_ring_makes_the_program_wait(bits):
    process, pid = start_paused(*TOOL, "--pagein-out=run.pagein", fixture("lives", bits), "floods")
    sender = sender_of(pid)
    os.kill(sender, signal.SIGSTOP)
    try:
        process.stdin.write("x")
        process.stdin.flush()
        wait_for(lambda: "poll" in Path(f"/proc/{pid}/wchan").read_text(), "the program to wait")
    finally:
        os.kill(sender, signal.SIGCONT)
    assert process.communicate()[1] == "" and process.returncode == 7
    round_of_reads = ", ".join(f"read {number}" for number in range(64))
    assert stories(events("run.pagein"))[0] == ", ".join(
        ["write 1, write 2", *[round_of_reads] * 1000, "dirty 1, dirty 2, dirty 3"])


def test_the_program_outlives_its_sender_and_says_so_once():
    process, pid = start_paused(*TOOL, "--pagein-out=run.pagein", fixture("lives", "-m64"),
                                "floods")
    wait_for(lambda: story(events("run.pagein")) == "write 1", "the first touch to be stored")
    os.kill(sender_of(pid), signal.SIGKILL)
    messages = process.communicate("x")[1].splitlines()
    assert process.returncode == 7
    assert len(messages) == 1 and "pagein-sender has died" in messages[0]
    assert "cut short" in pagein("dump", "run.pagein", status=1).stderr
