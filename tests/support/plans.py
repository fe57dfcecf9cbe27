"""Makes and reads prefetch plans, by their manual alone, and looks into the page cache."""

import ctypes
import mmap
import os
import re
import sys
from pathlib import Path
from typing import NamedTuple

from support.abilities import lacks
from support.programs import PAGE, pagein, run

KIB, MIB = 1 << 10, 1 << 20

# The reader of a plan is an orphan, so only a subreaper learns what it has read.
REAPER = """
import ctypes, os, resource, sys
ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)
os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ)
try:
    while True:
        assert os.wait()[1] == 0
except ChildProcessError:
    print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_inblock * 512)
"""


class Step(NamedTuple):
    action: str
    path: str  # It is relative if it lies in the working directory.
    details: dict
    ranges: list


def _size(text):
    return int(text.removesuffix("K")) * (KIB if text.endswith("K") else 1)


def steps_of(text):
    header, *lines = text.splitlines()
    assert header == "pagein-plan 1"
    steps = []
    for action, path, *words in (line.split(" ") for line in lines if line[0] != "#"):
        path = re.sub(rb"\\x(..)", lambda match: bytes([int(match[1], 16)]), path.encode())
        steps.append(Step(action, os.fsdecode(path).removeprefix(os.getcwd() + "/"),
                          dict(word.split("=") for word in words if "=" in word),
                          [tuple(map(_size, word.split("+"))) for word in words if "+" in word]))
    return steps


def make(*arguments):
    """The steps of a new plan, which is left in `plan`, that lie in the working directory."""
    pagein("prefetch", "make", *arguments, "-o", "plan")
    return [step for step in steps_of(Path("plan").read_text()) if step.path[0] != "/"]


def reads(steps):
    return [(step.path, *each) for step in steps for each in step.ranges]


def pages_of(ranges):
    return {page for start, size in ranges
            for page in range(start // PAGE, (start + size - 1) // PAGE + 1)}


def planned_pages(steps, path):
    return pages_of(each for step in steps if step.path == path for each in step.ranges)


def write_plan(*lines):
    """A dot at the start of a path stands for the working directory."""
    text = "".join(f"{line}\n" for line in ["pagein-plan 1", *lines])
    Path("plan").write_text(text.replace(" ./", f" {os.getcwd()}/"))


def needs_disk():
    if run("stat", "-f", "-c", "%T", ".").stdout.strip() in ("tmpfs", "ramfs"):
        lacks("a temporary folder on a disk; set TMPDIR to one")


def cached_pages(path):
    """The machine may reclaim a page at any time, so only a page's absence can be relied on."""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE) as view:
        states = ctypes.create_string_buffer(-(-len(view) // PAGE))
        address = ctypes.c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(view)))
        assert ctypes.CDLL(None).mincore(address, ctypes.c_size_t(len(view)), states) == 0
    return {page for page, state in enumerate(states.raw) if state & 1}


def cold_file(path, size):
    needs_disk()
    with open(path, "wb") as file:
        file.write(os.urandom(size))
        file.flush()
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    assert not cached_pages(path)


def read_from_disk(*command):
    """How many bytes a command and its orphans read, and what they said."""
    result = run(sys.executable, "-c", REAPER, *command)
    return int(result.stdout), result.stderr
