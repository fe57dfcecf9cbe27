"""pagein-probe --interval on processes that are too large for clear_refs, and under load."""

import contextlib
import os
import re
import subprocess
import time
from pathlib import Path

import pytest

from support import format
from support.probe import PROBE
from support.programs import PAGE, wait_for
from support.recorders import start
from support.sampled import LARGE, huge_kib, sample_fixture  # noqa: F401
from support.usages import Growing, part_start, rounds_by_space, rounds_of, spaces_of, usual


def is_in_huge_page(pid, number):
    """Whether the first page of a part belongs to a huge page, by the kernel's own flags."""
    def word_at(path, index):
        with open(path, "rb", buffering=0) as file:
            return int.from_bytes(os.pread(file.fileno(), 8, index * 8), "little")
    frame = word_at(f"/proc/{pid}/pagemap", part_start(number) // PAGE) % (1 << 55)
    return word_at("/proc/kpageflags", frame) >> 22 & 1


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
    pages = range(70, page_count, page_count // 40)
    for page in pages:
        sampled.ask(f"touch {part_start(0) + page * PAGE}")
        time.sleep(0.005)  # This spreads them out, so that few can fall into a clearing.
    done_ns = time.monotonic_ns()
    sampled.await_rounds(3, lambda rounds: [each for each in rounds if each.first_ns > done_ns])
    parts = [each.part(0, page_count) for each in rounds_of(sampled.recording, sampled.pid)]
    seen = [found.start() for part in parts for found in re.finditer("A", part)]
    assert set(seen) <= set(pages) and len(set(seen)) > len(pages) // 2
    assert max(map(seen.count, seen)) <= 2 and "A" not in parts[-1]
    # Only the part is judged, since the machine may take away pages of the program's files.
    sampled.stop()
    kinds = {event.kind for event in format.read("run").events
             if part_start(0) <= event.address < part_start(1)}
    assert format.pb.KIND_RESIDENT in kinds and format.pb.KIND_MINOR not in kinds


def test_processes_may_exec_and_exit_in_the_middle_of_rounds(sample):
    sampled = sample(f"private:{LARGE}:{LARGE}", interval="10ms")
    sampled.await_rounds(2)
    print("exec", file=sampled.program.stdin, flush=True)
    wait_for(lambda: len(spaces_of(sampled.recording.catch_up(), sampled.pid)) == 2, "the exec")
    sampled.await_rounds(3, lambda rounds: [each for each in rounds if "I" in each.letters])
    assert {each.part(0, 64) for each in rounds_of(sampled.recording, sampled.pid)} == {" " * 64}
    sampled.program.stdin.close()
    assert sampled.probe.communicate()[1] == "" and sampled.probe.returncode == 0

    with start(PROBE, "-o", "short", "--interval", "10ms", "--", "sh", "-c",
               "echo; until [ -e enough ]; do sleep 0.03; done") as probe:
        try:
            probe.stdout.readline()
            growing = Growing("short")
            wait_for(lambda: len(rounds_by_space(growing.catch_up())) > 20, "sampled processes")
        finally:
            Path("enough").touch()
    assert probe.returncode == 0
    ended = set()
    for item in format.read("short").items:
        if item.note and item.note.HasField("process_end"):
            ended.add(item.space)
        assert not (item.note and item.note.HasField("sample") and item.space in ended)
    assert len(ended) > 20


def test_a_busy_machine_gives_the_same_answer(sample):
    with contextlib.ExitStack() as stack:
        for _ in range(2):
            stack.callback(stack.enter_context(subprocess.Popen(["sha1sum", "/dev/zero"])).kill)
        assert usual(sample("private:4096:64").await_swept_rounds(), 0, 4096) == "64A 4032I"
