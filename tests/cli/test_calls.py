"""The call profile of programs whose calls are known: see fixtures/callers.c."""

import os
import re
import signal
from pathlib import Path

import pytest

from support.calls import Profile, record
from support.programs import PAGEIN, events, fixture, pagein, run, wait_for
from support.tool import TOOL, needs_x86, start_paused

SCENES = ["tails", "recursion", "pages", "stubs", "long_jumps", "signals", "threads"]
LEAF = 3  # instructions
TWICE = 3 + 2 * LEAF


@pytest.fixture(scope="module", params=["-m64", pytest.param("-m32", marks=needs_x86)])
def source(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("calls") / "run.pagein"
    pagein("record", "--calls", "-o", path, "--", fixture("callers", request.param), *SCENES)
    return path


@pytest.fixture(scope="module")
def profile(source):
    return Profile(source)


def named(counts):
    """Without the helpers that the loader and 32-bit code put in."""
    return {name: count for name, count in counts.items() if not name.startswith(("_", "0x"))}


def test_every_instruction_and_page_belongs_to_one_function(source, profile):
    touches = [row for row in events(source) if row["event"] == "touch"]
    assert profile.all["total"]["pages"] == len(touches)
    for function in profile.functions:
        assert function["self"]["instructions"] <= function["total"]["instructions"]
    for name in "main", "long_jumps", "signalled", "work":
        parts = [profile[name]["self"], *(arc["total"] for arc in profile[name]["callees"])]
        assert profile[name]["total"] == {key: sum(part[key] for part in parts) for key in parts[0]}


def test_tail_calls(profile):
    assert named(profile.callees("tails")) == {"branches": 10, "rally": 1, "starts_loop": 1}
    assert profile.callees("branches") == {"jumps": 10}
    assert profile["branches"]["total"]["instructions"] == 10 * (2 + 2 + TWICE)


def test_a_cycle_of_tail_calls(profile):
    assert profile.callers("ping") == {"rally": 1, "pong": 99999}
    assert profile["ping"]["total"]["instructions"] == 2 * 100000 + 99999 + 1
    assert profile["pong"]["total"]["instructions"] == 99999


def test_recursion_is_not_counted_twice(profile):
    descend = profile["descend"]
    assert (descend["calls"], descend["recursive_calls"]) == (2000, 1998)
    assert 4000 * LEAF < descend["total"]["instructions"] == descend["self"]["instructions"] + sum(
        arc["total"]["instructions"] for arc in descend["callees"])
    assert descend["total"]["instructions"] < profile["recursion"]["total"]["instructions"]


def test_pages_count_beneath_each_caller(profile):
    assert profile["touch"]["self"]["pages"] == 50
    assert profile["pages"]["total"]["pages"] >= 50 > profile["pages"]["self"]["pages"]


def test_a_call_through_a_lazy_stub(profile):
    assert named(profile.callees("stubs")) == {"getppid": 7}
    assert "libc.so" in profile["getppid"]["module"]


def test_longjmp_ends_the_calls_that_it_leaves(profile):
    assert named(profile.callees("long_jumps")) == {"doomed": 5, "twice": 5}


def test_signals_on_any_stack(profile):
    assert profile.callees("[signal]") == {"handle": 12, "escape": 6}
    assert profile.callers("[signal]")["crash"] == 6
    assert profile.callers("jumps") == {"branches": 10, "signalled": 6}
    assert profile.callers("crash") == {"signalled": 6}


def test_threads_are_not_charged_for_each_other(profile):
    assert profile.callees("work")["twice"] == 400000
    assert profile["twice"]["recursive_calls"] == 0
    assert profile["twice"]["total"]["instructions"] == profile["twice"]["calls"] * TWICE


def test_text(source):
    text = pagein("calls", source).stdout
    assert re.search(r"\n\n +10 +130 +13 +<1% +0 +branches \(callers\)\n"
                     r" +20 +15% +0 +self\n"
                     r" +10 +110 +11 +85% +0 +jumps \(callers\)\n\n", text)
    assert re.search(r"\n +1,998 +descend \(callers\) \[1,998 recursive\]\n", text)
    assert "Time" not in text


@pytest.mark.parametrize("flags", [("-fno-plt",), ("-fcf-protection", "-Wl,-z,ibtplt"),
                                   ("-static",), ("-mindirect-branch=thunk", "-no-pie")])
def test_other_ways_to_link(flags):
    assert named(record(fixture("callers", *flags), "stubs").callees("stubs")) == {"getppid": 7}


def test_a_crash_leaves_its_profile():
    profile = record(fixture("callers"), "crash", status=-signal.SIGSEGV)
    assert named(profile.callees("crash"))["twice"] == 1
    assert profile.functions[0]["total"] == profile.all["total"]


def test_fork_and_exec_count_each_call_once():
    profile = record(fixture("callers"), "forks")
    assert profile.callers("twice") == {"forks": 3}
    assert profile["twice"]["total"]["instructions"] == 3 * TWICE
    assert profile.callees("main")["forks"] == 1
    assert profile.callers("getppid") == {"stubs": 7}
    assert profile.functions[0]["total"] == profile.all["total"]


def test_an_address_that_is_reused_has_the_name_of_its_time():
    for name in "one", "two":
        run("gcc", "-shared", "-fPIC", "-xc", "-", "-o", f"{name}.so", input=f"void {name}() {{}}")
    places = pagein("record", "--calls", "--", fixture("callers"), "libraries", "./one.so", "one",
                    "./two.so", "two").stdout.split()
    assert places[0] == places[1]
    profile = Profile()
    assert (profile["one"]["calls"], profile["two"]["calls"]) == (2, 4)
    assert profile["two"]["module"].endswith("/two.so")


def test_a_live_run_can_be_read_and_outlasts_a_kill():
    recorder, pid = start_paused(PAGEIN, "record", "--calls", "--", fixture("callers"), "waits")
    try:
        wait_for(lambda: "twice" in pagein("calls", "run.pagein", status=None).stdout, "the calls")
    finally:
        os.kill(pid, signal.SIGKILL)
        recorder.communicate(timeout=60)
    assert Profile().callers("twice") == {"waits": 1}
    assert "killed without warning" in pagein("calls", "run.pagein").stderr


def test_times_on_request():
    profile = record(fixture("callers"), "sleeps", options=["--call-times"])
    assert profile["main"]["total"]["time_ns"] > profile["sleeps"]["total"]["time_ns"] > 40e6
    assert "real ticks under Valgrind" in pagein("calls", "run.pagein").stdout


def test_refusals():
    pagein("record", "--", "true")
    Path("kept").write_text("kept")
    export = ["export", "run.pagein", "--format", "callgrind", "-o"]
    assert "record --calls" in pagein("calls", "run.pagein", status=1).stderr
    assert "record --calls" in pagein(*export, "kept", status=1).stderr
    assert Path("kept").read_text() == "kept"
    assert "would overwrite" in pagein(*export, "./run.pagein", status=2).stderr
    assert "callgrind" in pagein("export", "run.pagein", "--format", "x", status=2).stderr
    assert "needs Valgrind" in pagein("record", "--calls", "--native", "true", status=2).stderr
    as_text = run(*TOOL, "--pagein-calls=yes", "true", status=None)
    assert as_text.returncode != 0 and "--pagein-out" in as_text.stderr
