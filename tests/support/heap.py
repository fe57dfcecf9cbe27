"""Holds the notes of --heap against the books that tests/fixtures/survivors.c keeps."""

import collections
import functools
import json
import tempfile
from pathlib import Path

from support.format import read
from support.huge import allocator
from support.programs import BUILD, PAGE, ROOT, fixture, pagein, require, run

LIBRARY = BUILD / "libexec/pagein/heap/x86_64/libpagein-heap.so"
ALLOCATORS = {"glibc": None, "jemalloc": "libjemalloc.so.2", "mimalloc": "libmimalloc.so.2",
              "tcmalloc": "libtcmalloc_minimal.so.4"}
MIB = 1 << 20

_programs = tempfile.TemporaryDirectory(prefix="pagein-survivors-")


@functools.cache
def survivors(name="glibc", is_cpp=False):
    """The fixture, linked with an allocator."""
    linked = ["-Wl,--no-as-needed", allocator(ALLOCATORS[name])] if ALLOCATORS[name] else []
    if not is_cpp:
        return fixture("survivors", *linked)
    program = Path(tempfile.mkdtemp(dir=_programs.name)) / "survivors"
    run(require("g++"), "-O1", "-g", "-pthread", "-I", ROOT / "agent/include",
        ROOT / "tests/fixtures/survivors.c", "-o", program, *linked)
    return program


def live_bytes_by_page(output, least_bytes=1):
    """What the blocks that the fixture has printed take of each page."""
    pages = collections.Counter()
    for line in output.splitlines():
        if line[0].isdigit():
            start, size = map(int, line.split())
            end = start + max(size, least_bytes)
            for page in range(start // PAGE, (end - 1) // PAGE + 1):
                pages[page] += min(end, (page + 1) * PAGE) - max(start, page * PAGE)
    return pages


def noted_pages(recording, space=1):
    """The live bytes of each page of one address space, as its notes leave them."""
    pages = {}
    for item in read(recording).items:
        kind = item.note and item.space == space and item.note.WhichOneof("body")
        if kind == "heap_pages":
            note, page = item.note.heap_pages, 0
            for gap, length, live in zip(note.gaps, note.lengths, note.live_bytes_plus_1):
                pages.update(dict.fromkeys(range(page + gap, page + gap + length), live - 1))
                page += gap + length
        elif kind == "unmap":
            gone = item.note.unmap
            for page in range(gone.start // PAGE, (gone.start + gone.size_bytes) // PAGE):
                pages.pop(page, None)
    return pages


def memory(recording, *options, at="end"):
    return json.loads(pagein("memory", recording, "--at", at, "--json", *options).stdout)


def bytes_of(report, column, function):
    return sum(owner[column] or 0 for owner in report["owners"]
               if function in [frame["function"] for frame in owner["frames"] or []])


def check_survivors(report, output):
    """Each page with a survivor is pinned by its maker, and the passing blocks' pages are freed."""
    pinned_bytes = len(live_bytes_by_page(output)) * PAGE
    assert pinned_bytes > 1.9 * MIB
    # The first and the last survivor may share their pages with blocks of the C library.
    assert 0 <= pinned_bytes - bytes_of(report, "pinned_bytes", "make_survivor") <= 2 * PAGE
    assert bytes_of(report, "pinned_bytes", "make_passing") == 0
    assert report["pinned_bytes"] < pinned_bytes + 20 * PAGE
    # The blocks took 8 MB, or 9.6 MB with glibc's headers.
    assert 7.9e6 < report["freed_bytes"] + pinned_bytes < 9.8e6
    assert not any("pagein-heap" in (frame["file"] or "") for owner in report["owners"]
                   if owner["kind"] == "allocation" for frame in owner["frames"])
