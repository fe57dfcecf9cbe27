"""pagein-probe --interval on processes that are too large for clear_refs, and under load."""

import contextlib
import os
import re
import subprocess
import time

import pytest

from support import format
from support.probe import PROBE
from support.programs import PAGE, run, wait_for
from support.sampled import LARGE, huge_kib, sample_fixture  # noqa: F401
from support.usages import part_start, rounds_by_space, rounds_of, spaces_of, usual


def is_in_huge_page(pid, number):
    """Whether the first page of a part belongs to a huge page, by the kernel's own flags."""
    def word_at(path, index):
        with open(path, "rb", buffering=0) as file:
            return int.from_bytes(os.pread(file.fileno(), 8, index * 8), "little")
    frame = word_at(f"/proc/{pid}/pagemap", part_start(number) // PAGE) % (1 << 55)
    return word_at("/proc/kpageflags", frame) >> 22 & 1


def faults_of(pid):
    with open(f"/proc/{pid}/stat") as file:
        return int(file.read().rsplit(")", 1)[1].split()[7])


def test_a_large_process_is_cleared_by_ranges_and_comes_to_no_harm(sample):
    sampled = sample(f"private:{LARGE}:1000", "shared:1024:64", "locked:512:64", "huge:2048:64",
                     "huge-pieces:1024:64")
    before = huge_kib(sampled.pid), is_in_huge_page(sampled.pid, 4)
    rounds = sampled.await_swept_rounds()
    assert usual(rounds, 0, LARGE) == f"1000A {LARGE - 1000}I"
    assert usual(rounds, 1, 1024) == "64A 960I"
    assert usual(rounds, 2, 64) == "64U"
    assert usual(rounds, 3, 2048) == ("512A 1536I" if before[0] else "64A 1984I")
    assert usual(rounds, 4, 64) == ("64U" if before[1] else "64A")
    assert (huge_kib(sampled.pid), is_in_huge_page(sampled.pid, 4)) == before


def test_what_cannot_be_cleared_is_unknown(sample):
    """The pages of a large process that a child shares are never called hot for their old bits."""
    sampled = sample("forks", f"private:{LARGE}:64")
    rounds = sampled.await_swept_rounds()
    assert usual(rounds, 0, 64) == "64U"
    assert not any("A" in each.part(0, LARGE)[64:] for each in rounds)
    assert usual(rounds_of(sampled.recording, sampled.child), 0, LARGE) == f"{LARGE}I"


@pytest.mark.parametrize("page_count", [4096, LARGE])
def test_single_accesses_show_once_and_cause_no_fault(sample, page_count):
    sampled = sample(f"private:{page_count}:0")
    sampled.await_rounds(2)
    sampled.ask(f"touch {part_start(0)}")
    fault_count = faults_of(sampled.pid)
    pages = range(70, page_count, page_count // 40)
    for page in pages:
        sampled.ask(f"touch {part_start(0) + page * PAGE}")
        time.sleep(0.005)  # This spreads them out, so that few can fall into a clearing.
    done_ns = time.monotonic_ns()
    sampled.await_rounds(3, lambda rounds: [each for each in rounds if each.first_ns > done_ns])
    assert faults_of(sampled.pid) == fault_count
    parts = [each.part(0, page_count) for each in rounds_of(sampled.recording, sampled.pid)]
    seen = [found.start() for part in parts for found in re.finditer("A", part)]
    assert set(seen) <= {0, *pages} and len(set(seen)) > len(pages) // 2
    assert max(map(seen.count, seen)) <= 2 and "A" not in parts[-1]


def test_processes_may_exec_and_exit_in_the_middle_of_rounds(sample):
    sampled = sample(f"private:{LARGE}:{LARGE}", interval="10ms")
    sampled.await_rounds(2)
    print("exec", file=sampled.program.stdin, flush=True)
    wait_for(lambda: len(spaces_of(sampled.recording.catch_up(), sampled.pid)) == 2, "the exec")
    rounds = sampled.await_rounds(3)
    assert "I" not in "".join(rounds[0].blocks.values()) and "I" in "".join(
        rounds[-1].blocks.values())
    assert {each.part(0, 64) for each in rounds} == {" " * 64}
    sampled.program.stdin.close()
    assert sampled.probe.communicate()[1] == "" and sampled.probe.returncode == 0

    run(PROBE, "-o", "run", "--interval", "10ms", "--", "sh", "-c",
        "for i in $(seq 20); do sleep 0.03; done")
    recording = format.read("run")
    assert len(rounds_by_space(recording)) > 2
    ended = set()
    for item in recording.items:
        if item.note and item.note.HasField("process_end"):
            ended.add(item.space)
        assert not (item.note and item.note.HasField("sample") and item.space in ended)


def test_a_busy_machine_gives_the_same_answer(sample):
    with contextlib.ExitStack() as stack:
        for _ in range(2):
            stack.callback(stack.enter_context(subprocess.Popen(["sha1sum", "/dev/zero"])).kill)
        assert usual(sample("private:4096:64").await_swept_rounds(), 0, 4096) == "64A 4032I"
