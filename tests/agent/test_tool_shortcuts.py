"""The short cuts in translated code change neither what a program does nor what is recorded."""

import re

from support import format as recording
from support.programs import PAGE, events, fixture, run
from support.tool import TOOL, both_architectures, in_arena, record, story


@both_architectures
def test_the_flags_are_those_of_the_processor(bits):
    program = fixture("shortcuts", bits)
    expected = run(program, "flags").stdout
    assert len(expected.splitlines()) == 800
    assert run(*TOOL, "--pagein-out=run.pagein", program, "flags").stdout == expected


@both_architectures
def test_guessed_jumps_go_to_their_targets_and_repeat_no_block(bits):
    # At this level VEX also checks the IR that the tool has made.
    statistics = run(*TOOL, "--pagein-out=run.pagein", "--stats=yes", "--sanity-level=2",
                     fixture("shortcuts", bits), "hot_jumps").stderr
    computed = int(re.search(r"([\d,]+) indir transfers", statistics)[1].replace(",", ""))
    assert computed < 10_000_000, "most of the 14 million calls and returns were looked up"
    rows = in_arena(events("run.pagein"))
    assert story(rows) == "write 1"
    own_code = int(rows[0]["ip"], 16)
    blocks = [(item.address, bytes(item.lengths)) for item in recording.read("run.pagein").items
              if item.kind == recording.pb.KIND_BLOCK and abs(item.address - own_code) < 2 * PAGE]
    assert len(blocks) == len(set(blocks)) > 20


@both_architectures
def test_every_kind_of_fault_counts_the_instructions_before_it_once(bits):
    rows = in_arena(record(fixture("shortcuts", bits), "counted_faults"))
    assert story(rows) == ", ".join(f"write {page}" for page in range(1, 9))
    counts = [int(row["instructions"]) for row in rows]
    store, jump, misaligned = (counts[i + 1] - counts[i] for i in (2, 4, 6))
    assert store == jump == misaligned
