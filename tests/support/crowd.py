"""Checks a recording of `pager crowd`, whose processes keep being preempted."""

import collections

from support.format import read
from support.probe import ARENA, MARKS, page_of
from support.programs import PAGE, events

PROCESSES, PAGES = 6, 16


def check_crowd(recording, output, rounds, access="write"):
    """Nothing is missing or doubled: neither a fault, nor its start, nor a system call."""
    truth = {pid: int(count) for pid, count in map(str.split, output.splitlines())}
    assert len(truth) == PROCESSES and min(truth.values()) >= rounds * PAGES
    counts, marks, kinds = collections.Counter(), collections.Counter(), set()
    for row in events(recording):
        if row["event"] not in ("minor", "major") or row["pid"] not in truth:
            continue
        if MARKS <= page_of(row) <= MARKS + PAGE:
            marks[row["pid"]] += 1
        elif marks[row["pid"]] == 1:
            counts[row["pid"]] += 1
            if ARENA <= page_of(row) < ARENA + PAGES * PAGE:
                kinds.add((row["access"], row["mapping"], "main" in row["stack"].split(";")))
    run = read(recording)
    assert [loss.cause for loss in run.notes("loss")] == []
    assert counts == truth
    assert kinds == {(access, "[anon]", bool(run.header.stack_depth))}
    if access:
        assert sum(note.start == ARENA for note in run.notes("unmap")) == PROCESSES * (rounds + 1)
