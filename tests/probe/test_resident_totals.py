"""What `pagein memory` says is resident, against the kernel, however the pages came or went."""

import json
from pathlib import Path

import pytest

from support.abilities import needs, needs_root
from support.format import read
from support.probe import needs_a_disk
from support.programs import fixture, pagein
from support.recorders import start
from support.rollups import (MIB, WORKLOADS, attached, check_total, descendants, measure, memory,
                             probe_words, record_steps, step)

SIZE = 16 * MIB
# This is how much each way of fixtures/residents.c leaves to its own code, and how much to a file.
WAYS = {
    "populate": (SIZE, 0), "populate_huge": (SIZE, 0), "populate_file": (0, SIZE),
    "populate_copies": (SIZE, 0), "lock": (SIZE, 0), "lock_all": (SIZE // 2, SIZE // 2),
    "lock_future": (SIZE, 0), "read_directly": (SIZE, 0), "pin": (SIZE, 0),
    "read_around": (0, SIZE), "update_around": (SIZE, 0),
    "collapse": (SIZE, 0), "collapse_moved": (SIZE, 0),
    "move_over": (SIZE, 0), "free_lazily": (SIZE, 0), "punch": (0, 0), "detach": (0, 0),
    "read_zeroes": (0, 0), "populate_zeroes": (0, 0), "replace_zeroes": (SIZE, 0)}


@pytest.fixture(autouse=True)
def frames_can_be_read():
    needs_root("read frames in pagemap")


def has_huge_pages():
    setting = Path("/sys/kernel/mm/transparent_hugepage/enabled")
    return setting.exists() and "[never]" not in setting.read_text()


def residents():
    return fixture("residents", "-fno-optimize-sibling-calls")


def owned_by(found, function):
    return sum(owner["resident_bytes"] for owner in found["owners"]
               if function in [frame["function"] for frame in owner["frames"]])


def checked_peak_bytes(recording, pid):
    return json.loads(pagein("check", recording, "--pid", pid, "--max-resident", "8G",
                             "--json").stdout)["peak_resident_bytes"]


@pytest.fixture(scope="module", name="ways")
def record_every_way(tmp_path_factory):
    """One recording, and for each way that works here its pid, its moment and the kernel's sum."""
    needs_root("read frames in pagemap")
    folder, seen = tmp_path_factory.mktemp("ways"), {}
    with start(*probe_words("--", "sh", "-c", 'for way; do "$0" $way || echo failed; done',
                            residents(), *WAYS), cwd=folder) as probe:
        for way in WAYS:
            assert probe.stdout.readline() == "ready\n"
            print(file=probe.stdin, flush=True)
            if probe.stdout.readline() == "done\n":
                pid = descendants(probe.pid)[-1]
                seen[way] = pid, *measure(pid)
                print(file=probe.stdin, flush=True)
    return folder / "run", seen


@pytest.mark.parametrize("way", WAYS)
def test_each_way_to_gain_or_lose_pages(ways, way):
    if "collapse" in way:
        needs(has_huge_pages(), "transparent huge pages")
    if way == "read_directly":
        needs_a_disk()
    recording, (pid, moment, expected_bytes) = ways[0], ways[1][way]
    found = memory(recording, "--pid", pid, "--at", moment)
    check_total(found, expected_bytes)
    code_bytes, file_bytes = WAYS[way]
    assert abs(owned_by(found, way) - code_bytes) < SIZE / 32
    assert sum(owner["resident_bytes"] for owner in found["owners"] if owner["kind"] == "file"
               and owner["mapping"].endswith("residents.data")) == file_bytes
    # The kernel's own count, which `check` also heeds, lags by some pages for each CPU.
    if way.startswith(("populate", "lock")) or "zeroes" in way:
        assert abs(checked_peak_bytes(recording, pid) - expected_bytes) < SIZE / 8


def test_the_huge_page_of_zeroes_is_left_alone_until_it_is_used(ways):
    needs(has_huge_pages(), "transparent huge pages")
    first, second = read(ways[0]).notes("memory_layout")
    assert first.zero_frame and not first.huge_zero_frame and second.huge_zero_frame


def test_a_vast_populate_fits_a_small_ring():
    found, expected_bytes = record_steps([residents(), "populate_vast"], False, "--buffer", 1)
    check_total(found, expected_bytes)
    assert abs(owned_by(found, "populate_vast") - 32 * SIZE) < SIZE / 100


def test_pages_of_zeroes_that_were_there_before():
    with start(residents(), "read_zeroes") as program:
        program.stdout.readline()
        step(program, "done\n")
        with attached(program.pid):
            _, expected_bytes = measure(program.pid)
    check_total(memory("run", "--at", "end"), expected_bytes)
    assert all(layout.zero_frame for layout in read("run").notes("memory_layout"))


@pytest.mark.parametrize("is_attached", [False, True], ids=["started", "attached"])
def test_python(is_attached):
    found, expected_bytes = record_steps(["/usr/bin/python3", WORKLOADS / "keeper.py"], is_attached)
    check_total(found, expected_bytes)
    assert expected_bytes > 30 * MIB and bool(found["earlier_bytes"]) == is_attached
