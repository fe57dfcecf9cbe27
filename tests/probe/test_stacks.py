"""Whole stacks without frame pointers, against libgcc's unwinder and Python's own tracebacks."""

import os
import random
import re
import signal
from pathlib import Path

import pytest
import zstandard

from support.abilities import needs, needs_ebpf, needs_perf_events, needs_root
from support.format import read
from support.probe import PROBE
from support.programs import pagein, run
from support.recorders import pause, rows_by, start
from support.sample_runs import report
from support.stacks import (CASES, EBPF_CASES, SCRIPT, announced, check_script, check_whole, faults,
                            functions, plugin, script_frames, stacks)

PYTHON = "/usr/bin/python3"
modes = pytest.mark.parametrize("mode", ["tracepoints", "perf"])


def record(mode, *command, depth=200):
    (needs_perf_events if mode == "perf" else needs_ebpf)()
    # The ring must hold all of a storm's copies, since the probe may get no CPU while it lasts.
    room = ["--buffer", 128 * command.count("storm")] * ("storm" in command)
    return run(PROBE, "--mode", mode, "--stacks", depth, *room, "-o", "run", "--", *command)


@modes
@pytest.mark.parametrize("flags", [(), ("-no-pie",), ("-O0", "-fno-omit-frame-pointer"),
                                   ("-fuse-ld=lld", "-s")], ids=" ".join)
def test_every_shape_of_stack(mode, flags):
    cases = [*CASES, f"load:{plugin('a.so')}", *EBPF_CASES * (mode != "perf")]
    check_whole("run", record(mode, stacks(*flags), *cases).stdout, cases)


@modes
def test_a_32_bit_program(mode):
    cases = ["plain", "deep", "variable", "aligned", "callback"]
    check_whole("run", record(mode, stacks("-m32"), *cases).stdout, cases)


@modes
def test_a_process_is_whole_from_its_first_instruction(mode):
    record(mode, stacks(), f"load:{plugin('a.so', '-s')}")
    rows = [row for row in faults("run") if row["ip"]]
    assert "ld-linux" in rows[0]["mapping"] and len(rows[0]["stack"]) == 1
    # Perf events copy nothing of a stack whose lowest page has not been touched yet.
    cut = [functions(row) for row in rows if row["stack_end"] != "whole"]
    assert len(cut) <= (2 if mode == "perf" else 0), cut
    assert sum("dlopen" in functions(row) for row in rows) > 3


def test_the_kernel_walks_with_what_it_has_learnt():
    """The storm goes on long after the rules are taught, and the rounds after it find them."""
    first, second = plugin("a.so", "-DROOM=256"), plugin("b.so", "-DROOM=512")
    cases = [*CASES, *EBPF_CASES, f"load:{first}", "storm", f"load:{second}"]
    found = check_whole("run", record("tracepoints", stacks(), *cases * 2).stdout, cases)
    # The second library lay where the first had been, and needed other rules there.
    assert len({fault.callers[1] for fault in found if fault.case.startswith("load")}) == 1


def test_a_running_process():
    needs_ebpf()
    with start(stacks(), "wait", *CASES) as process:
        assert process.stdout.readline() == "ready\n"
        with start(PROBE, "--pid", process.pid, "--stacks", 200, "-o", "run") as probe:
            assert "recording with" in probe.stderr.readline()
            output, _ = process.communicate("\n")
        assert probe.returncode == 0
    check_whole("run", output, CASES)


@pytest.mark.parametrize("has_frame_pointers", [True, False])
def test_frame_pointers_stand_in_for_copies_that_perf_events_drop(has_frame_pointers):
    needs_perf_events()
    needs_root("to have rings with room for spare stacks")
    program = stacks(*["-O0", "-fno-omit-frame-pointer"] * has_frame_pointers)
    with start(PROBE, "--mode", "perf", "--stacks", 200, "-o", "run", "--", program, "wait",
               *["plain"] * 1000) as probe:
        assert probe.stdout.readline() == "ready\n"
        pause(probe)
        print(file=probe.stdin, flush=True)
        output = "".join(probe.stdout.readline() for _ in range(1000))
        probe.send_signal(signal.SIGCONT)
        _, errors = probe.communicate()
    found = announced("run", output)
    assert len(found) == 1000
    for fault in found:
        callers = fault.recorded_callers()
        # A caller that cannot be known has the address 0.
        known = [fault.callers[0] if ip == 1 else ip for ip in callers]
        assert known == fault.callers[:len(callers)]
        assert (fault.row["stack_end"] == "whole") == (callers == fault.callers)
    assert all("main" in functions(fault.row) for fault in found) or not has_frame_pointers
    assert "the ring of stacks was full" in errors


@needs(len(os.sched_getaffinity(0)) > 1, "a second CPU")
def test_a_fault_whose_copy_is_dropped_does_not_get_a_later_faults():
    needs_perf_events()
    with start(PROBE, "--mode", "perf", "--stacks", 200, "--buffer", 8, "-o", "run", "--",
               stacks(), "wait", "twice") as probe:
        assert probe.stdout.readline() == "ready\n"
        pause(probe)
        print(file=probe.stdin, flush=True)
        *_, line = [probe.stdout.readline() for _ in range(3)]
        probe.send_signal(signal.SIGCONT)
        probe.communicate()
    dropped, kept = [row for row in faults("run") if row["page"] == line.split()[1]]
    assert (dropped["stack_end"], functions(dropped).count("descend")) == ("cut-short", 0)
    assert (kept["stack_end"], functions(kept).count("descend")) == ("whole", 3)


@modes
def test_a_stack_deeper_than_was_asked_for(mode):
    plain, deep = announced("run", record(mode, stacks(), "plain", "deep", depth=6).stdout)
    assert (len(plain.callers), plain.row["stack_end"]) == (5, "whole")
    assert (deep.recorded_callers(), deep.row["stack_end"]) == (deep.callers[:5], "too-deep")

    ends = [row["stack_end"] for row in faults("run") if row["stack"]]
    totals = report("run")["totals"]
    assert totals["too_deep_stacks"] == ends.count("too-deep")
    assert totals["whole_stack_share"] == pytest.approx(ends.count("whole") / len(ends), abs=1e-4)
    assert f"{ends.count('too-deep')} deeper than --stacks 6" in pagein("report", "run").stdout
    folded = pagein("export", "run", "--format", "folded", "-o", "-").stdout
    assert "stacks;[deeper than --stacks];descend;" in folded


@modes
def test_a_nonsensical_stack_is_cut_and_marked(mode):
    # After a storm, eBPF walks stacks in the kernel. Perf events would only have a full ring.
    cases = ["nonsense", *["storm"] * (mode != "perf"), "nonsense"]
    found = announced("run", record(mode, stacks(), *cases).stdout)
    assert [(functions(fault.row), fault.row["stack_end"]) for fault in found
            if fault.case == "nonsense"] == [(["touch_pages", "touch", "spoil"], "cut-short")] * 12
    assert re.search(r"spoil .*\n +\[cut short\]", pagein("report", "run", "--by", "stack").stdout)


@modes
def test_code_with_neither_tables_nor_frame_pointers_skips_no_frame(mode):
    bare = plugin("a.so", "-fno-asynchronous-unwind-tables")
    output = record(mode, stacks("-fno-omit-frame-pointer"), f"damaged:{bare}").stdout
    assert [(functions(fault.row), fault.row["stack_end"]) for fault in announced("run", output)
            ] == [(["touch_pages", "touch", "inner"], "cut-short")] * 2


@modes
@pytest.mark.parametrize("flag", ["-fno-omit-frame-pointer", "-g"])
def test_code_with_only_frame_pointers_or_debug_frames(mode, flag):
    bare = plugin("a.so", "-fno-asynchronous-unwind-tables", flag)
    _, called = announced("run", record(mode, stacks(), f"damaged:{bare}").stdout)
    assert called.row["stack_end"] == "whole"
    assert functions(called.row)[2:6] == ["inner", "work", "load", "main"]


@modes
def test_damaged_tables_give_true_frames_or_a_mark(mode):
    whole = Path(plugin("a.so")).read_bytes()
    sections = re.findall(r"\.eh_frame\S* +\w+ +\w+ (\w+) (\w+)",
                          run("readelf", "-SW", "a.so").stdout)
    places = [int(start, 16) + i for start, size in sections for i in range(int(size, 16))]
    generator = random.Random(1)
    for number in range(60):
        content = bytearray(whole)
        for place in places if number < 2 else generator.sample(places, 4):
            content[place] = [0, 0xff][number] if number < 2 else generator.randrange(256)
        Path(f"{number}.so").write_bytes(content)
    output = record(mode, stacks(), *(f"damaged:./{name}.so" for name in ["a", *range(60)])).stdout
    truth, *found = [fault.row for fault in announced("run", output)[1::2]]
    assert len(found) == 60 and truth["stack_end"] == "whole"
    for row in found:
        assert functions(row) == functions(truth)[:len(row["stack"])]
        assert (row["stack_end"] == "whole") == (len(row["stack"]) == len(truth["stack"]))
    assert 10 < sum(row["stack_end"] == "cut-short" for row in found) < 60


@modes
def test_generated_code(mode):
    output = record(mode, stacks("-fno-omit-frame-pointer"), "generated").stdout
    (fault,) = announced("run", output)
    os.unlink(f"/tmp/perf-{fault.row['pid']}.map")
    assert fault.row["stack_end"] == "whole"
    assert functions(fault.row)[1:5] == ["touch", "made_at_run_time", "generated", "main"]
    assert "perf map" not in pagein("report", "run").stdout

    record(mode, stacks("-fno-omit-frame-pointer"), "generated-unnamed")
    assert "--perf-basic-prof" in pagein("report", "run").stdout


@modes
def test_no_byte_of_a_stack_reaches_the_recording(mode):
    check_whole("run", record(mode, stacks(), "secret").stdout, ["secret"])
    bodies = b"".join(zstandard.decompress(batch.body) for batch in read("run").batches)
    assert b"touch_pages" in bodies and b"SECRET" not in bodies


def test_pythons_frames():
    result = record("tracepoints", PYTHON, SCRIPT)
    check_script("run", result.stdout)
    assert result.stderr == ""
    frames = [frame for stack in rows_by("stack") for frame in stack["frames"]]
    assert {"function": "touch", "file": str(SCRIPT), "source": str(SCRIPT), "line": 28} in frames
    assert ";<module> (script.py);main;Shelf.größe;" in pagein(
        "export", "run", "--format", "folded", "-o", "-").stdout
    # The interpreter's own start has them too.
    assert any("_find_and_load" in functions(row) for row in faults("run", "--until", "1s"))


def test_a_running_python():
    needs_ebpf()
    with start(PYTHON, SCRIPT, "wait") as process:
        assert process.stdout.readline() == "ready\n"
        with start(PROBE, "--pid", process.pid, "--stacks", 200, "-o", "run") as probe:
            assert "recording with" in probe.stderr.readline()
            output, _ = process.communicate("\n")
    check_script("run", output)


def test_an_unknown_python_has_native_frames_and_one_message():
    program = Path(PYTHON).resolve()
    table = run("readelf", "-W", "--dyn-syms", "-S", program).stdout
    address = int(re.search(r": (\w+) .* Py_Version\n", table)[1], 16)
    start_address, offset = re.search(r"\.rodata +\w+ +(\w+) (\w+)", table).groups()
    content = bytearray(program.read_bytes().replace(b"xdebugpy", b"xdebug??"))
    content[address - int(start_address, 16) + int(offset, 16) + 2] = 99
    Path("python").write_bytes(content)
    Path("python").chmod(0o755)
    result = record("tracepoints", "sh", "-c", "./python -c pass; ./python -c pass")
    assert result.stderr.count("\n") == 1 and "only native frames" in result.stderr
    rows = [row for row in faults("run") if row["stack"]]
    assert not any(map(script_frames, rows))
    assert any("_PyEval_EvalFrameDefault" in functions(row) for row in rows)


def test_perf_events_say_that_they_lack_pythons_frames():
    assert record("perf", PYTHON, "-c", "pass").stderr.count("only native frames") == 1
