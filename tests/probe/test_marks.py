"""PAGEIN_MARK at native speed, under every recorder."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from support.abilities import needs_ebpf
from support.probe import PROBE
from support.programs import PAGEIN, ROOT, events, fixture, pagein, require, run
from support.recorders import OF_PAGES, record, start
from support.sample_runs import report

LONG = "a mark: longer than any thread's name, café "
ASKING = {"PAGEIN_MARKS": "1"}


def marks():
    return [mark["name"] for mark in report("run")["marks"]]


@pytest.mark.parametrize("recorder", OF_PAGES)
@pytest.mark.parametrize("flags", [(), ("-m32",), ("-static",)], ids=" ".join)
def test_a_span_holds_exactly_its_own_pages(recorder, flags):
    record(recorder, fixture("loop", *flags), "rounds", "long", "run",
           env=os.environ | (ASKING if recorder == "import" else {}))
    assert marks() == ["start", "end"] * 4 + [LONG, "start", "end"]
    rows = events("run", "--from", "start", "--until", "end")
    assert sum(row["function"] == "mix" and row["access"] != "exec" and row["mapping"] == "[anon]"
               for row in rows) == 2
    if recorder != "valgrind":
        assert len(rows) == 2
        assert not events("run", "--from", LONG, "--until", "end")


def test_marks_come_through_a_launcher_that_clears_the_environment():
    record("perf", "env", "-i", fixture("loop"), "rounds")
    assert marks() == ["start", "end"] * 4


def test_a_recording_of_functions():
    pagein("record", "--functions", "-o", "run", "--", fixture("loop"), "long", "run")
    before, after = ([row["function"] for row in report("run", option, LONG)["functions"]]
                     for option in ("--until", "--from"))
    assert ("main" in before, "mix" in before, "main" in after, "mix" in after) == (
        True, False, False, True)


def test_a_recording_of_files():
    pagein("record", "--files", "-o", "run", "--", fixture("loop"), "long", "read")
    assert marks() == [LONG]
    assert "/dev/zero" in pagein("dump", "run", "--files", "--from", LONG).stdout
    assert "/dev/zero" not in pagein("dump", "run", "--files", "--until", LONG).stdout


def watch_prctl_calls(pid):
    tracer = start(require("strace"), "-f", "-e", "prctl", "-o", "calls", "-p", pid)
    assert "attached" in tracer.stderr.readline()
    return tracer


def test_a_running_process_makes_marks_only_while_it_is_recorded():
    needs_ebpf()
    with start(fixture("loop"), "long", "wait", "rounds", "wait", "rounds") as loop:
        assert loop.stdout.readline() == "ready\n"
        with start(PROBE, "--pid", loop.pid, "-o", "run") as probe:
            assert "recording with" in probe.stderr.readline()
            print(file=loop.stdin, flush=True)
            assert loop.stdout.readline() == "ready\n"
            probe.send_signal(signal.SIGINT)
        with watch_prctl_calls(loop.pid):
            loop.communicate("\n")
    assert marks() == ["start", "end"] * 4
    assert "PR_GET_NAME" in Path("calls").read_text()  # the program's own, at its end
    assert "PR_SET_NAME" not in Path("calls").read_text()


def test_a_program_that_is_mapped_shared_is_not_written_to():
    needs_ebpf()
    shutil.copy(fixture("loop"), "loop")
    record("tracepoints", "sh", "-c", './loop touch; /usr/bin/python3 -c "$0"', """
import mmap, os, subprocess, sys
fd = os.open("loop", os.O_RDWR)
maps = [mmap.mmap(fd, 4096, offset=at) for at in range(0, os.fstat(fd).st_size - 4096, 4096)]
os.close(fd)
open("mapped", "w").close()
while b"mapped" not in subprocess.run([os.environ["P"], "dump", "--files", "run"],
                                      capture_output=True).stdout:
    pass""", env=os.environ | {"P": str(PAGEIN)})
    assert Path("loop").read_bytes() == fixture("loop").read_bytes()


def test_a_mark_is_a_few_instructions_when_nothing_records():
    Path("many.c").write_text("""#include <pagein.h>
        int main(int argc, char **argv) {
            for (long i = 0; i < 100000 * argc; i++) PAGEIN_MARK(argv[0]);
            return 0; }""")
    run("gcc", "-O2", "-I", ROOT / "agent/include", "many.c", "-o", "many")
    counts = []
    for words in [], ["more"]:
        log = run(require("valgrind"), "--tool=lackey", "./many", *words, env={}).stderr
        counts.append(int(log.split("guest instrs:")[1].split()[0].replace(",", "")))
    assert 5 <= (counts[1] - counts[0]) / 100000 <= 25
    assert run(require("strace"), "-e", "prctl", "./many").stderr.count("prctl") == 1


@pytest.mark.parametrize("compiler", ["gcc -std=c89", "gcc -DNVALGRIND", "g++ -x c++", "clang",
                                      "clang++ -x c++ -flto -fuse-ld=lld"])
def test_the_header_suits_any_program(compiler):
    Path("one.c").write_text("#include <unistd.h>\n#include <pagein.h>\nvoid two(void);\n"
                             'int main(void) { PAGEIN_MARK("one"); two(); return 0; }\n')
    Path("two.c").write_text('#include <pagein.h>\nvoid two(void) { PAGEIN_MARK("two"); }\n')
    Path("three.c").write_text("#include <pagein.h>\nint three;\n")
    name, *flags = compiler.split()
    run(require(name), *flags, "-O2", "-Wall", "-Wextra", "-Wpedantic", "-Werror",
        "-Wl,--gc-sections", "-I", ROOT / "agent/include", "one.c", "two.c", "three.c", "-o", "app")
    record("perf", "./app")
    assert marks() == ([] if "NVALGRIND" in compiler else ["one", "two"])
