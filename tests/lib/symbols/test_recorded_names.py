"""Every recorder, and an import, names the code that gdb or perf would name."""

import collections
import os
import shutil
from pathlib import Path

import pytest

from support.abilities import needs_namespaces, needs_real_time
from support.exports import pprof_top
from support.go import FILL, build_go
from support.naming import by_function
from support.probe import in_arena
from support.programs import ROOT, events, pagein, require, run
from support.recorders import OF_FAULTS, OF_PAGES, UNUSUAL_PAGES, record, unusual


def arena_names(source="run", column="function"):
    rows = in_arena(events(source), "touch", "minor", pages=UNUSUAL_PAGES)
    return collections.Counter(row[column] for row in rows)


@pytest.mark.parametrize("recorder", OF_PAGES)
@pytest.mark.parametrize("build", [
    "clang -g -O2 -fPIE -pie", "gcc -g -gz -O2 -static", "clang -g -gsplit-dwarf -O2 -no-pie",
    "g++ -x c -g -O2 -flto -static-pie", "clang -g -O2 -flto=thin -fuse-ld=lld",
    "gcc -g -O2 -fuse-ld=mold -Wl,--compress-debug-sections=zstd"])
def test_usual_builds_with_stacks(recorder, build):
    require(build.split()[0])
    Path("other.c").write_text("int other(int n) { return n * n; }")
    run(*build.split(), "-D_GNU_SOURCE", "-pthread", "-fno-omit-frame-pointer",
        "-fno-optimize-sibling-calls", ROOT / "tests/fixtures/unusual.c", "other.c", "-o", "app")
    assert record(recorder, "./app", "plain", stacks=True).stderr == ""
    (stack, count), = arena_names(column="stack").items()
    assert count == UNUSUAL_PAGES and stack.startswith("filler") and "main" in stack.split(";")


@pytest.mark.parametrize("recorder", OF_PAGES)
def test_a_stripped_go_program(recorder):
    build_go()
    record(recorder, "./app", env={**os.environ, "GODEBUG": "asyncpreemptoff=1"})
    assert by_function("run")[FILL] >= 290


@pytest.mark.parametrize("recorder", OF_PAGES)
def test_code_that_was_replaced_with_a_copy(recorder):
    record(recorder, unusual(), "copied")
    assert arena_names() == {"filler": 2 * UNUSUAL_PAGES}


@pytest.mark.parametrize("recorder", OF_FAULTS)
@pytest.mark.parametrize("stacks", [False, True])
def test_the_vdso(recorder, stacks):
    record(recorder, unusual(), "vdso", stacks=stacks)
    (name, count), = arena_names().items()
    assert name in ("time", "__vdso_time") and count == UNUSUAL_PAGES


@pytest.mark.parametrize("recorder", OF_PAGES)
@pytest.mark.parametrize("stacks", [False, True])
def test_generated_code_keeps_its_name_once_the_map_is_gone(recorder, stacks):
    perf_map = record(recorder, unusual(), "generated", stacks=stacks).stdout.strip()
    try:
        pagein("import", "run", "-o", "kept")
    finally:
        os.remove(perf_map)
    assert arena_names("kept") == {"generated store": UNUSUAL_PAGES}


def test_an_offset_in_perfs_stack_is_not_taken_for_an_address():
    Path("padding.c").write_text(
        'void never_called(void) { __asm__ volatile(".fill 5 << 20, 1, 0x90"); }')
    record("import", unusual("-no-pie", os.path.abspath("padding.c")), "plain", stacks=True)
    assert arena_names() == {"filler": UNUSUAL_PAGES}


# The probe's catcher can be held up for a few milliseconds, and then says that it missed a binary.
# This script waits for that thread alone. The main thread mostly comes too late all the same.
AWAIT_CATCHER = """for task in /proc/$RECORDER/task/*; do
    read name <$task/comm
    while [ "$name" = catcher ]; do
        read place <$task/wchan
        case $place in *ep_poll*|*epoll*) break; esac
    done
done"""


def two_builds(*flags):
    """They have one size, and their functions one address."""
    for name in "alpha", "omega":
        shutil.copy(unusual(f"-Dfiller={name}", *flags), name)


@pytest.mark.parametrize("recorder", ["valgrind", "tracepoints", "perf"])
@pytest.mark.parametrize("put, flags", [("install", ()), ("cp", ()),
                                        ("cp", ("-Wl,--build-id=none",))])
def test_two_builds_at_one_path(recorder, put, flags):
    needs_real_time()
    two_builds(*flags)
    said = record(recorder, "taskset", "-c", min(os.sched_getaffinity(0)), "sh", "-c",
                  f"""RECORDER=$PPID; for build in alpha omega; do
                          {put} $build app; ./app plain; {AWAIT_CATCHER}
                      done; rm app""").stderr
    assert (arena_names(), said) == ({"alpha": UNUSUAL_PAGES, "omega": UNUSUAL_PAGES}, "")


def test_two_builds_at_one_path_in_a_run_of_functions():
    two_builds()
    pagein("record", "--functions", "-o", "run", "sh", "-c",
           "install alpha app; ./app plain; install omega app; ./app plain")
    assert {"alpha", "omega"} <= set(pagein("report", "run", "--by", "function").stdout.split())


@pytest.mark.parametrize("recorder", ["tracepoints", "perf"])
def test_a_program_whose_mount_namespace_ends_with_it(recorder):
    needs_namespaces()
    needs_real_time()
    os.mkdir("inside")
    Path("await").write_text(AWAIT_CATCHER)
    Path("end.c").write_text('#include <stdlib.h>\n'
                             '__attribute__((destructor)) void end(void) { system(". ./await"); }')
    record(recorder, "unshare", "--mount", "sh", "-c",
           f"""mount -t tmpfs none inside; cp {unusual(os.path.abspath("end.c"))} inside
               RECORDER=$PPID exec inside/unusual plain""")
    assert arena_names() == {"filler": UNUSUAL_PAGES}


@pytest.mark.parametrize("recorder", ["tracepoints", "perf"])
def test_a_binary_that_was_missed_is_said_and_not_misnamed(recorder):
    two_builds()
    said = record(recorder, "sh", "-c", """kill -STOP $PPID
        while grep -q '^State:.[^T]' /proc/$PPID/task/*/status; do :; done
        install alpha app; ./app plain; install omega app; kill -CONT $PPID""").stderr
    assert arena_names() == {"": UNUSUAL_PAGES}
    assert f"names are missing from the code of {os.path.abspath('app')}" in said


def test_pprof_can_name_a_stripped_program_later():
    run("strip", unusual(), "-o", "unusual")
    record("perf", "./unusual", "plain")
    pagein("export", "run", "--format", "pprof", "-o", "profile")
    assert "filler" not in pprof_top("profile", "-symbolize=none")
    assert pprof_top("profile", unusual())["filler"][0] == UNUSUAL_PAGES
