"""`pagein huge advise`, against real runs under `pagein huge run`."""

import json
import random
import re
import shlex
import sys
from pathlib import Path

import pytest

from support.abilities import lacks, needs_ebpf
from support.huge import (ALLOCATORS, HUGE, MIB, THP, allocator, big_text, heaps, measurements,
                          needs_madvise_mode)
from support.programs import PAGE, PAGEIN, ROOT, fixture, pagein, run

TOTAL = 48 * MIB


def advise(*command, options=()):
    pagein("record", "-o", "run.pagein", *options, "--", *command)
    return json.loads(pagein("huge", "advise", "--json", "run.pagein").stdout)


def area(advice, kind):
    return next(row for row in advice["areas"] if row["kind"] == kind)


def random_steps(seed):
    draw = random.Random(seed)
    steps = []
    for _ in range(4):
        size = int(2 ** draw.uniform(10, 23))
        steps += [draw.choice(["fill", "zeroed", "aligned"]), draw.randrange(8, 24) * MIB, size]
    steps[6:6] = draw.choice([[], ["thread"]])
    return steps


@needs_madvise_mode
@pytest.mark.parametrize("bits, steps, verdict", [
    (64, ["fill", 8 * MIB, MIB], "dense"),
    (64, ["fill", TOTAL, TOTAL], "dense"),
    (64, ["grow", TOTAL, MIB], "dense"),
    (64, ["fill", TOTAL, MIB, "free", 0, 1, "fill", TOTAL, 1000], "dense"),
    (32, ["fill", TOTAL, 3 * MIB, "thread", "fill", TOTAL, 1000], "dense"),
    (64, ["sparse", TOTAL, MIB], "sparse"),
    (64, ["thread", "sparse", TOTAL, 100000], "sparse"),
    *[(64, random_steps(seed), "dense") for seed in range(3)],
])
def test_the_prediction_is_within_a_tenth(bits, steps, verdict):
    command = [heaps(bits), *steps, "measure"]
    advice = advise(*command)
    [plain] = measurements(run(*command).stdout)
    [huge] = measurements(pagein("huge", "run", *command).stdout)
    heap = area(advice, "heap")
    assert heap["used_bytes"] == pytest.approx(plain.anonymous, rel=0.1)
    assert heap["predicted_bytes"] == pytest.approx(huge.anonymous, rel=0.1)
    assert heap["reason"] == advice["reason"] == verdict
    assert (advice["command"] is None) == (verdict == "sparse")
    assert [row["kind"] for row in advice["areas"]] == ["heap", "text"]


@needs_madvise_mode
def test_the_advised_command_gives_python_the_predicted_memory():
    advice = advise(sys.executable, "-S", "-c", "x = [str(i) * 40 for i in range(150000)]; "
                    "print(open('/proc/self/smaps_rollup').read())")
    words = shlex.split(advice["command"])
    assert "--anon" in words
    anonymous = int(re.search(r"Anonymous: +(\d+)", run(PAGEIN, *words[1:]).stdout)[1]) * 1024
    assert advice["predicted_bytes"] == pytest.approx(anonymous, rel=0.1)


def test_a_programs_mappings_are_not_taken_for_a_grown_block():
    """Python maps its arenas, which hold the strings, right above the list that realloc grows."""
    advice = advise(sys.executable, "-S", "-c", "x = [str(i) * 40 for i in range(200000)]")
    assert area(advice, "heap")["used_bytes"] < 8 * MIB
    assert area(advice, "anon")["used_bytes"] > 40 * MIB


def test_many_small_mappings_add_up():
    advice = advise(sys.executable, "-S", "-c", """import mmap
x = [mmap.mmap(-1, 2 << 20, mmap.MAP_PRIVATE) for _ in range(16)]
for each in x: each[8::4096] = bytes(512)""")
    assert advice["reason"] == "dense" and area(advice, "anon")["used_bytes"] >= 32 * MIB
    # The command has line ends, and a shell must get the same words from it.
    words = run("bash", "-c", "printf '%s\\0' " + advice["command"]).stdout.split("\0")
    assert "--anon" in words and words[-2].count("\n") == 2


@needs_madvise_mode
def test_the_faults_saved_are_the_kernels():
    def faults(*command):
        script = '"$@"; cat /proc/$$/stat'
        return int(run(*command, "sh", "-c", script, "sh", *steps).stdout.split()[10])
    steps = [heaps(), "fill", TOTAL, MIB]
    assert area(advise(*steps), "heap")["faults_saved"] == pytest.approx(
        faults() - faults(PAGEIN, "huge", "run"), rel=0.02)


def test_a_native_recording_gives_the_same_advice():
    for steps, verdict in (["fill", TOTAL, MIB], "dense"), (["sparse", TOTAL, MIB], "sparse"):
        heap = area(advise(heaps(), *steps, options=["--native"]), "heap")
        assert heap["predicted_bytes"] == pytest.approx(TOTAL, rel=0.1)
        assert heap["reason"] == verdict


@needs_madvise_mode
def test_mappings_at_chosen_addresses_are_promised_what_they_get():
    command = [heaps(), "place", 32 * MIB, 8 * MIB, "place", 16 * MIB, MIB // 4, "measure"]
    advice = advise(*command, options=["--native"])
    [real] = measurements(run(PAGEIN, *shlex.split(advice["command"])[1:]).stdout)
    assert sum(sum(row["regions_by_density"]) for row in advice["areas"]
               if row["kind"] != "text") * HUGE == real.transparent == 13 * HUGE
    assert advice["predicted_bytes"] == pytest.approx(real.anonymous, rel=0.1)
    assert area(advice, "anon")["reason"] == "scattered"
    assert area(advice, "anon")["used_bytes"] == pytest.approx(16 * MIB, rel=0.01)
    assert advise(heaps(), *command[4:], options=["--native"])["reason"] == "scattered"
    assert "mappings that none fits" in pagein("huge", "advise", "run.pagein").stdout


def test_a_sparse_heap_is_refused_in_words():
    heap = area(advise(heaps(), "sparse", TOTAL, MIB), "heap")
    assert heap["density"] == pytest.approx(1 / 16, rel=0.1)
    assert heap["regions_by_density"] == [heap["regions"], 0, 0, 0]
    text = pagein("huge", "advise", "run.pagein").stdout
    assert "no: sparse" in text and "Do not use huge pages" in text and "huge run" not in text


@needs_madvise_mode
@pytest.mark.parametrize("name", ALLOCATORS)
def test_the_advice_holds_under_another_allocator(name):
    program = fixture("heaps", allocator(name))
    advice = advise(program, "fill", 2 * TOTAL, 1000, "measure")
    [real] = measurements(run(PAGEIN, *shlex.split(advice["command"])[1:]).stdout)
    assert advice["predicted_bytes"] == pytest.approx(real.anonymous, rel=0.1) and real.share > 0.9
    assert advise(program, "sparse", 2 * TOTAL, MIB)["advice"] == "no"


@pytest.mark.parametrize("options", [[], ["--native"]], ids=str)
def test_memory_that_is_given_back_in_pieces_is_refused(options):
    if options:
        needs_ebpf()
    if Path(THP, "khugepaged/max_ptes_none").read_text() != "511\n":
        lacks("a khugepaged that fills in any region")
    advice = advise(heaps(), "thin", TOTAL, 32, options=options)
    assert (advice["reason"], advice["command"]) == ("released", None)
    assert advice["refilled_bytes"] == pytest.approx(TOTAL * 31 / 32, rel=0.05)


@pytest.mark.parametrize("is_system_v", [0, 1])
def test_shared_memory_has_a_row_and_counts_once(is_system_v):
    advice = advise(heaps(), "share", TOTAL, is_system_v, "relay", 0, 3)
    assert area(advice, "shared")["used_bytes"] == TOTAL and "--shared" in advice["command"]
    assert advice["used_bytes"] == pytest.approx(TOTAL, rel=0.02)


def test_processes_that_never_live_together_are_not_added_up():
    advice = advise(heaps(), "relay", 8 * MIB, 12)
    assert advice["used_bytes"] == pytest.approx(8 * MIB, rel=0.1)
    assert advice["predicted_bytes"] <= 14 * MIB


def test_a_run_with_a_part_missing_gets_no_verdict():
    advise(heaps(), "fill", TOTAL, MIB)
    Path("cut").write_bytes(Path("run.pagein").read_bytes()[:-20])
    assert "cannot tell" in pagein("huge", "advise", "cut", status=1).stdout


def test_a_small_program_gains_nothing():
    assert advise("true")["reason"] == "small"


def test_intervals_give_the_tlb_entries_of_the_working_set():
    # Writing a page takes a few instructions, and reading all of it some hundred.
    steps = ["fill", 1, 64 * MIB, "sweep", 8 * MIB, 20]
    assert area(advise(heaps(), *steps), "heap")["tlb_entries_small"] is None
    heap = area(advise(heaps(), *steps, options=["--interval", 10 ** 9]), "heap")
    assert heap["tlb_entries_small"] == pytest.approx(64 * MIB // PAGE, abs=4)
    assert heap["tlb_entries_huge"] == pytest.approx(64 * MIB // HUGE, abs=3)
    heap = area(advise(heaps(), *steps[:3], options=["--interval", 10000]), "heap")
    assert 1000 < heap["tlb_entries_small"] < 4000
    assert heap["tlb_entries_huge"] == pytest.approx(heap["tlb_entries_small"] / 512 + 1, abs=1.5)
    assert "TLB huge" in pagein("huge", "advise", "run.pagein").stdout


def test_text_and_mappings_get_their_options_and_words_stay_quoted():
    advice = advise(big_text("-pie"), "code", "map", 16 * MIB, 16 * MIB, "a b'c")
    assert area(advice, "text")["used_bytes"] == pytest.approx(6 * MIB, rel=0.01)
    assert area(advice, "anon")["regions_by_density"] == [0, 0, 0, 8]
    words = shlex.split(advice["command"])
    assert words[:6] == ["pagein", "huge", "run", "--anon", "--text", "--"] and words[-1] == "a b'c"


def test_a_source_without_mappings_is_refused():
    sample = ROOT / "tests/samples/pagein.4242"
    message = pagein("huge", "advise", sample, status=1).stderr
    assert "holds no mappings" in message and "`pagein record`" in message
