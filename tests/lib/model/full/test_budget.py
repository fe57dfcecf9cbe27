"""A small recording cannot make a reader take much memory or time, and an honest one is read."""

import os
import random
import subprocess

import pytest

from support.format import FILE_HEAD, PAGE, Item, Run, compress, frame, pack, pb
from support.programs import PAGEIN
from support.window import VIEWER, display

MAX_MIB = 700  # the base budget, with what one item and the sanitizer's bookkeeping add


def replay(content, command=(PAGEIN, "report"), **environment):
    """The exit status, the message and the peak memory in MiB."""
    with open("run.pagein", "wb") as file:
        file.write(content)
    environment["ASAN_OPTIONS"] = os.environ["ASAN_OPTIONS"] + ":quarantine_size_mb=1"
    with subprocess.Popen([*command, "run.pagein"], stdout=subprocess.DEVNULL,
                          stderr=subprocess.PIPE, env={**os.environ, **environment},
                          text=True) as reader:
        said = reader.stderr.read()
        _, status, usage = os.wait4(reader.pid, 0)
    return os.waitstatus_to_exitcode(status), said, usage.ru_maxrss >> 10


def repeat_last_batch(run, count):
    run.flush()
    for _ in range(count):
        run.batches.append(pb.Batch(number=len(run.batches) + 1, body=run.batches[-1].body))


def wide_events(run):
    for i in range(60000):
        run.event("resident", 1, i * 512 * PAGE, extra_pages=511)


def repeated_events(run):
    for _ in range(30000):
        run.event("unmap", 1, extra_pages=511)
    repeat_last_batch(run, 100)


def many_regions(run):
    run.map(1, PAGE, PAGE, name=b"x" * 60000)
    run.map(1, 2 * PAGE, PAGE, "r")
    for doubling in range(1, 14):
        size = PAGE << doubling
        run.note(1, remap=pb.Remap(start=PAGE, size_bytes=size, new_start=PAGE + size))


def forks(run):
    many_regions(run)
    for _ in range(4000):
        run.fork(1, 7)


def protects(run):
    many_regions(run)
    for _ in range(20000):
        run.note(1, protect=pb.Protect(size_bytes=1 << 40))


def doubling_remaps(run):
    run.event("resident", 1, extra_pages=511)
    for doubling in range(21, 63):
        run.note(1, remap=pb.Remap(size_bytes=1 << doubling, new_start=1 << doubling))


def repeated_remaps(run):
    for i in range(200):
        run.event("resident", 1, i * 64 * PAGE)
    for _ in range(30000):
        run.note(1, remap=pb.Remap(size_bytes=1 << 30, new_start=1 << 30))


def migrations_of_a_shared_frame(run):
    for i in range(30000):
        run.event("map", 1, i * PAGE, frame=1)
    for i in range(30000):
        run.event("migrate", frame=2 - i % 2, old_frame=1 + i % 2)


def forks_with_pages(run):
    run.map(1, 0, 1 << 30)
    for i in range(100):
        run.event("resident", 1, i * 512 * PAGE, frame=1 + i * 512, extra_pages=511)
    for _ in range(2000):
        run.fork(1, 7, inherits_pages=True)


def forks_that_outlive_their_parent(run):
    forks_with_pages(run)
    run.exit(1)


def scattered_cache_events(run):
    file = run.file("/data")
    for i in range(170000):
        run.event("cache-remove", file=file, file_page=(i << 13) + 4095, extra_pages=1)


def zstd_bombs(run):
    run.flush()
    run.batches.append(pb.Batch(number=2, body=compress(bytes(16 << 20))))
    repeat_last_batch(run, 1000)


@pytest.mark.parametrize("ask", [
    wide_events, repeated_events, forks, forks_that_outlive_their_parent, protects,
    migrations_of_a_shared_frame, scattered_cache_events, zstd_bombs])
def test_a_small_file_that_asks_too_much_is_refused(ask):
    run = Run()
    run.process()
    ask(run)
    status, said, peak_mib = replay(run.encode())
    assert status == 1 and "PAGEIN_MEMORY_LIMIT" in said
    assert "past the limit for their size" in said or "share pass the limit of memory" in said
    assert peak_mib < MAX_MIB


@pytest.mark.parametrize("ask", [forks_with_pages, doubling_remaps, repeated_remaps])
def test_forks_and_moves_of_many_pages_fit_the_budget(ask):
    run = Run()
    run.process()
    ask(run)
    status, said, peak_mib = replay(run.encode())
    assert (status, said) == (0, "") and peak_mib < MAX_MIB


def test_a_checkpoint_that_asks_too_much_is_refused():
    rows = 200000
    pages = pb.SavedState.Pages(lengths=[2**62] * rows, indices=[512] * rows, states=[1] * rows)
    item = Item(pb.KIND_NOTE, 1, note=pb.Note(saved_state=pb.SavedState(pages=pages)))
    status, said, peak_mib = replay(FILE_HEAD + frame(header=Run().header) + frame(
        checkpoint=pb.Checkpoint(part_count=1, body=pack([item]))))
    assert status == 1 and "past the limit for their size" in said and peak_mib < MAX_MIB


def test_a_huge_range_costs_only_what_is_in_it():
    run = Run()
    space = run.process()
    for _ in range(1000):
        run.map(space, 0, 2**64 - PAGE)
        run.event("touch", space, 2**63)
        run.note(space, remap=pb.Remap(start=2**63, size_bytes=2**62, new_start=0))
        run.unmap(space, 0, 2**64 - 1)
    status, said, peak_mib = replay(run.encode())
    assert (status, said) == (0, "") and peak_mib < 100


def test_the_viewer_keeps_few_batches_of_large_items():
    run = Run()
    space = run.process()
    noise = random.Random(1)  # which pays for the decoding
    for _ in range(60):
        run.event("touch", space, PAGE, "read")
        for _ in range(200):
            run.note(space, process_start=pb.ProcessStart(pid=100, cgroup=b"x" * 60000))
        run.mark(space, noise.randbytes(2000).hex())
        run.flush()
    with display() as screen:
        screen.pop("ASAN_OPTIONS", None)
        status, said, peak_mib = replay(run.encode(), (VIEWER, "--screenshot", "shot.png"),
                                        **screen)
    assert (status, said) == (0, "") and peak_mib < MAX_MIB


def test_the_variable_sets_the_limit():
    run = Run()
    for i in range(36000):
        run.event("resident", 1, i * 512 * PAGE, extra_pages=511)
    assert replay(run.encode())[0] == 1
    assert replay(run.encode(), PAGEIN_MEMORY_LIMIT="1000")[:2] == (0, "")
    assert "limit of 5 MiB" in replay(run.encode(), PAGEIN_MEMORY_LIMIT="5")[1]
