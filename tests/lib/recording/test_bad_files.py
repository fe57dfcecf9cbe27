"""What a reader says of files that are not whole recordings, and of small ones that ask a lot."""

import fcntl
import os
import struct
import subprocess
from pathlib import Path

import pytest

from support.format import FILE_HEAD, FRAME_HEAD, MAGIC, MARKER, PAGE, Item, Run
from support.format import compress, pack, pb, wrap
from support.programs import PAGEIN, events, pagein, wait_for


def small_run(batch_count=3):
    """One touch in each batch, of pages 1, 2 and so on."""
    run = Run()
    space = run.process()
    for page in range(1, batch_count + 1):
        run.event("touch", space, page * PAGE, access="read")
        run.flush()
    return run


def read(content, status, **options):
    """The pages that a reader gives, and what it says."""
    Path("run.pagein").write_bytes(content)
    result = pagein("dump", "run.pagein", "--format", "jsonl", status=status, **options)
    return len(result.stdout.splitlines()), result.stderr


@pytest.mark.parametrize("content, message", [
    (b"", "it is empty"),
    (b"\x7fELF" + bytes(1000), "is not a pagein recording"),
    (MAGIC[:5], "cut short or damaged before its first batch"),
    (FILE_HEAD, "cut short or damaged before its first batch"),
    (MAGIC + struct.pack("<I", 3) + b"anything", "format version 3, and this pagein reads up to 2"),
    (Run(page_size=12345).encode(), "no machine has pages of 12345 bytes"),
], ids=["empty", "other", "cut-magic", "no-frame", "newer", "page-size"])
def test_a_file_that_cannot_be_read_is_explained(content, message):
    count, said = read(content, 1)
    assert count == 0 and message in said and "run.pagein" in said


@pytest.mark.parametrize("path, message", [
    (".", "Is a directory"), ("absent", "No such file"), ("/dev/zero", "not a pagein recording")])
def test_a_path_that_is_no_file_is_explained(path, message):
    assert message in pagein("dump", path, status=1).stderr


def test_a_pipe_is_read_whole_or_known_to_be_cut():
    run = small_run()
    whole = pagein("dump", "-", "--format", "jsonl", input=run.encode(), text=False)
    assert len(whole.stdout.splitlines()) == 3

    # A writer locks whatever it writes to, but only a file can grow after its end.
    reading, writing = os.pipe()
    fcntl.flock(writing, fcntl.LOCK_EX)
    with open("out", "w") as out:
        reader = subprocess.Popen([PAGEIN, "dump", "-", "--format", "jsonl", "--follow"],
                                  stdin=reading, stdout=out, stderr=subprocess.PIPE, text=True)
    os.close(reading)
    os.write(writing, run.encode(end=False))
    wait_for(lambda: Path("out").read_text().count("\n") == 3, "three rows")
    os.close(writing)
    assert "standard input is incomplete: cut short after batch 3" in reader.communicate()[1]


@pytest.mark.parametrize("finishes", [True, False])
def test_a_growing_file_is_followed_from_its_first_byte(finishes):
    content = small_run().encode()
    with open("run.pagein", "wb", buffering=0) as writer, open("out", "w") as out:
        fcntl.flock(writer, fcntl.LOCK_EX)
        assert "only just begun" in pagein("dump", "run.pagein", status=1).stderr
        reader = subprocess.Popen([PAGEIN, "dump", "run.pagein", "--format", "jsonl", "--follow"],
                                  stdout=out, stderr=subprocess.PIPE, text=True)
        for byte in content[:-5]:
            writer.write(bytes([byte]))
        wait_for(lambda: Path("out").read_text().count("\n") == 3, "three rows")
        assert len(events("run.pagein")) == 3
        if finishes:
            writer.write(content[-5:])
    said = reader.communicate(timeout=60)[1]
    assert (reader.returncode, "cut short after batch 3" in said) == (not finishes, not finishes)


def test_another_run_is_not_taken_for_the_rest_of_a_cut_one():
    count, said = read(small_run(2).encode(end=False) + small_run(5).encode(), 1)
    assert count == 2 and "cut short after batch 2" in said


def test_a_frame_with_a_field_numbered_zero_is_skipped():
    count, said = read(FILE_HEAD + wrap(b"\x0a\x03\x80\x00\x01") + small_run().encode(), 0)
    assert (count, said) == (3, "")


def test_what_a_later_version_adds_is_skipped():
    run = small_run(1)
    run.add(99, 1, address=5 * PAGE)
    run.add("note", 1, note=pb.Note.FromString(b"\xfa\x07\x01x"))
    run.event("touch", 1, 2 * PAGE, access=77)
    header, *rest = run.frames()
    assert read(FILE_HEAD + header + wrap(b"\xfa\x07\x01x") + b"".join(rest), 0) == (2, "")


@pytest.mark.parametrize("body, cause", [
    (b"not zstd", "not a zstd frame"),
    (compress(bytes(17 << 20)), "passes the limit of 16777216"),
    (compress(b"\xff" * 9), "malformed"),
    (compress(b"\xba\x01\x00" * 5_000_000), "when decoded"),
    (compress(b"\xf8\x07\x00" * 1_300_000), "when decoded"),
    (compress(pb.BatchBody(kinds=[2] * 65537).SerializeToString()), "65537 items"),
    (compress(pb.BatchBody(kinds=[2, 2], ips=[1]).SerializeToString()), "1 ips where it needs 2"),
    (compress(pb.BatchBody(kinds=[1], block_sizes=[9]).SerializeToString()), "their lengths"),
    (pack([Item(pb.KIND_MAP, 1, extra_pages=2**40)]), "limit of 512 pages"),
    (pack([Item(0, note=pb.Note(mark=pb.Mark(name=bytes(65537))))]), "a string passes the limit"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_an_unreadable_batch_is_named_and_the_others_are_read(body, cause):
    run = small_run()
    run.batches[1].body = body
    count, said = read(run.encode(), 1)
    assert count == 2 and "batch 2 is unreadable" in said and cause in said


@pytest.mark.parametrize("junk", [
    MARKER[:1] * (4 << 20),
    FRAME_HEAD.pack(MARKER, 8 << 20, 0) * 300_000,
    FRAME_HEAD.pack(MARKER, 1 << 20, 0) * 300_000,
], ids=["first-bytes", "past-the-end", "within"])
def test_batches_are_found_after_a_flood_of_markers(junk):
    header, first, *rest = small_run().frames()
    assert read(FILE_HEAD + header + first + junk + b"".join(rest), 0) == (3, "")
