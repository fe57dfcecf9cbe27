"""pagein-probe --interval, against a program whose hot and cold pages are known.

A machine may run DAMON, which clears some pages' accessed bits at any moment. So these tests judge
a page by what most rounds say of it. Without a flush, a hot page looks idle in nearly all of them.
"""

import os
import re
from pathlib import Path

import pytest

from support import format
from support.abilities import needs_ebpf
from support.probe import PROBE
from support.programs import PAGE, run, wait_for
from support.sampled import SWEPT_ROUNDS, huge_kib, sample_fixture  # noqa: F401
from support.usages import part_start, rounds_of, runs, usual


def one_cpu():
    return "taskset", "--cpu-list", min(os.sched_getaffinity(0))


@pytest.mark.parametrize("hot_count, verb, prefix", [
    (64, "rests", ()), (1000, "rests", ()), (64, "rests", one_cpu()), (64, "unmaps", ()),
    (64, "discards", ())])
def test_pages_that_stay_in_the_tlb_are_seen_hot(sample, hot_count, verb, prefix):
    rounds = sample(verb, f"private:4096:{hot_count}", probe_prefix=prefix).await_swept_rounds()
    assert usual(rounds, 0, 4096) == f"{hot_count}A {4096 - hot_count}I"
    assert not any("A" in each.part(0, 4096)[hot_count:] for each in rounds)


def test_every_kind_of_memory_in_a_small_process(sample):
    sampled = sample("shared:1024:64", "locked:512:64", "zeroes:128:10", "huge-zeroes:1024:10",
                     "dev-zero:256:64", "file:1024:64", "huge:2048:64", attaches=False)
    rounds = sampled.await_swept_rounds()
    assert usual(rounds, 0, 1024) == "64A 960I"
    assert usual(rounds, 1, 512) == "64A 448I"
    assert usual(rounds, 2, 128) == "128."
    assert usual(rounds, 3, 1024) in ("1024 ", "1024.")
    assert usual(rounds, 4, 256) == "64A 192I"
    assert re.fullmatch(r"64A( \d+[I. ])+", usual(rounds, 5, 1024))  # The machine may evict some.
    assert usual(rounds, 6, 2048) == ("512A 1536I" if huge_kib(sampled.pid) else "64A 1984I")


def test_each_process_has_its_own_use_of_what_a_fork_shares(sample):
    sampled = sample("forks", "private:1024:64", "shared:1024:100", attaches=False)
    rounds = sampled.await_swept_rounds()
    assert (usual(rounds, 0, 1024), usual(rounds, 1, 1024)) == ("64A 960I", "100A 924I")
    rounds = sampled.await_rounds(SWEPT_ROUNDS, pid=sampled.child, choose=lambda rounds: [
        each for each in rounds if each.part(1, 101) == "A" * 100 + "I"])
    assert (usual(rounds, 0, 1024), usual(rounds, 1, 1024)) == ("1024I", "100A 924I")
    first = rounds_of(sampled.recording, sampled.child)[0]
    assert runs(first.part(0, 1024)) == "1024I"


def test_a_child_in_the_same_address_space_hides_nothing(sample):
    sampled = sample("spawns", "private:1024:64")
    assert usual(sampled.await_swept_rounds(), 0, 1024) == "64A 960I"
    assert rounds_of(sampled.recording, sampled.child) == []


def test_the_first_round_comes_at_once_and_the_last_at_the_end(sample):
    sampled = sample("private:1024:0", interval="3600s")
    sampled.await_rounds(1)
    for page in range(10):
        sampled.ask(f"touch {part_start(0) + page * PAGE}")
    assert sampled.stop() == ""
    recording = format.read("run")
    assert recording.header.facts >> format.pb.FACT_SAMPLES & 1
    first, last = (each.part(0, 1024) for each in rounds_of(recording, sampled.pid))
    assert runs(first) == "1024U"
    assert "A" in last[:10] and runs(last[10:]) == "1014I"


def test_the_first_round_after_an_exec_knows_what_was_accessed(sample):
    sampled = sample("private:1024:0", interval="3600s")
    sampled.await_rounds(1)
    print("exec", file=sampled.program.stdin, flush=True)
    wait_for(lambda: Path(f"/proc/{sampled.pid}/comm").read_text() == "cat\n", "the exec")
    assert sampled.ask("echo") == "echo\n"
    sampled.stop()
    (first,) = rounds_of(format.read("run"), sampled.pid)
    assert first.letters.count("A") > first.letters.count("I") + first.letters.count("U")


def test_a_run_without_an_interval_has_no_samples():
    needs_ebpf()
    run(PROBE, "-o", "run", "--", "true")
    recording = format.read("run")
    assert not recording.header.facts >> format.pb.FACT_SAMPLES & 1
    assert recording.notes("sample") == []


def test_a_sparse_terabyte_is_sampled_where_it_has_pages(sample):
    step = 1 << 24
    sampled = sample(f"sparse:{16 * step}:1", attaches=False)
    blocks = sampled.await_swept_rounds()[-1].blocks
    first = part_start(0) // PAGE
    assert [page - first for page in blocks if first <= page < first + 16 * step] == [
        i * step for i in range(16)]


def test_without_the_right_to_flush_nothing_is_called_idle(sample):
    sampled = sample("private:1024:64", probe_prefix=("setpriv", "--bounding-set", "-sys_nice"))
    rounds = sampled.await_rounds(5)
    assert not any("I" in each.letters for each in rounds)
    said = sampled.stop()
    assert said.count("cannot sample process") == 1 and "CAP_SYS_NICE" in said
