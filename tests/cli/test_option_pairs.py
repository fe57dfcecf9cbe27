"""Asking a recorder for more never changes the rest: options in pairs, against a plain run."""

import functools
import itertools
import tempfile

import pytest

from support.probe import ARENA, FILE_ARENA, page_of, pager
from support.programs import PAGE, events, run
from support.recorders import recorder_words

OF_VALGRIND = ["--stacks=8", "--calls", "--data", "--interval=10000", "--no-files", "--no-symbols"]
OF_THE_PROBE = ["--stacks=16", "--no-files", "--no-symbols", "--buffer=4"]
KINDS = {"touch", "dirty", "minor", "major", "map", "unmap"}


@functools.cache
def story(recorder, *options):
    """What happened in the arenas, and how many pages were mapped outside every mapping."""
    *words, _ = recorder_words(recorder)
    with tempfile.TemporaryDirectory(dir=".") as folder:
        run(*words, *options, "--", pager(), "faults", cwd=folder)
        rows = [row for row in events(f"{folder}/run") if row["event"] in KINDS]
    return ([(row["event"], row["address"], row["page_count"], row["access"]) for row in rows
             if FILE_ARENA <= page_of(row) < ARENA + 4096 * PAGE],
            [row["address"] for row in rows if not row["mapping"]])


@pytest.mark.parametrize("recorder, pair", [
    *(("valgrind", pair) for pair in itertools.combinations(OF_VALGRIND, 2)),
    *itertools.product(["tracepoints", "perf"], itertools.combinations(OF_THE_PROBE, 2))], ids=str)
def test_a_pair_of_options(recorder, pair):
    plain = story(recorder)
    assert len(plain[0]) > 100 and plain[1] == []
    assert story(recorder, *pair) == plain
