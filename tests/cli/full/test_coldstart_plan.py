"""`pagein coldstart` with a prefetch plan, whose reader is no child of the command."""

import json
import os
import signal
from pathlib import Path

import pytest

from support.plans import needs_disk
from support.programs import BUILD, PAGEIN, pagein, require

MIB = 1 << 20
SIZE = 32 * MIB


@pytest.fixture(autouse=True)
def plan():
    """Only the plan names the file `large`."""
    needs_disk()
    Path("large").write_bytes(os.urandom(SIZE))
    Path("plan").write_text(f"pagein-plan 1\nread {Path.cwd()}/large size={SIZE}\n")


def coldstart(*words, runs=2):
    return json.loads(pagein("coldstart", "--json", "--runs", runs, *words).stdout)


@pytest.mark.parametrize("words", [
    ["--plan", "plan", "true"],
    ["true", "--vs", PAGEIN, "prefetch", "run", "plan", "--", "true"],
    ["true", "--vs", "./alias", "prefetch", "run", "plan", "--", "true"],
    ["true", "--vs", BUILD / "libexec/pagein/pagein-prefetch", "plan", "--", "true"],
    ["true", "--vs", "sh", "-c", f"{PAGEIN} prefetch run plan -- true"],
    ["true", "--vs", "sh", "-c", f"{PAGEIN} prefetch run plan -- true 2>&1 | cat"],
])
def test_every_run_counts_what_the_reader_read(words):
    Path("alias").symlink_to(PAGEIN)
    plain, planned = coldstart(*words, runs=3)
    assert all(SIZE <= one["read_bytes"] < 1.5 * SIZE for one in planned["runs"])
    assert SIZE <= planned["prefetched_bytes"] <= planned["read_bytes"]
    assert plain["read_bytes"] < SIZE / 2 and plain["prefetched_bytes"] == 0
    assert {"plan", "large"} <= {Path(file["path"]).name for file in planned["files"]}
    assert plain["plan"] is None and (planned["plan"] is None) == ("sh" in words)


def test_the_reader_has_ended_before_the_next_run():
    with open("plan", "a") as text:
        text.writelines(f"look {Path.cwd()}/absent/{number}\n" for number in range(50000))
    # Each run logs any reader that an earlier run has held up, and then holds up its own.
    script = f"""touch held
        for pid in $(cat held); do [ ! -e /proc/$pid ] || echo $pid >>log; done
        for pid in $({require("pgrep")} -x -P $PPID pagein); do
            echo $pid >>held; kill -STOP $pid; (sleep 1; kill -CONT $pid) &
        done; echo ran >>log"""
    coldstart("--plan", "plan", "sh", "-c", script, runs=1)
    assert Path("log").read_text().split() == ["ran"] * 6


def test_a_daemon_is_not_waited_for_and_an_orphan_is_reaped():
    script = """sleep 600 & echo $! >>daemons
        orphan=$(sleep 0.05 >/dev/null & echo $!)
        while kill -0 $orphan; do sleep 0.01; done"""
    try:
        assert len(coldstart("--plan", "plan", "sh", "-c", script, runs=1)) == 2
    finally:
        for pid in Path("daemons").read_text().split():
            os.kill(int(pid), signal.SIGKILL)


def test_each_command_is_compared_with_itself_and_released_keys_stay_first():
    results = coldstart("--plan", "plan", "cat", "large", "--vs", "true")
    assert [result["command"][-1] for result in results] == ["large", "large", "true", "true"]
    assert list(results[1])[-3:] == ["files_gap", "prefetched_bytes", "plan"]
    for index in 0, 2:
        plain, planned = results[index:index + 2]
        effect, gap_ns = planned["plan"], plain["time_ns"] - plain["warm_time_ns"]
        assert (effect["without"], effect["ratio_low"]) == (index, None)
        assert effect["saved_ns"] == plain["time_ns"] - planned["time_ns"]
        assert effect["ratio"] == pytest.approx(planned["time_ns"] / plain["time_ns"], rel=1e-4)
        assert effect["gap_closed"] == (
            pytest.approx(effect["saved_ns"] / gap_ns, rel=1e-4) if gap_ns > 0 else None)


@pytest.mark.parametrize("sleeping_runs, answer", [
    ("3", "so the plan closes"), ("5", "The plan adds"), ("4", "no clear gap to close")])
def test_the_text_opens_with_the_answer(sleeping_runs, answer):
    """Runs are numbered so that 3 and 4 are cold and warm without the plan, and 5 and 6 with it."""
    Path("app").write_text("""[ -z "$PLANNED" ] && n=3 || n=5
        echo >>count$n
        [ $((n + $(wc -l <count$n) % 2)) != $1 ] || sleep 1""")
    text = pagein("coldstart", "-n", 1, "sh", "app", sleeping_runs, "--vs", "env", "PLANNED=1",
                  PAGEIN, "prefetch", "run", "plan", "--", "sh", "app", sleeping_runs).stdout
    opening = " ".join(text.split("\n\n")[0].split())
    assert opening.startswith("The plan ") and answer in opening and "too few runs" in opening


@pytest.mark.parametrize("words", [["--plan", "plan"], [PAGEIN, "prefetch", "run", "plan", "--"]])
def test_a_stale_plan_is_said_once_and_a_bad_one_is_an_error(words):
    Path("large").write_text("changed")
    assert pagein("coldstart", "-n", 2, *words, "true").stderr.count("plan is stale") == 1
    Path("plan").write_text("pagein-plan 1\nraed /a\n")
    result = pagein("coldstart", *words, "true", status=1)
    assert "cannot use the plan plan: in line 2" in result.stderr and not result.stdout
    Path("plan").unlink()
    assert "No such file" in pagein("coldstart", *words, "true", status=1).stderr
