"""Why each fault happened, against a program that knows."""

import json

import pytest

from support.causes import ALWAYS, causes, check_causes
from support.probe import in_arena, needs_a_disk
from support.programs import events, pagein
from support.recorders import record, rows_by
from support.sample_runs import report


def test_each_cause_page_by_page():
    needs_a_disk()
    sums = check_causes("run", record("tracepoints", causes()).stdout)
    assert ALWAYS <= sums.keys()

    rows = events("run", "--kind", "fault")
    assert all(row["cause"] for row in rows)
    by_cause = {row["cause"]: (row["faults"], row["latency_ns"], row["fault_bytes"])
                for row in rows_by("cause")}
    for cause, figures in by_cause.items():
        own = [row for row in rows if row["cause"] == cause]
        assert figures == (len(own), sum(int(row["latency_ns"]) for row in own),
                           sum(int(row["fault_bytes"]) for row in own))
        assert events("run", "--cause", cause) == own
    assert by_cause.keys() == {row["cause"] for row in rows}
    assert "fresh anonymous memory" in pagein("report", "run").stdout
    assert report("run", "--cause", "Shared_Write, reuse")["totals"]["faults"] == (
        by_cause["shared-write"][0] + by_cause["reuse"][0])


def test_exports_have_the_causes():
    record("tracepoints", causes(), stacks=True)
    wanted = {row["cause"]: row for row in rows_by("cause")}
    for measure, key in ("faults", "faults"), ("bytes", "fault_bytes"):
        found = dict.fromkeys(wanted, 0)
        for line in pagein("export", "run", "--format", "folded", "--causes", "--count", measure,
                           "-o", "-").stdout.splitlines():
            stack, count = line.rsplit(" ", 1)
            found[stack.rsplit(";", 1)[1].strip("[]")] += int(count)
        assert found == {cause: row[key] for cause, row in wanted.items()}
    trace = json.loads(pagein("export", "run", "--format", "perfetto", "-o", "-").stdout)
    assert sum(event.get("args", {}).get("cause") == "reuse"
               for event in trace["traceEvents"]) == wanted["reuse"]["faults"]
    for stack in rows_by("stack"):
        assert sum(stack["causes"].values()) == stack["faults"]


@pytest.mark.parametrize("recorder", ["perf", "import"])
def test_a_recorder_that_cannot_know_says_so(recorder):
    record(recorder, causes())
    rows = in_arena(events("run"), "minor", "major")
    assert rows and {(row["cause"], row["fault_bytes"]) for row in rows} == {("", "")}
    assert report("run")["totals"]["fault_bytes"] is None
    assert "only eBPF tells why" in pagein("report", "run", "--by", "cause").stderr
    assert "holds no causes" in pagein("report", "run", "--cause", "zero", status=1).stderr


def test_an_unknown_cause_is_refused():
    assert "use zero, file, copy, swap" in pagein("dump", "run", "--cause", "cow", status=2).stderr
