"""Trees of running processes, their titles, and their threads' names."""

import pytest

from support.abilities import needs_ebpf
from support.probe import PROBE
from support.programs import events, fixture, pagein, run, wait_for
from support.recorders import record, recorder_words, rows_by, start
from support.sample_runs import report

SERVER = "retitles", "-" * 40


def attach(*options):
    """Returns what the probe said first, and the pages that were worked on under each title."""
    needs_ebpf()
    with start(fixture(SERVER[0]), SERVER[1]) as server:
        assert [server.stdout.readline() for _ in range(2)] == ["ready\n"] * 2
        with start(PROBE, "-o", "run", "--pid", server.pid, *options) as probe:
            said = [probe.stderr.readline()]
            while "recording with" not in said[-1] and said[-1]:
                said.append(probe.stderr.readline())
            server.communicate("\n")
        assert probe.returncode == 0
    return "".join(said[:-1]), {row["title"]: row["faults"]
                                for row in report("run", "--mapping", "[shared anon]")["titles"]}


def test_the_tree_has_every_process_under_its_title_of_the_moment():
    assert attach("--tree") == (
        "", {"server: helper": 10, "server: keeper busy": 20, "server: worker": 30})
    assert sorted((row["name"], row["title"]) for row in rows_by("process")) == [
        ("retitles", title)
        for title in ("retitles", "server: helper", "server: keeper busy", "server: worker")]
    assert "server: keeper busy" in pagein("report", "run").stdout


def test_without_the_tree_the_probe_says_how_many_it_left_out():
    said, pages = attach()
    assert "2 processes" in said and "--tree" in said
    assert pages == {"server: worker": 30}


def test_a_tree_needs_a_root():
    assert "--tree goes with --pid" in run(PROBE, "-o", "run", "--tree", "--all", status=2).stderr


def test_perf_events_find_titles_too():
    with start(*recorder_words("perf"), fixture(SERVER[0]), SERVER[1]) as probe:
        def has_title():
            print(file=probe.stdin, flush=True)
            return "server: worker" in pagein("report", "run", "--by", "title", status=None).stdout
        wait_for(has_title, "the worker's title")
        probe.communicate("")


@pytest.mark.parametrize("mode", ["tracepoints", "perf"])
def test_threads_by_name(mode):
    record(mode, fixture("loop"), "noise", "storm", "rounds")
    rows = events("run", "--kind", "fault")
    names = [row["thread"] for row in rows]
    assert {(row["thread"], row["process"], row["faults"]) for row in rows_by("thread")} == {
        (name, "loop", names.count(name)) for name in ("loop", "audio", "noise")}
    assert {row["thread"] for row in rows if row["function"] in ("storm", "mix")} == {"audio"}
    assert events("run", "--kind", "fault", "--thread", "noise") == [
        row for row in rows if row["thread"] == "noise"]


def test_a_run_without_names_of_threads_takes_only_ids():
    record("valgrind", fixture("loop"), "run")
    assert "only an id" in pagein("report", "run", "--thread", "audio", status=1).stderr
    rows = events("run")
    tid = next(row["tid"] for row in rows if row["function"] == "mix")
    assert events("run", "--thread", f"{tid},1") == [row for row in rows if row["tid"] == tid]
    assert "whole processes" in pagein("modules", "run", "--thread", tid, status=2).stderr
