"""Holds a recording against what fixtures/causes.c expected."""

import collections

from support.probe import ARENA, in_arena, page_of
from support.programs import events, fixture

ALWAYS = {"zero", "shared", "file", "copy", "shared-write", "reuse"}


def causes():
    return fixture("causes")


def check_causes(recording, output):
    """Returns the number of faults and of bytes for each cause."""
    expected = [(pid, int(page, 16), cause, size)
                for pid, page, cause, size in map(str.split, output.splitlines())]
    assert expected[0][1] == ARENA
    assert [(row["pid"], page_of(row), row["cause"], row["fault_bytes"])
            for row in in_arena(events(recording), "minor", "major")] == expected
    sums = collections.defaultdict(lambda: [0, 0])
    for _, _, cause, size in expected:
        sums[cause][0] += 1
        sums[cause][1] += int(size)
    return dict(sums)
