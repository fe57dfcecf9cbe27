"""Every command reads a light run rightly, or says that it cannot."""

import collections
import json
from pathlib import Path

import pytest

from support.exports import export
from support.format import PAGE, pb
from support.light_runs import TICK_NS, count, light_run, start_program, twins
from support.programs import events, pagein
from support.sample_runs import BASE, report

EXACT = ("faults", "minor_faults", "major_faults", "latency_ns", "swap_refaults", "swap_outs",
         "cache_evictions", "cache_fill_bytes")
KEYS = {"processes": ("pid",), "cgroups": ("cgroup",), "causes": ("cause",), "titles": ("title",),
        "threads": ("process",), "stacks": ("function", "file")}


def save_twins(**options):
    whole, light = twins(**options)
    return whole.save("whole"), light.save("light")


def exact_part(row):
    return {field: row[field] for field in EXACT if field in row}


@pytest.mark.parametrize("storm_ticks", [(), (2, 3)])
@pytest.mark.parametrize("filters", [(), ("--pid", 200), ("--cause", "swap"), ("--kind", "major")])
def test_a_light_run_has_the_totals_of_its_whole_twin(storm_ticks, filters):
    whole, light = (report(path, *filters) for path in save_twins(storm_ticks=storm_ticks))
    assert whole["totals"]["faults"] > 30
    assert exact_part(light["totals"]) == exact_part(whole["totals"])
    for view, key in KEYS.items():
        ours, theirs = ({tuple(row[name] for name in key): exact_part(row) for row in each[view]}
                        for each in (light, whole))
        assert ours == theirs, view


def test_what_a_light_run_cannot_know_is_null():
    whole, light = map(report, save_twins(storm_ticks=(2,)))
    for field in "fault_bytes", "faulted_pages", "mapped_pages":
        assert whole["totals"][field] and light["totals"][field] is None
    files = {row["file"]: row for row in light["files"]}
    assert set(files) == {"/var/data.bin", "[counted]"}
    assert exact_part(files["/var/data.bin"]) == {
        "faults": None, "minor_faults": None, "major_faults": 36, "latency_ns": 36 * 2_000_000,
        "swap_refaults": 0, "swap_outs": None, "cache_evictions": 12}
    assert (files["[counted]"]["minor_faults"], files["[counted]"]["max_latency_ns"]) == (
        whole["totals"]["minor_faults"], None)
    assert [(row["minor_faults"], row["major_faults"]) for row in light["latencies"]] == [
        (None, 30)]
    unsampled = [sum(row["faults"] for row in each["functions"] if row["function"] == name)
                 for each, name in ((light, "[not sampled]"), (whole, None))]
    assert unsampled[0] == unsampled[1] > 0
    assert light["refaults"] == []


def test_a_report_says_once_that_the_run_is_light_and_when_it_had_storms():
    _, light = save_twins(storm_ticks=(2, 3))
    for form in "text", "markdown", "html":
        result = pagein("report", light, "--format", form)
        assert (result.stdout + result.stderr).count("minor faults are totals") == 1
        for text in [result.stderr] + [result.stdout] * (form != "text"):
            assert "between 500 ms and 2.0 s" in text and "12 major faults, 76 pages" in text
    assert report(light)["run"]["storms"]["major_faults"] == 12
    _, calm = save_twins()
    assert pagein("report", calm).stderr == "" and report(calm)["run"]["storms"] is None
    assert "so minor faults are all under" in pagein("report", calm, "--by", "file").stderr


def test_evictions_of_nobody_count_in_the_totals():
    run = light_run()
    space = start_program(run)
    run.event("swap-out", extra_pages=4)
    count(run, "swap-out", 0, 70)
    count(run, "cache-remove", 0, 900)
    run.note(space, stall=pb.Stall(duration_ns=10**6, count=8))
    found = report(run.save("run"))
    assert (found["totals"]["swap_outs"], found["totals"]["cache_evictions"]) == (75, 900)
    assert (found["run"]["storms"]["pages"], found["run"]["storms"]["stalls"]) == (970, 8)
    assert report("run", "--pid", 100)["totals"]["evictions"] == 0


def test_major_faults_without_a_trap_are_no_storm():
    run = light_run()
    count(run, "major", start_program(run), 4)
    found = report(run.save("run"))
    assert found["run"]["storms"] is None
    assert [(row["file"], row["major_faults"]) for row in found["files"]] == [("[counted]", 4)]


def test_resident_memory_comes_from_the_sizes():
    _, light = save_twins()
    found = report(light)
    assert found["totals"]["peak_resident_bytes"] == 6 * 300 * PAGE
    assert [row["peak_resident_bytes"] for row in found["processes"]] == [600 * PAGE, 1200 * PAGE]
    assert report(light, "--pid", 100, "--until", "1.2s")["totals"]["peak_resident_bytes"] == \
        200 * PAGE
    brief = light_run()
    count(brief, "minor", start_program(brief), 5)
    assert report(brief.save("brief"))["totals"]["peak_resident_bytes"] is None


@pytest.mark.parametrize("span, peaks", [
    ([], [90, 70]), (["--until", "1.5s"], [10, 70]), (["--from", "2.5s"], [90, None]),
    (["--from", "3.2s", "--until", "3.4s"], [20, None]), (["--from", "3.5s"], [30, None]),
    (["--from", "1.2s", "--until", "1.4s"], [10, 70]), (["--from", "9s"], [None, None])])
def test_the_peak_of_a_process_is_that_of_the_span(span, peaks):
    run = light_run()
    start_ns = run.time_ns
    lasting, brief = start_program(run, 100), start_program(run, 200)
    run.note(brief, size=pb.Size(resident_bytes=70 * PAGE))
    for second, pages in enumerate([10, 90, 20, 30], 1):
        run.time_ns = start_ns + second * 10**9
        run.note(lasting, size=pb.Size(resident_bytes=pages * PAGE))
        if second == 2:
            run.exit(brief)
    assert [row["peak_resident_bytes"] for row in report(run.save("run"), *span)["processes"]] == \
        [pages and pages * PAGE for pages in peaks]


def test_dump_and_exports_carry_the_counts():
    def amounts(path):
        sums = collections.Counter()
        for row in events(path):
            sums[row["event"], row["pid"]] += int(row["count"]) * int(row["page_count"])
        return sums

    whole, light = save_twins(storm_ticks=(1,))
    assert amounts(light) == amounts(whole)
    rows = events(light)
    assert not any(row["fault_bytes"] for row in rows)
    assert not any(row["address"] or row["page"] or row["offset"] for row in rows
                   if row["count"] != "1" or row["event"] == "minor")

    for measure in "faults", "latency":
        ours, theirs = (Path(export(path, "folded", "--count", measure)).read_text()
                        for path in (light, whole))
        assert sorted(ours.replace("[not sampled]", "[unknown]").splitlines()) == \
            sorted(theirs.splitlines())
    assert "does not record 'bytes'" in pagein("export", light, "--format", "folded", "--count",
                                               "bytes", "-o", "-", status=1).stderr
    trace = json.loads(Path(export(light, "perfetto")).read_text())["traceEvents"]
    minors = [each for each in trace if each["name"] == "minor" and each["ph"] != "C"]
    assert sum(each["args"]["count"] for each in minors) == report(whole)["totals"]["minor_faults"]
    assert not any("dur" in each or "page" in each["args"] for each in minors)
    assert max(each["args"]["pages"] for each in trace if each["name"] == "in memory") == 1200


def test_limits_on_faults_are_exact():
    whole, light = save_twins(storm_ticks=(1,))
    totals = report(whole)["totals"]
    for option, found in ("--max-faults", totals["faults"]), ("--max-major", 36):
        assert "cannot show" not in pagein("check", light, option, found).stderr
        pagein("check", light, option, found - 1, status=1)
    assert "no single pages" in pagein("check", light, "--max-resident", "1G", status=1).stderr


@pytest.mark.parametrize("lag_ns, cause, filters, status", [
    (TICK_NS, "zero", (), 1), (3 * TICK_NS, "zero", (), 0),
    (TICK_NS, "zero", ("--cause", "file"), 0), (TICK_NS, 0, ("--cause", "file"), 1)])
def test_a_gate_does_not_pass_because_a_count_came_late(lag_ns, cause, filters, status):
    run = light_run()
    space = start_program(run)
    run.mark(space, "start")
    run.mark(space, "end")
    run.flush()
    run.time_ns += lag_ns
    count(run, "minor", space, 7, cause)
    result = pagein("check", run.save("run"), "--from", "start", "--until", "end", *filters,
                    "--max-faults", 0, status=status)
    assert ("should take 7 more faults" in result.stderr) == bool(status)


def test_mapping_chooses_only_among_events_that_have_one():
    whole, light = save_twins()
    assert "add --kind major" in pagein("report", light, "--mapping", "[heap]", status=1).stderr
    words = "--mapping", "data.bin", "--kind", "major,cache-add,cache-remove"
    ours, theirs = (exact_part(report(path, *words)["totals"]) for path in (light, whole))
    assert ours == theirs and ours["major_faults"] == 36


def test_a_diff_of_light_runs_compares_only_their_faults():
    whole, light = save_twins()
    other = twins(seed=2)[1].save("other")
    diff = json.loads(pagein("diff", light, other, "--json").stdout)
    assert [diff[side]["faults"] for side in ("before", "after")] == [
        report(path)["totals"]["faults"] for path in (light, other)]
    assert (diff["before"]["bytes"], diff["after"]["pages"], diff["files"]) == (None, None, None)
    assert "only the second run is a light one" in pagein("diff", whole, light, status=1).stderr
    for limit in "--fail-above", "--fail-peak-above":
        assert "no single pages" in pagein("diff", light, light, limit, 5, status=1).stderr


@pytest.mark.parametrize("words", ["memory", "modules", "huge advise", "footprint"])
def test_commands_that_need_single_pages_say_so(words):
    result = pagein(*words.split(), save_twins()[1], status=1)
    assert "holds no single pages" in result.stderr and not result.stdout


def test_a_plan_has_the_pages_that_were_read_and_none_for_a_count():
    run = light_run()
    space = run.process()
    run.event("cache-add", space, file=run.file("/var/whole"), file_page=8, extra_pages=1)
    count(run, "cache-add", space, 50, file=run.file("/var/counted"))
    count(run, "minor", space, 9, ip=BASE)
    result = pagein("prefetch", "make", run.save("run"), "-o", "-")
    assert "/var/whole" in result.stdout and "/var/counted" not in result.stdout
    assert "lacks whatever was cached" in result.stderr


@pytest.mark.parametrize("view, way", [
    ("variable", "the Valgrind tool"), ("section", "the Valgrind tool"), ("interval", "--interval")
])
def test_an_empty_view_says_how_to_get_rows(view, way):
    said = pagein("report", save_twins()[1], "--by", view).stderr
    assert f"has nothing to show by {view}" in said and way in said


def test_a_span_after_the_end_says_so():
    said = pagein("report", save_twins()[1], "--from", "200h", "--by", "cause").stderr
    assert "ends before --from 200h" in said and "eBPF" not in said
