"""What a run cannot know is said, and never shown as 0, by every command that reads."""

import json
from pathlib import Path

import pytest

from support.format import PAGE, Run, pb
from support.programs import events, pagein
from support.sample_runs import HEAP, MAIN, load_program, report


def facts(*names):
    return sum(1 << getattr(pb, f"FACT_{name.upper()}") for name in ("mappings", *names))


def fault_run(*kinds, **header):
    run = Run(producer=pb.PRODUCER_PERF, **header)
    space, _ = load_program(run)
    for page, kind in enumerate(kinds):
        run.event(kind, space, HEAP + page * PAGE, ip=MAIN, tid=100)
    return run.save("run")


# The release stated no facts, and said this in a sentence.
UNSORTED = [{"facts": facts("faults")},
            {"limitations": [b"perf's page-faults event does not say which faults were major"]}]


@pytest.mark.parametrize("header", UNSORTED)
def test_faults_that_may_have_been_major_are_never_called_minor(header):
    run = fault_run("minor", "minor", "minor", **header)
    assert [row["event"] for row in events(run, "--kind", "fault")] == ["fault"] * 3
    whole = report(run)
    for row in whole["totals"], whole["functions"][0], *report(run, "--by", "line"):
        assert (row["faults"], row["minor_faults"], row["major_faults"]) == (3, None, None)
    compared = json.loads(pagein("diff", run, run, "--json").stdout)["after"]
    assert (compared["faults"], compared["minor_faults"]) == (3, None)

    for words in (["report"], ["report", "--by", "function"], ["report", "--by", "line"], ["top"],
                  ["diff", run], ["export", "--format", "perfetto", "-o", "-"]):
        text = pagein(*words, run).stdout.lower()
        assert "fault" in text and "minor" not in text, words

    for kind in "minor", "major":
        assert "--kind fault" in pagein("dump", run, "--kind", kind, status=1).stderr
        assert "--count one of faults\n" in pagein(
            "export", run, "--format", "folded", "--count", kind, "-o", "-", status=1).stderr


@pytest.mark.parametrize("kind, other", [("minor", "major"), ("major", "minor")])
def test_a_run_of_one_kind_of_fault_does_not_count_the_other(kind, other):
    run = fault_run(kind, kind, facts=facts("faults", f"{kind}_faults"))
    totals = report(run)["totals"]
    assert [totals[key] for key in (f"{kind}_faults", f"{other}_faults", "faults")] == [
        2, None, None]
    assert f"2 {kind}; {other} ones were not recorded" in pagein("report", run).stdout


def test_perf_events_know_nothing_of_evictions():
    run = fault_run("minor", "major")
    whole = report(run)
    assert {"minor-faults", "major-faults"} <= set(whole["run"]["facts"])
    assert {key for key, value in whole["totals"].items() if value is None} >= {
        "evictions", "swap_outs", "refaults", "swap_refaults", "cache_refaults", "cache_evictions",
        "cache_rereads"}
    assert "holds no page cache" in pagein("dump", run, "--format", "csv",
                                           "--kind", "cache-remove").stderr


def test_a_run_of_files_has_not_touched_0_pages():
    run = Run(producer=pb.PRODUCER_SYSTEM_CALLS, file_uses=True)
    load_program(run)
    run.save("run")
    whole = report("run")
    for row in whole["totals"], *whole["files"], *whole["processes"]:
        assert (row["touched_pages"], row["touched_share"], row["touches"]) == (None, None, None)
    assert "not recorded" in pagein("report", "run").stdout
    for words in ["report", "--by", "line"], ["diff", "run"]:
        assert "holds no first touches" in pagein(*words, "run", status=1).stderr


def test_a_run_that_needs_a_newer_reader_is_refused():
    run = fault_run("minor", required_facts=1 << 60)
    for words in ["report"], ["dump"], ["diff", run], ["modules"]:
        assert "newer pagein" in pagein(*words, run, status=1).stderr


def test_streamed_json_is_laid_out_as_a_whole_document_is():
    run = Run(command=[b"a\nb", b'"\\'])
    space, _ = load_program(run)
    run.mark(space, "line\nend")
    for pid in range(101, 104):
        run.event("touch", run.fork(space, pid), HEAP, "write", ip=MAIN,
                  stack=run.stack(MAIN, MAIN + 9))
    run.save("run")
    for words in (["report"], ["report", "--by", "stack"], ["report", "--by", "refault"],
                  ["modules"]):
        text = pagein(*words, "--json", "run").stdout
        kept = json.loads(text, parse_float=lambda digits: f"<{digits}>")
        assert text == json.dumps(kept, indent=2).replace('"<', "").replace('>"', "") + "\n"
    assert [row["pid"] for row in report("run")["mappings"]] == sorted([100, 101, 102, 103] * 4)
    assert len(pagein("report", Path("run"), "--by", "mapping").stdout.splitlines()) == 1 + 16
