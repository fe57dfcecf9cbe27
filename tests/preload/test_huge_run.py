"""`pagein huge run` and `show`, against the kernel's own sums."""

import json
import os
import re
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import pytest

from support.abilities import lacks, needs_namespaces, needs_root
from support.huge import (ALLOCATORS, HUGE, MIB, THP, allocator, big_text, heaps, measurements,
                          needs_madvise_mode, waiting)
from support.programs import BUILD, PAGEIN, fixture, install_pagein, pagein, require, run

pytestmark = needs_madvise_mode

TOTAL = 256 * MIB
DISABLE_THP = "import ctypes, os, sys; ctypes.CDLL(None).prctl(41, 1, 0, 0, 0); " \
              "os.execv(sys.argv[1], sys.argv[1:])"


def huge_run(*words, **options):
    return pagein("huge", "run", *words, **options)


def measured(*words, **options):
    result = huge_run(*words, **options)
    assert result.stderr == ""
    return measurements(result.stdout)


@pytest.mark.parametrize("bits", [64, 32])
@pytest.mark.parametrize("where", [[], ["thread"]], ids=["main", "thread"])
def test_every_shape_of_heap_is_covered(bits, where):
    for way, size in [("fill", 200), ("fill", MIB), ("fill", 3 * MIB), ("fill", 33 * MIB),
                      ("zeroed", 64 * MIB), ("aligned", 64 * MIB), ("grow", MIB)]:
        [memory] = measured(heaps(bits), *where, way, TOTAL // 2, size, "measure")
        assert memory.share > 0.995, (way, size)
        assert memory.anonymous < TOTAL // 2 * 1.15, (way, size)


@pytest.mark.parametrize("bits", [64, 32])
def test_the_first_byte_is_covered_where_the_tunable_alone_fails(bits):
    steps = [heaps(bits), "fill", 1, 64, "measure", "fill", 8 * MIB, MIB, "measure"]
    first, later = measured(*steps)
    assert first.transparent == HUGE and later.share > 0.98
    alone = run(*steps, env={**os.environ, "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"})
    assert measurements(alone.stdout)[1].share < 0.5


@pytest.mark.parametrize("bits", [64, 32])
def test_the_heap_is_covered_where_glibc_ignores_its_tunable(bits):
    ignored = ["env", "GLIBC_TUNABLES=glibc.malloc.hugetlb=0", heaps(bits)]
    for size in 200, 3 * MIB, 40 * MIB:
        assert measured(*ignored, "fill", 120 * MIB, size, "measure")[0].share > 0.98
        assert measured(*ignored, "thread", "fill", 120 * MIB, size, "measure")[0].share > 0.98


@pytest.mark.parametrize("by_prctl", [True, False])
def test_huge_pages_on_advice_only_where_the_general_setting_says_always(by_prctl):
    """This machine's mode, madvise, acts alike. Only the files that tell of it are replaced."""
    needs_namespaces()
    Path("general").write_text("[always] madvise never\n")
    Path("size").write_text("always inherit [madvise] never\n")
    mounts = f"mount --bind general {THP}/enabled"
    if by_prctl and run(heaps(), "except-advised", "true", status=None).returncode:
        lacks("PR_THP_DISABLE_EXCEPT_ADVISED")
    if not by_prctl and not Path(THP, "hugepages-2048kB").exists():
        lacks("a setting for each size of huge page")
    if not by_prctl:
        mounts += f"; mount --bind size {THP}/hugepages-2048kB/enabled"
    for where in [], ["thread"]:
        result = run("unshare", "--mount", "sh", "-ec", f'{mounts}; exec "$@"', "sh",
                     *[heaps(), "except-advised"] * by_prctl, PAGEIN, "huge", "run", heaps(),
                     *where, "fill", 48 * MIB, 1000, "measure")
        assert result.stderr == "" and measurements(result.stdout)[0].share > 0.95


def test_children_of_both_sizes_are_covered():
    steps = f"fork fill {64 * MIB} {MIB} measure"
    found = measured("sh", "-c", f"{heaps(32)} {steps} && env {heaps(64)} {steps}")
    assert [memory.share > 0.95 for memory in found] == [True, True]


@pytest.mark.parametrize("where", [[], ["thread"]], ids=["main", "thread"])
@pytest.mark.parametrize("from_oldest", [0, 1])
@pytest.mark.parametrize("size", [MIB, 3 * MIB, 64 * MIB])
def test_large_blocks_go_back_though_a_newer_one_lives(where, from_oldest, size):
    _, freed, again = measured(heaps(), *where, "fill", TOTAL, size, "fill", 1, 100000, "measure",
                               "free", 1, from_oldest, "measure", "fill", TOTAL, size, "measure")
    assert freed.anonymous < 24 * MIB
    assert again.share > 0.995


@pytest.mark.parametrize("where", [[], ["thread"]], ids=["main", "thread"])
@pytest.mark.parametrize("from_oldest", [0, 1])
def test_small_blocks_go_back(where, from_oldest):
    freed, again = measured(heaps(), *where, "fill", TOTAL, 5000, "free", 0, from_oldest, "measure",
                            "fill", TOTAL, 5000, "measure")
    assert freed.anonymous < 36 * MIB and again.share > 0.995


@pytest.mark.parametrize("bits, seed", [(64, 1), (64, 3), (32, 5)])
def test_random_use_by_two_threads_loses_no_content(bits, seed):
    assert measured(heaps(bits), "churn", 600, seed, "measure")[0].share > 0.95


def test_the_users_settings_are_kept():
    given = {"LD_PRELOAD": "libz.so.1", "GLIBC_TUNABLES": "glibc.malloc.arena_max=3",
             "ASAN_OPTIONS": "verify_asan_link_order=0"}
    result = huge_run("sh", "-c", "env; cat /proc/$$/maps", env={**os.environ, **given})
    assert "\nGLIBC_TUNABLES=glibc.malloc.arena_max=3:glibc.malloc.hugetlb=1\n" in result.stdout
    assert re.search(r"/libz\.so\.1.*\n", result.stdout) and "/x86_64/libpagein" in result.stdout
    assert result.stderr == ""

    result = huge_run(heaps(), "fill", 64 * MIB, MIB, "measure",
                      env={**os.environ, "GLIBC_TUNABLES": "glibc.malloc.mmap_threshold=65536"})
    assert "your glibc.malloc.mmap_threshold is kept" in result.stderr
    assert measurements(result.stdout)[0].share < 0.5


def test_it_can_be_nested():
    result = huge_run(PAGEIN, "huge", "run", "printenv", "LD_PRELOAD", "GLIBC_TUNABLES")
    assert result.stdout.count("libpagein-huge") == result.stdout.count("hugetlb") == 1


@pytest.mark.parametrize("folder, problem", [("my tools", None), ("a:b", "no colon")])
def test_an_installation_is_found_through_a_link(tmp_path, folder, problem):
    shutil.copytree(BUILD / "libexec/pagein/huge", tmp_path / folder / "libexec/pagein/huge",
                    symlinks=True)
    Path("link").symlink_to(install_pagein(tmp_path / folder))
    result = run("./link", "huge", "run", heaps(32), "fill", 64 * MIB, MIB, "measure")
    assert (measurements(result.stdout)[0].share > 0.99) == (not problem)
    assert problem in result.stderr if problem else result.stderr == ""


def test_static_programs_are_named_and_still_run():
    for flags in ["-static"], ["-static-pie"], ["-static", "-m32"]:
        static = fixture("heaps", *flags)
        for starter in [], ["env"], ["sh", "-c", '"$@"; true', "sh"]:
            result = huge_run(*starter, static, "measure")
            assert result.stderr.count(f"{static}: is statically linked") == 1
            assert measurements(result.stdout)
    Path("script").write_text(f"#!{static} measure\n")
    Path("script").chmod(0o755)
    assert "./script: is statically linked" in huge_run("./script").stderr
    spawn = f"import os; os.waitpid(os.posix_spawn('{static}', ['x', 'measure'], os.environ), 0)"
    assert "is statically linked" in huge_run(sys.executable, "-c", spawn).stderr


def test_a_cleared_environment_is_named():
    assert "started without pagein's LD_PRELOAD" in huge_run("env", "-i", "true").stderr


@pytest.mark.parametrize("name", ALLOCATORS)
def test_the_heap_of_another_allocator_is_covered(name):
    preload = f"LD_PRELOAD={allocator(name)}:{BUILD}/libexec/pagein/huge/x86_64/libpagein-huge.so"
    for words in ["env", preload, heaps()], [fixture("heaps", allocator(name))]:
        for steps in ["fill", TOTAL // 2, 1000], ["thread", "fill", TOTAL // 2, 3 * MIB]:
            [memory] = measured(*words, *steps, "measure")
            assert memory.share > 0.9, steps
    assert measured(fixture("heaps", allocator(name)), "churn", 200, 1, "measure")


def test_an_allocator_that_goes_straight_to_the_kernel_is_named_and_still_works():
    result = huge_run(fixture("heaps", "-fsanitize=address"), "thread", "grow", 40 * MIB, 4 * MIB,
                      "free", 0, 0, "measure")
    assert re.fullmatch(r".* heaps: has another allocator, in \S*libasan.*\n", result.stderr)
    assert measurements(result.stdout)


@pytest.mark.parametrize("is_system_v", [0, 1])
def test_shared_memory_is_covered_on_request(is_system_v):
    if "[deny]" in Path(THP, "shmem_enabled").read_text():
        lacks("huge pages for shared memory")
    with waiting("--shared", heaps(), "share", 32 * MIB, is_system_v) as (process, _):
        assert "ShmemPmdMapped:    32768 kB" in Path(
            f"/proc/{process.pid}/smaps_rollup").read_text()
        assert show(process.pid)["shared"]["huge_bytes"] == 32 * MIB


def test_the_message_on_a_static_program_agrees_with_its_report():
    said = huge_run("--report", fixture("heaps", "-static"), "fill", 40 * MIB, 1000).stderr
    assert "only a part of its heap" in said and "stays in small pages" not in said


@pytest.mark.parametrize("launcher", [[], ["setpriv", "--no-new-privs"]], ids=str)
def test_file_capabilities_are_named(launcher):
    needs_root("give a program capabilities")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        shutil.copytree(BUILD / "libexec/pagein/huge", f"{folder}/libexec/pagein/huge",
                        symlinks=True)
        run(require("setcap"), "cap_net_raw=ep", shutil.copy(heaps(), folder))
        result = run(*launcher, install_pagein(folder), "huge", "run", "./heaps",
                     "measure", cwd=folder, user=65534)
    assert "./heaps: has file capabilities" in result.stderr and measurements(result.stdout)


def test_python_is_not_taken_for_another_allocator_and_anon_covers_it():
    code = "x = [str(i) for i in range(1000000)]; print(open('/proc/self/smaps_rollup').read())"

    def share(*options):
        result = huge_run(*options, sys.executable, "-c", code)
        assert result.stderr == ""
        sizes = dict(re.findall(r"(\w+): +(\d+)", result.stdout))
        return int(sizes["AnonHugePages"]) / int(sizes["Anonymous"])
    assert share() < 0.5 and share("--anon") > 0.95


def test_anon_covers_the_programs_own_mappings():
    for size in MIB // 4, MIB, 16 * MIB:
        assert measured(heaps(), "map", 64 * MIB, size, "measure")[0].share < 0.1
        for bits in 64, 32:
            assert measured("--anon", heaps(bits), "map", 64 * MIB, size, "measure")[0].share > 0.99


def test_thp_switched_off_for_the_process_is_named():
    result = run(sys.executable, "-c", DISABLE_THP, PAGEIN, "huge", "run", heaps(), "measure")
    assert "switched off for this process" in result.stderr
    assert measurements(result.stdout)[0].transparent == 0


@pytest.mark.parametrize("options", [[], ["--report"]])
def test_the_status_is_the_commands(options):
    huge_run(*options, "sh", "-c", "exit 7", status=7)
    assert "cannot run nothing-here" in huge_run(*options, "nothing-here", status=127).stderr
    with waiting(*options, heaps()) as (process, _):
        process.terminate()
        assert process.wait() == -signal.SIGTERM


def test_the_report_gives_each_process_at_its_peak():
    result = huge_run("--report", "sh", "-c",
                      f"{heaps()} fill {TOTAL} {MIB} measure free 0 0; "
                      f"{heaps(32)} fill {8 * MIB} 64 map {64 * MIB} {MIB} measure; true")
    rows = re.findall(r"heaps \(\d+\): heap ([\d.]+)% in huge pages \(([\d.]+) MiB", result.stderr)
    assert len(rows) == 2
    for (percent, size), memory in zip(rows, measurements(result.stdout)):
        assert float(percent) == pytest.approx(100 * memory.share, abs=0.3)
        assert float(size) == memory.transparent / MIB
    assert "all 3 processes" in result.stderr and "(add --anon)" in result.stderr


def show(pid):
    return json.loads(pagein("huge", "show", "--json", pid).stdout)


@pytest.mark.parametrize("flags", [["-no-pie"], ["-pie"], ["-m32"]])
def test_text_is_covered_and_still_runs(flags):
    with waiting("--text", big_text(*flags), "code") as (process, lines):
        assert measurements(lines[0])[0].transparent >= 4 * HUGE
        assert show(process.pid)["code"]["huge_bytes"] >= 3 * HUGE
    assert "its code stays in small pages" in huge_run("--text", heaps(), "measure").stderr


def test_show_finds_the_split_pages_and_agrees_with_pmap():
    with waiting(heaps(), "fill", 1, 40 * MIB, "split", 3, 0, "split", 7, 0) as (process, lines):
        shown = show(process.pid)
        text = pagein("huge", "show", process.pid).stdout
        pmap = run(require("pmap"), "-x", process.pid).stdout
    runs = {int(row["address"], 16): row for row in shown["runs"]}
    third, seventh = (int(line, 16) for line in lines[:2])
    assert [(runs[at]["page_bytes"], runs[at]["size_bytes"], runs[at]["resident_bytes"])
            for at in (third - 3 * HUGE, third, third + HUGE, seventh)] == [
        (HUGE, 3 * HUGE, 3 * HUGE), (4096, HUGE, HUGE), (HUGE, 3 * HUGE, 3 * HUGE),
        (4096, HUGE, HUGE)]
    mappings = re.findall(r"^([0-9a-f]{16}) +(\d+) +(\d+)", pmap, re.M)
    assert len(mappings) > 10
    for start, size, resident in ((int(a, 16), int(b) << 10, int(c) << 10) for a, b, c in mappings):
        within = [row for at, row in runs.items() if start <= at < start + size]
        assert sum(row["size_bytes"] for row in within) == size
        assert sum(row["resident_bytes"] for row in within) == resident
    [memory] = measurements(lines[2])
    assert shown["heap"]["huge_bytes"] == memory.transparent
    assert shown["heap"]["huge_share"] == pytest.approx(memory.share, abs=0.005)
    assert re.search(rf"{third + HUGE:#x} +6.0 MiB +6.0 MiB +2 MiB +rw-p +heap", text)
    assert "Heap: 90.4% in huge pages (38.0 MiB of 42.0 MiB)" in text


def test_wrong_usage():
    assert "choose advise, run or show" in pagein("huge", "walk", status=2).stderr
    assert "needs" in pagein("huge", "run", status=2).stderr
    assert "not the number of a process" in pagein("huge", "show", "me", status=2).stderr
    assert "there is no process" in pagein("huge", "show", 2 ** 30, status=1).stderr
