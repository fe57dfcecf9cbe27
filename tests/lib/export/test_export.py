"""`pagein export` as perfetto, pprof and folded. tests/full has two more readers."""

import collections
import os
import random
from pathlib import Path

import pytest

from support.exports import Trace, export, flame_graph, pprof, pprof_top
from support.format import PAGE, Run, pb
from support.plugins import plugin, record_host
from support.programs import ROOT, fixture, pagein, run
from support.sample_runs import HEAP, MAIN, PARSE, fault_run, load_program, report, touch_run

PARSER = "parse(int, char)"


def test_folded_stacks():
    def folded(source, *options):
        return Path(export(source, "folded", *options)).read_text()

    touches, faults = touch_run().save("touches"), fault_run().save("faults")
    assert folded(touches) == f"demo;main 2\ndemo;main;{PARSER} 3\ndemo;{PARSER} 2\n"
    assert flame_graph("folded") == {"all": 7, "demo": 7, "main": 5, PARSER: 5}
    assert folded(touches, "--count", "written") == f"demo;main;{PARSER} 3\ndemo;{PARSER} 1\n"
    assert folded(touches, "--until", "ready") == "demo;main 2\n"
    assert folded(faults) == f"demo;main 3\ndemo;{PARSER} 2\n"
    assert folded(faults, "--count", "latency") == f"demo;main 54000\ndemo;{PARSER} 1600000\n"


def test_pprof_has_each_measure_and_label():
    path = export(touch_run().save("run"), "pprof")
    assert pprof_top(path) == {"main": (2, 5), PARSER: (5, 5)}
    assert pprof_top(path, "-sample_index=code") == {"main": (1, 1), PARSER: (1, 1)}
    assert pprof_top(path, "-tagfocus=mapping=heap") == {"main": (0, 3), PARSER: (3, 3)}
    assert pprof(path, "-top").startswith("File: demo\n")
    assert pprof(path, "-comments").strip() == "/opt/demo -v"
    path = export(fault_run().save("run"), "pprof", "--count", "major")
    assert pprof_top(path) == {"main": (1, 1), PARSER: (2, 2)}
    assert pprof_top(path, "-sample_index=latency", "-unit=ns")[PARSER] == (1600000, 1600000)


def test_a_real_run_adds_up_as_its_report_does():
    pagein("record", "--stacks", "16", "--interval", "50000", "--", "sh", "-c", "ls; exec true")
    summary = report("run.pagein")
    expected = collections.Counter()
    for row in summary["functions"]:
        stand_in = f"[{os.path.basename(row['file'])}]"
        expected[row["function"] or stand_in] += row["touches"]
    top = pprof_top(export("run.pagein", "pprof"))
    assert {name: own for name, (own, _) in top.items() if own} == +expected
    assert flame_graph(export("run.pagein", "folded"))["all"] == summary["totals"]["touches"] > 200

    trace = Trace(export("run.pagein", "perfetto"))
    assert [event["name"] for event in trace.select(cat="program")] == ["sh", "sh", "ls", "true"]
    assert sorted(trace.process_names().values()) == ["ls", "true"]
    for pid in trace.process_names():
        touches = sum(row["touches"] for row in summary["processes"] if row["pid"] == pid)
        assert trace.counter(pid, "touch")[-1] == touches
        assert len(trace.select(pid=pid, cat="page", name="touch")) == touches
        assert trace.counter(pid, "working set") == [
            row["pages"] for row in summary["intervals"] if row["pid"] == pid]


def test_lines_and_inlined_functions_come_from_a_debug_folder():
    os.mkdir("debug")
    run("objcopy", "--only-keep-debug", plugin("work"), "debug/stripped.so.debug")
    run("strip", plugin("work"), "-o", "stripped.so")
    source = record_host("open ./stripped.so", "call work", options=["--calls"])
    options = ["--debug-dir", "debug"]
    assert "hidden;poke_all;poke 40\n" in Path(
        export(source, "folded", "--lines", *options)).read_text()
    text = (ROOT / "tests/fixtures/plugin.c").read_text()
    line = text[:text.index("the store")].count("\n") + 1
    [store] = [value for name, value in pprof_top(export(source, "pprof", "--lines", *options),
                                                  "-lines").items() if f"plugin.c:{line}" in name]
    assert store == (40, 40)
    for command in [["calls", source], *(["export", source, "-o", "-", "--format", format]
                                         for format in ("callgrind", "folded", "perfetto"))]:
        assert "hidden" not in pagein(*command).stdout
        assert "hidden" in pagein(*command, *options).stdout

    run("strip", plugin("other"), "-o", "debug/stripped.so.debug")
    assert "is not used: its build id" in pagein("calls", source, *options).stderr


def test_modules_names_a_caller_from_a_sysroot():
    run("strip", fixture("plugin_host"), "-o", "host")
    pagein("record", "--", "./host", input=f"open {plugin('work')}\n")
    moved = Path(f"root{Path.cwd()}/host")
    moved.parent.mkdir(parents=True)
    moved.symlink_to(fixture("plugin_host"))
    assert "open_plugin" not in pagein("modules", "run.pagein").stdout
    assert "open_plugin (host)" in pagein("modules", "run.pagein", "--sysroot", "root").stdout


def test_a_trace_of_faults():
    recording = fault_run()
    recording.step_ns = 10**6
    recording.mark(1, 'ready "now"')
    recording.event("major", 1, HEAP + 9 * PAGE + 5, "read", ip=MAIN, tid=101, latency_ns=1500)
    recording.loss(12, "the ring was full")
    trace = Trace(export(recording.save("run"), "perfetto"))
    assert trace.process_names() == {100: "demo", 1 << 22: "kernel"}
    [mark], [fault] = trace.select(cat="mark"), trace.select(tid=101)
    assert (mark["name"], mark["pid"], fault["ts"] + fault["dur"] - mark["ts"], fault["dur"]) == (
        'ready "now"', 100, 1000, 1.5)
    assert fault["args"] == {"page": "0x909000", "access": "read", "function": "main",
                             "mapping": "[heap]"}
    assert trace.select(cat="loss")[0]["args"] == {"cause": "the ring was full", "events": 12}
    assert [trace.counter(100, name)[-1] for name in ("minor", "major", "swap-out", "in swap")] == [
        2, 4, 2, 1]
    assert trace.counter(1 << 22, "cache-add")[-1] == 4

    brief = Trace(export("run", "perfetto", "--counters-only"))
    assert brief.events == [event for event in trace.events if event.get("cat") != "page"]
    late = Trace(export("run", "perfetto", "--from", 'ready "now"', "--pid", "100"))
    assert (late.select(cat="page"), late.counter(100, "major")) == ([fault], [1])


def test_random_faults_nest_and_are_all_counted():
    """Pids come again, and some latencies reach back over the fault before."""
    chance, recording = random.Random(1), Run(producer=pb.PRODUCER_EBPF)
    counts = []
    for _ in range(12):
        pid = chance.choice([100, 200])
        space, _ = load_program(recording, pid=pid)
        counts.append(chance.randint(1, 300))
        for _ in range(counts[-1]):
            recording.step_ns = chance.choice([0, 1, 999, 50_000])
            recording.event("minor", space, HEAP, ip=MAIN, tid=pid + chance.randrange(2),
                            latency_ns=chance.choice([0, 1, 700, 10**12]))
        recording.exit(space)
    trace = Trace(export(recording.save("run"), "perfetto"))
    assert [trace.counter(pid, "minor")[-1] for pid in trace.process_names()] == counts
    assert len(trace.select(cat="page")) == sum(counts)


@pytest.mark.parametrize("name, in_folded, in_pprof, in_trace", [
    ("[u8; 4]::f", "[u8: 4]::f", None, None), ("step 2", "step_2", None, None),
    ('a"\n\\b', 'a"\\x0a\\b', 'a"\\x0a\\b', None), ("é日本", None, None, None),
    (os.fsdecode(b"caf\xe9"), "caf\\xe9", "caf\\xe9", "caf\\xe9")])
def test_names_stay_text(name, in_folded, in_pprof, in_trace):
    recording = Run()
    space, file = load_program(recording)
    recording.symbol(file, name, 0x1800, 16)
    recording.event("touch", space, PARSE, "read", ip=MAIN + 0x800)
    recording.save("run")
    assert flame_graph(export("run", "folded")) == {"all": 1, "demo": 1, in_folded or name: 1}
    assert pprof_top(export("run", "pprof")) == {in_pprof or name: (1, 1)}
    [touch] = Trace(export("run", "perfetto")).select(cat="page")
    assert touch["args"]["function"] == (in_trace or name)


def test_a_text_file_and_an_empty_run():
    sample = ROOT / "tests/samples/pagein.4242"
    assert pprof_top(export(sample, "pprof"))["main"] == (2, 2)
    assert flame_graph(export(sample, "folded"))["[ld-linux-x86-64.so.2]"] == 1
    assert Trace(export(sample, "perfetto")).counter(4242, "touch")[-1] == 8
    assert Trace(export(Run().save("empty"), "perfetto")).events == []
    assert Path(export("empty", "folded")).read_text() == ""


def test_a_damaged_run_gives_what_is_intact():
    touch_run().save("cut", end=False)
    result = pagein("export", "cut", "--format", "perfetto", "-o", "trace", status=1)
    assert "cut short" in result.stderr and Trace("trace").counter(100, "touch")[-1] == 7


@pytest.mark.parametrize("words, status, message", [
    ("folded --count major", 1, "one of touches, code, written"),
    ("folded --count pages", 2, "--count must be"), ("perfetto --lines", 2, "for pprof and"),
    ("pprof --counters-only", 2, "for perfetto"), ("callgrind --kind touch", 2, "--kind and"),
    ("perfetto --until done", 1, "its marks are 'ready', 'parsed'"), ("svg", 2, "perfetto|pprof")])
def test_a_refusal_leaves_the_old_file(words, status, message):
    Path("old").write_text("old")
    result = pagein("export", touch_run().save("run"), "-o", "old", "--format", *words.split(),
                    status=status)
    assert message in result.stderr
    assert (Path("old").read_text(), sorted(os.listdir())) == ("old", ["old", "run"])


@pytest.mark.parametrize("format", ["perfetto", "pprof", "folded"])
@pytest.mark.parametrize("producer, name", [(pb.PRODUCER_SYSTEM_CALLS, "ptrace"),
                                            (pb.PRODUCER_BREAKPOINTS, "breakpoints")])
def test_a_run_that_cannot_have_page_events_is_refused(format, producer, name):
    result = pagein("export", Run(producer=producer).save("run"), "--format", format, "-o", "out",
                    status=1)
    assert f"comes from {name};" in result.stderr and os.listdir() == ["run"]


def test_an_empty_profile_says_why():
    words = ["export", touch_run().save("run"), "--format", "folded", "--kind", "dirty", "-o", "-"]
    result = pagein(*words)
    assert result.stdout == "" and "no event counts as 'touches'" in result.stderr
    result = pagein(*words, "--count", "written")
    assert result.stdout and result.stderr == ""
