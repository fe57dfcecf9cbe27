"""Running processes as servers really are: several, retitled, headless, or in a container."""

import os
import signal
import time
from pathlib import Path

import pytest

from support.abilities import lacks, needs_ebpf, needs_perf_events
from support.probe import PROBE, in_arena
from support.programs import events, pagein, require, run, wait_for
from support.recorders import (OF_PAGES, UNUSUAL_PAGES, record, recorder_words, rows_by, start,
                               unusual)
from support.sample_runs import report


def attach_and_serve(*servers, spelling=lambda pids: [f"--pid={pid}" for pid in pids]):
    """Returns the pid and the function of each fault of the servers' work."""
    needs_ebpf()
    for server in servers:
        assert server.stdout.readline() == "ready\n"
    with start(PROBE, "-o", "run", *spelling([server.pid for server in servers])) as probe:
        assert "recording with" in probe.stderr.readline()
        for server in servers:
            server.communicate("\n")
        assert probe.wait() == 0
    return sorted((int(row["pid"]), row["function"])
                  for row in in_arena(events("run"), "minor", pages=UNUSUAL_PAGES))


@pytest.mark.parametrize("spelling", [
    lambda pids: [f"--pid={pid}" for pid in pids],
    lambda pids: ["--pid", ",".join(map(str, pids))]], ids=["repeated", "list"])
def test_every_pid_is_recorded_to_its_end(spelling):
    with start(unusual(), "server") as first, start(unusual(), "server") as second:
        assert attach_and_serve(first, second, spelling=spelling) == sorted(
            [(first.pid, "filler"), (second.pid, "filler")] * UNUSUAL_PAGES)


def test_a_process_whose_main_thread_has_ended():
    with start(unusual(), "headless") as server:
        wait_for(lambda: "zombie" in Path(f"/proc/{server.pid}/status").read_text(), "its end")
        assert "Code:" in pagein("huge", "show", server.pid).stdout
        assert attach_and_serve(server) == [(server.pid, "filler")] * UNUSUAL_PAGES
    assert [row["name"] for row in rows_by("process")] == ["unusual"]


def test_a_server_that_has_written_a_title_keeps_its_name():
    with start(unusual(), "retitled", " " * 200) as server:
        attach_and_serve(server)
    process, = rows_by("process")
    assert (process["name"], process["command"]) == ("unusual", ["unusual: listens on /run/a.sock"])
    assert events("run", "--process", "unusu*")


@pytest.mark.parametrize("recorder", ["valgrind", "tracepoints", "perf"])
@pytest.mark.parametrize("offset_s", [-5, 100000])
def test_a_recorder_in_a_time_namespace(recorder, offset_s):
    shift = [require("unshare"), "--time", "--monotonic", offset_s, "--fork"]
    if run(*shift, "true", status=None).returncode:
        lacks("the right to make time namespaces")
    before_ns = time.monotonic_ns() + offset_s * 10**9
    run(*shift, *recorder_words(recorder), unusual(), "plain")
    after_ns = time.monotonic_ns() + offset_s * 10**9
    times_ns = [int(row["time_ns"]) for row in in_arena(events("run"), "touch", "minor")]
    assert len(times_ns) == UNUSUAL_PAGES and before_ns < min(times_ns) < max(times_ns) < after_ns
    assert report("run")["run"]["duration_ns"] < after_ns - before_ns


# The child waits until its parent, the command, has been reaped.
LATE_CHILD = "(while kill -0 $$ 2>/dev/null; do sleep 0.05; done; {}) & exit 3"


@pytest.mark.parametrize("options", [[], ["--native"], ["--files"]], ids=str)
def test_a_child_that_outlives_the_command_is_recorded(options):
    if options == ["--native"]:
        needs_ebpf()
    Path("late.txt").write_text("data")
    pagein("record", *options, "-o", "run", "sh", "-c", LATE_CHILD.format("cat late.txt"), status=3)
    assert "late.txt" in pagein("footprint", "run").stdout


def test_a_child_that_is_left_running_is_a_loss():
    needs_perf_events()
    os.mkfifo("gate")
    with start(PROBE, "--mode", "perf", "-o", "run", "sh", "-c",
               LATE_CHILD.format("echo; read -r _ <gate")) as probe:
        probe.stdout.readline()
        probe.send_signal(signal.SIGINT)
        assert probe.wait() == 3
        Path("gate").write_text("\n")
    assert ["still ran" in loss["cause"] for loss in report("run")["losses"]] == [True]


@pytest.mark.parametrize("recorder", OF_PAGES)
def test_shared_anonymous_memory_is_no_file(recorder):
    record(recorder, unusual(), "shared")
    assert {row["mapping"] for row in in_arena(events("run"), "touch", "minor")} == {
        "[shared anon]"}
    assert not any("/dev/zero" in (row["file"] or "") for row in rows_by("file"))
