"""The tool reports exactly the pages that a known program reaches, in order."""

import pytest

from support.abilities import needs
from support import format as recording
from support.programs import PAGE, fixture, run
from support.sample_runs import report
from support.tool import ARENA, both_architectures, in_arena, record, story

INSTRUCTIONS = {
    "order": "read 7, write 3, write 12, read 0, dirty 7",
    "dead_load": "read 1, read 2",
    "atomics": "write 1, write 2, write 3, write 4, write 5",
    "straddle": "read 1, write 9, read 2, read 4, read 5, read 8, write 10",
    "straddling_instruction": "exec 1, exec 2",
    "strings": "read 1, write 11, write 12, read 2, write 31, write 30",
    "prefetch": "read 5",
    "faults": "write 1, read 7, write 9",
    "retried": "write 1, write 9, write 2, write 3",
    "dead_operands": "read 1, read 2, read 3",
    "changing_bases": "read 1, read 2, write 3, read 11, read 12, write 13",
    "generated": "write 1, write 11, write 12",
}
SYSTEM_CALLS = {
    "only_named": "kernel-write 9",
    "futexes": "kernel-read 2, kernel-read 5, kernel-write 8, kernel-read 11",
    "descriptor_sets": "kernel-read 1, kernel-read 2, kernel-dirty 1, kernel-dirty 2",
    "spliced": "kernel-write 1, kernel-write 3",
}
MEMORY = {
    **SYSTEM_CALLS,
    "short_transfers": "kernel-read 1, kernel-read 2, kernel-write 10, kernel-write 11, "
                       "kernel-write 12, kernel-read 20, kernel-read 25",
    "sockets": "kernel-read 1, kernel-write 3, kernel-read 10, kernel-write 12",
    "fresh_again": "write 1, write 2, write 3, write 1, write 2, write 2, write 3, write 1",
    "remapped": "write 1, read 2, write 12, dirty 11, write 12, write 13, read 1",
    "phases": "write 1, write 2, write 3, write 5, write 1, write 2, write 3",
}


@both_architectures
@pytest.mark.parametrize("scene", INSTRUCTIONS)
def test_instructions(bits, scene):
    assert story(record(fixture("instructions", bits), scene)) == INSTRUCTIONS[scene]


@both_architectures
@pytest.mark.parametrize("scene", MEMORY)
def test_kernel_and_mappings(bits, scene):
    assert story(record(fixture("memory", bits), scene)) == MEMORY[scene]


@pytest.mark.parametrize("scene", SYSTEM_CALLS)
def test_the_expected_pages_are_those_that_the_kernel_maps_natively(scene):
    resident = run(fixture("memory", "-m64"), "resident", scene).stdout.split()
    assert set(resident) == {event.split()[1] for event in SYSTEM_CALLS[scene].split(", ")}


@both_architectures
@pytest.mark.parametrize("scene", ["strings", "faults"])
def test_stacks_change_no_event(bits, scene):
    rows = record("--pagein-stacks=4", fixture("instructions", bits), scene)
    assert story(rows) == INSTRUCTIONS[scene]


@both_architectures
def test_saved_processor_state(bits):
    xsave = ", write 7, write 10, write 11" if bits == "-m64" else ""
    rows = record(fixture("instructions", bits), "saved_state")
    assert story(rows) == "write 1, write 2, write 4, write 5" + xsave


@needs("avx2" in open("/proc/cpuinfo").read(), "a CPU with AVX2")
def test_only_active_lanes():
    rows = record(fixture("instructions", "-m64"), "masked")
    assert story(rows) == "read 1, write 5, read 11, read 14"


@both_architectures
def test_system_call_arguments(bits):
    # A 32-bit libc has the kernel fill a structure of its own, and copies from that.
    filled = "kernel-write" if bits == "-m64" else "write"
    rows = record(fixture("memory", bits), "arguments")
    assert story(rows) == f"kernel-read 1, {filled} 3, kernel-dirty 1"


@both_architectures
def test_signal_frame(bits):
    first = in_arena(record(fixture("memory", bits), "signal_frame"))[0]
    assert first["access"] == "kernel-write"
    assert int(first["page"], 16) in (ARENA + 18 * PAGE, ARENA + 19 * PAGE)


@both_architectures
def test_a_shrinking_break_frees_whole_pages(bits):
    rows = [row for row in record(fixture("memory", bits), "moving_break")
            if row["mapping"] == "[heap]"]
    pages = [(int(row["page"], 16) - int(rows[0]["page"], 16)) // PAGE for row in rows]
    assert pages == [0, 1, 2, 1, 2]


def test_pages_that_share_a_table_entry():
    rows = record(fixture("memory", "-m64"), "far_apart")
    pages = [int(row["page"], 16) for row in rows if row["function"] == "far_apart"]
    assert [page >> 40 for page in pages if page % 2**32 == ARENA + PAGE] == [0, 1, 2]


@both_architectures
def test_marks(bits):
    program = fixture("memory", bits)
    assert run(program, "phases").stdout == ""
    record(program, "phases")
    marks = recording.read("run.pagein").notes("mark")
    assert [mark.name for mark in marks] == [b"start-up done", b"forgotten"]
    between = report("run.pagein", "--from", "start-up done", "--until", "forgotten")
    assert [row["touches"] for row in between["mappings"] if row["address"] == hex(ARENA)] == [1]


@both_architectures
def test_intervals(bits):
    rows = record("--pagein-interval=1000000", fixture("memory", bits), "intervals")
    again = "retouch 1, retouch 2, retouch 3"
    assert story(rows) == (f"write 1, write 2, write 3, read 10, {again}, read 11, "
                           f"{again}, read 12, retouch 10, dirty 10")
    starts = [note.instructions for note in recording.read("run.pagein").notes("interval")]
    assert starts == [1000000 * (i + 1) for i in range(len(starts))]
    assert len(report("run.pagein")["intervals"]) == len(starts) + 1
