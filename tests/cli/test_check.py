"""`pagein check`, on a real loop and on runs that cannot vouch for themselves."""

import json
import os
import signal
from pathlib import Path

import pytest

from support.abilities import needs_ebpf, needs_root
from support.format import PAGE, Run, pb
from support.probe import PROBE
from support.programs import ROOT, fixture, pagein, wait_for
from support.recorders import pause, record, rows_by, start
from support.sample_runs import HEAP, MAIN, load_program, report

SPAN = ["--from", "start", "--until", "end"]
CLEAN = [*SPAN, "--max-faults", 0]
SOURCE = ROOT / "tests/fixtures/loop.c"
modes = pytest.mark.parametrize("mode", ["tracepoints", "perf"])


def record_loop(mode, *steps):
    Path("run").unlink(missing_ok=True)  # The probe would take the step "run" for this file.
    record(mode, fixture("loop"), *steps, stacks=True)


def check(*words, status):
    """Checks that text and JSON agree, and returns the JSON."""
    text = pagein("check", "run", *words, status=status)
    found = json.loads(pagein("check", "run", *words, "--json", status=status).stdout)
    assert found["passed"] == (status == 0) == text.stdout.startswith("Passed")
    assert found["passed"] or found["failure"] in text.stderr
    return found


def line_of(comment):
    return next(number for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
                if comment in line)


@modes
def test_a_fault_fails_with_its_cause_stack_and_line(mode):
    record_loop(mode, "run")
    found = check(*CLEAN, status=1)
    (offender,) = found["offenders"]
    assert (found["faults"], offender["faults"], offender["thread"], offender["stack_end"]) == (
        8, 8, "audio", "whole")
    assert offender["cause"] == (None if mode == "perf" else "zero")
    wanted = [("put_sample", line_of("the faulting line")), ("mix", line_of("the inlining line")),
              ("run_loop", line_of("the calling line"))]
    assert [(frame["function"], frame["line"]) for frame in offender["frames"][:3]] == wanted
    text = pagein("check", "run", *CLEAN, status=1).stdout
    assert all(f"{SOURCE}:{line}" in text for _, line in wanted)
    assert ("cause not known" if mode == "perf" else "zero (fresh anonymous memory)") in text

    assert check(*SPAN, "--max-faults", 7, status=1)["offenders"]
    assert not check(*SPAN, "--max-faults", 8, "--max-major", 0, status=0)["offenders"]


@modes
@pytest.mark.parametrize("remedy", ["touch", "lock"])
def test_a_loop_that_was_prepared_passes(mode, remedy):
    if remedy == "lock":
        needs_root("lock all of a program's memory")
    record_loop(mode, remedy, "rounds")
    assert check(*CLEAN, status=0)["spans"] == 4
    assert ("cannot show faults inside system calls" in pagein("check", "run", *CLEAN).stderr) == (
        mode == "perf")


@modes
def test_the_last_round_counts_too(mode):
    record_loop(mode, "touch", "+storm", "rounds")
    assert check(*CLEAN, status=1)["faults"] >= 50000


@modes
def test_only_one_thread(mode):
    record_loop(mode, "touch", "noise", "run")
    offenders = check(*CLEAN, status=1)["offenders"]
    assert {offender["thread"] for offender in offenders} == {"noise"}
    check(*CLEAN, "--thread", "audio", status=0)
    check(*CLEAN, "--thread", "n*", status=1)
    assert check(*CLEAN, "--thread", offenders[0]["tid"], status=1)["faults"] > 0


@pytest.mark.parametrize("words", [["--thread", "video"], ["--thread", "1"], ["--process", "lop"],
                                   ["--thread", "audio", "--thread", "video"],
                                   ["--pid", "1"], ["--mapping", "libnone.so"]], ids=" ".join)
def test_a_filter_that_takes_nothing_does_not_pass(words):
    record_loop("perf", "touch", "run")
    failure = check(*CLEAN, *words, status=1)["failure"]
    assert words[0][2:].replace("pid", "process") in failure


def test_faults_of_system_calls_count():
    record_loop("tracepoints", "touch", "+read", "run")
    (offender,) = check(*CLEAN, "--cause", "zero", status=1)["offenders"]
    assert "read" in offender["frames"][0]["function"]
    record_loop("tracepoints", "touch", "+populate", "run")
    offender = check(*CLEAN, status=1)["offenders"][0]
    assert offender["faults"] >= 16
    assert "fresh" in [frame["function"] for frame in offender["frames"]]


def test_resident_memory():
    record_loop("tracepoints", "populate", "+storm", "run")
    peak = check(*SPAN, "--max-resident", "8M", status=0)["peak_resident_bytes"]
    assert 1000 * PAGE < peak
    check(*SPAN, "--max-resident", peak, status=0)
    check(*SPAN, "--max-resident", peak - 1, status=1)
    assert 31 << 20 < check("--max-resident", "8M", status=1)["peak_resident_bytes"] < 36 << 20

    record_loop("perf", "run")
    found = check("--max-resident", "1G", status=1)
    assert found["peak_resident_bytes"] is None and "holds no physical frames" in found["failure"]


@pytest.mark.parametrize("steps, message", [
    (["long"], "no mark 'start'"), (["start"], "no mark 'end'"),
    (["touch", "run", "start"], "no mark 'end' after the last 'start'")])
def test_a_mark_that_never_came(steps, message):
    record_loop("perf", *steps)
    assert message in check(*CLEAN, status=1)["failure"]


def test_first_touches_are_not_faults():
    record("valgrind", fixture("loop"), "touch", "run")
    assert "holds no page faults" in pagein("check", "run", *CLEAN, status=1).stderr


@pytest.mark.parametrize("steps, status", [(["run", "storm"], 0), (["+storm", "run"], 1)])
def test_a_real_loss_counts_only_within_the_span(steps, status):
    needs_ebpf()
    with start(PROBE, "--buffer", 1, "-o", "run", "--", fixture("loop"), "touch", "wait", *steps,
               "wait") as probe:
        assert probe.stdout.readline() == "ready\n"
        pause(probe)
        print(file=probe.stdin, flush=True)
        assert probe.stdout.readline() == "ready\n"
        os.kill(probe.pid, signal.SIGCONT)
        assert "events were lost" in probe.communicate("\n")[1]
    assert bool(check(*SPAN, "--max-faults", 10**6, status=status)["doubts"]) == bool(status)


def written_run(*parts):
    run = Run(producer=pb.PRODUCER_EBPF)
    space, _ = load_program(run)
    for part in parts:
        if part in ("minor", "major"):
            run.event(part, space, HEAP, "write", ip=MAIN, frame=100)
        elif isinstance(part, str):
            name, _, tid = part.partition(":")
            run.mark(space, name, tid=int(tid or 0))
        else:
            run.note(loss=pb.Loss(count=part, cause=b"a test"))
    run.save("run")


@pytest.mark.parametrize("parts, status", [
    ([5, "start", "end"], 0), (["start", 5, "end"], 1), (["start", "end", 5], 0),
    ([0, "start", "end"], 1), (["start", "end", "minor", 0], 0),
    (["start", "end", 5, "minor", "start", "end"], 0), (["start", "end", "start", 5, "end"], 1)])
def test_where_a_loss_fell(parts, status):
    written_run(*parts)
    check(*CLEAN, status=status)


@pytest.mark.parametrize("parts, fault_count, status", [
    ("start:1 start:2 end:2 minor end:1 minor", 1, 0), ("start start end minor end minor", 1, 0),
    ("start:1 start:2 minor end:3 minor", 1, 0), ("end start minor end", 1, 0),
    ("start:1 end:2 minor end:1", 0, 1), ("start start end minor", 1, 1)])
def test_spans_that_overlap_nest_or_do_not_pair_up(parts, fault_count, status):
    written_run(*parts.split())
    assert check(*SPAN, "--max-faults", 9, status=status)["faults"] == fault_count


def test_a_call_that_outlasts_the_span_counts():
    record_loop("tracepoints", "touch", "outlast")
    found = check(*CLEAN, "--max-resident", "8M", status=1)
    assert found["faults"] >= 16 and found["peak_resident_bytes"] > 64 << 20
    assert report("run")["totals"]["untrapped_faults"] >= 16
    assert check(*CLEAN, "--thread", "audio", status=0)["faults"] == 0


def test_a_child_inherits_memory_that_was_mapped_at_once():
    record_loop("tracepoints", "touch", "bequeath", "run")
    child = rows_by("process")[-1]["pid"]
    assert check("--pid", child, "--max-resident", "8M", status=1)["peak_resident_bytes"] > 32 << 20


def test_marks_that_began_late_do_not_pass():
    needs_ebpf()
    launcher = """import ctypes, os, sys
print(flush=True); os.read(0, 1)
ctypes.CDLL(None).prctl(33, *[ctypes.c_long(0)] * 4)  # This clears PR_MCE_KILL.
os.execv(sys.argv[1], sys.argv[1:])"""
    with start(PROBE, "-o", "run", "--", "/usr/bin/python3", "-c", launcher, fixture("loop"),
               "touch", "wait", "rounds") as probe:
        assert probe.stdout.readline() == "\n"
        pause(probe)
        print(file=probe.stdin, flush=True)
        assert probe.stdout.readline() == "ready\n"
        os.kill(probe.pid, signal.SIGCONT)
        wait_for(lambda: "PAGEIN_MARKS" in pagein("report", "run", status=None).stderr, "the loss")
        probe.communicate("\n")
    assert "start it with PAGEIN_MARKS=1" in check(*CLEAN, status=1)["failure"]


def test_only_major_faults_offend_a_limit_on_those():
    written_run("minor", "start", "minor", "major", "end", "major")
    found = check(*SPAN, "--max-major", 0, status=1)
    assert (found["faults"], found["major_faults"]) == (2, 1)
    check(*SPAN, "--max-major", 1, status=0)


def test_a_run_that_is_cut_or_too_short_does_not_pass():
    written_run("start", "end")
    assert "ends before" in check("--from", "1h", "--max-faults", 0, status=1)["failure"]
    assert "before the span" in check("--from", "start", "--until", "0s", "--max-faults", 0,
                                      status=1)["failure"]
    Path("run").write_bytes(Path("run").read_bytes()[:-3])
    check(*CLEAN, status=1)


@pytest.mark.parametrize("words", [[], ["--max-faults", "few"], ["--max-faults", "-1"],
                                   ["--max-resident", "lots"],
                                   ["--max-major", 0, "--kind", "minor"],
                                   ["--max-faults", 0, "--from", "start", "--until", "start"],
                                   ["--max-resident", "1M", "--mapping", "[heap]"]])
def test_a_request_that_makes_no_sense(words):
    pagein("check", "run", *words, status=2)
