"""Every command that analyses a SOURCE takes the same filters, with the same meaning."""

import collections
import json
import random
import re
from pathlib import Path

import pytest

from support.format import PAGE, Run, pb
from support.programs import events, pagein
from support.sample_runs import HEAP, MAIN, PARSE, fault_run, load_program, report, touch_run

FILTERS = {"--pid", "--process", "--cgroup", "--mapping", "--kind", "--from", "--until"}
CGROUPS = ["/", "/web.slice", "/web.slice/nginx.service", "/batch/nginx.service", "/web.slice2"]


def move(run, space, pid, cgroup):
    run.note(space, process_start=pb.ProcessStart(pid=pid, command=[b"/opt/demo"],
                                                  cgroup=cgroup.encode()))


def wandering_run():
    """Three processes fault and move between cgroups. Returns the run, and each event's cgroup."""
    chance, run = random.Random(1), Run(producer=pb.PRODUCER_EBPF, step_ns=10**7)
    spaces = {pid: load_program(run, pid=pid)[0] for pid in (1, 2, 3)}
    places, truth = {}, []
    for _ in range(600):
        pid = chance.choice(list(spaces))
        if pid not in places or chance.random() < 0.1:
            places[pid] = chance.choice(CGROUPS)
            move(run, spaces[pid], pid, places[pid])
        run.event(chance.choice(["minor", "major"]), spaces[pid],
                  chance.choice([HEAP + chance.randrange(64) * PAGE, PARSE]), "read",
                  ip=chance.choice([MAIN, PARSE]), latency_ns=chance.randrange(1, 10**6))
        truth.append(places[pid])
    return run, truth


@pytest.mark.parametrize("command", ["report", "dump", "top", "modules", "calls", "export", "diff",
                                     "order", "footprint", "huge advise"])
def test_every_analysis_has_them_all(command):
    assert FILTERS <= set(re.findall(r"(?m)^ +(--[a-z]+)",
                                     pagein(*command.split(), "--help").stdout))


@pytest.mark.parametrize("words", [
    "--pid 2 --from 2s", "--until 1.5s", "--mapping [heap] --kind major", "--cgroup web.slice",
    "--process demo --from 1s --until 3s --cgroup nginx.service --pid 1,3"])
def test_a_report_and_an_export_count_what_dump_lists(words):
    wandering_run()[0].save("run")
    rows = events("run", *words.split())
    assert 0 < len(rows) < 600
    found = report("run", *words.split())
    assert found["run"]["filters"] and found["totals"]["faults"] == len(rows)
    assert found["totals"]["latency_ns"] == sum(int(row["latency_ns"]) for row in rows)
    for view, field in ("processes", "pid"), ("functions", "function"):
        assert {str(row[field]): row["faults"] for row in found[view] if row["faults"]} == \
            collections.Counter(row[field] for row in rows)
    folded = pagein("export", "run", "--format", "folded", "-o", "-", *words.split()).stdout
    assert sum(int(line.split()[-1]) for line in folded.splitlines()) == len(rows)


@pytest.mark.parametrize("pattern, taken", [
    ("/", CGROUPS), ("/sys/fs/cgroup", CGROUPS), ("/web.slice", CGROUPS[1:3]),
    ("/sys/fs/cgroup/web.slice/", CGROUPS[1:3]), ("nginx.service", CGROUPS[2:4]),
    ("batch/nginx.service", CGROUPS[3:4]), ("web.*", CGROUPS[1:3] + CGROUPS[4:]), ("web", [])])
def test_an_event_has_the_cgroup_of_its_moment(pattern, taken):
    run, truth = wandering_run()
    rows = events(run.save("run"))
    assert events("run", "--cgroup", pattern) == \
        [row for row, cgroup in zip(rows, truth) if cgroup in taken]


def test_a_run_without_cgroups_does_not_pass_for_a_quiet_one():
    result = pagein("report", touch_run().save("run"), "--cgroup", "/", status=1)
    assert result.stdout == "" and "pagein record --native" in result.stderr


def test_a_gate_can_stop_at_a_mark():
    for name, start_pages in ("a", 40), ("b", 50):
        run = Run(command=[b"app"])
        space = run.process(100, ["app"])
        run.map(space, HEAP, 2000 * PAGE)
        for page in range(start_pages + 1000):
            if page == start_pages:
                run.mark(space, "ready")
            run.event("touch", space, HEAP + page * PAGE, "write", tid=100)
        run.exit(space)
        run.save(name)
    gate = "diff", "a", "b", "--fail-above", 2
    pagein(*gate)
    pagein(*gate, "--from", "ready")
    found = json.loads(pagein(*gate, "--until", "ready", "--json", status=1).stdout)
    assert (found["before"]["pages"], found["after"]["pages"]) == (40, 50)
    assert "no mark 'redy'" in pagein(*gate, "--until", "redy", status=1).stderr


def test_ties_do_not_depend_on_the_order_of_events():
    def tables(seed):
        run = Run()
        space = run.process()
        numbers = random.Random(seed).sample(range(1, 40), 39)
        for number in numbers:
            file = run.file(f"/lib/{number}", [(0, 0, PAGE, PAGE, "rx")], size_bytes=PAGE)
            run.map(space, number << 20, PAGE, "rx", file)
            run.symbol(file, f"f{number % 7}", 0, 100)
            run.symbol(file, ".text", 0, 100, "section")
            run.event("touch", space, number << 20, "exec", ip=number << 20)
        run.save("run")
        return [pagein("report", "run", "--by", view).stdout
                for view in ("file", "function", "section", "mapping")]

    assert tables(1) == tables(2) == tables(3)


def test_an_exec_whose_parent_was_lost_can_be_chosen():
    run = Run()
    space = run.process(7, parent_space=99, origin=pb.ORIGIN_EXEC)
    run.event("touch", space, HEAP)
    assert report(run.save("run"), "--pid", 7)["totals"]["touches"] == 1


def test_a_report_by_cgroup_follows_processes_that_move():
    run, truth = wandering_run()
    space = run.process(9)
    run.event("major", space, HEAP)
    run.event("swap-out", space, HEAP, extra_pages=2)
    rows = report(run.save("run"), "--by", "cgroup")
    assert {row["cgroup"]: row["faults"] for row in rows} == collections.Counter([*truth, None])
    assert [(row["cgroup"], row["swap_outs"]) for row in rows if row["swap_outs"]] == [(None, 3)]
    assert rows == report("run")["cgroups"]
    assert {row["cgroup"] for row in report("run", "--by", "cgroup", "--cgroup", "web.slice")} == \
        set(CGROUPS[1:3])
    for lacking in touch_run(), fault_run():
        result = pagein("report", lacking.save("run"), "--by", "cgroup")
        assert result.stdout == "" and "record faults with their cgroups" in result.stderr


@pytest.mark.parametrize("words, status, message", [
    ("diff run run --until 1s", 0, "cut at a mark"),
    ("diff run run --kind dirty", 1, "filters leave no first touches"),
    ("huge advise run --process other", 1, "that passes the filters"),
    ("report run --cgroup=", 2, "--cgroup needs a value"),
    ("report text --mapping demo", 0, "only pages of code")])
def test_a_filter_is_named_where_it_spoils_an_answer(words, status, message):
    Path("text").write_text(pagein("dump", touch_run().save("run")).stdout)
    assert message in pagein(*words.split(), status=status).stderr


def test_one_process_of_a_script_has_a_bundle_that_starts_and_libraries_that_it_uses():
    pagein("record", "-o", "run", "--", "sh", "-c", "/bin/true; /bin/echo hello; :")
    pagein("footprint", "run", "--process", "echo", "--dir", "bundle")
    assert Path("bundle/usr/bin/echo").exists() and not Path("bundle/usr/bin/true").exists()
    assert Path("bundle/lib64").is_symlink() and Path(f"bundle{Path.cwd()}").is_dir()
    assert "nothing to pack" in \
        pagein("footprint", "run", "--process", "other", "--tar", "empty", status=1).stderr
    assert not Path("empty").exists()
    for words, verdicts in ([], {False}), (["--kind", "dirty"], {None}):
        rows = json.loads(pagein("modules", "run", "--json", "--mapping", "libc.so.6", "--process",
                                 "echo", *words).stdout)
        assert {row["hardly_used"] for row in rows} == verdicts
