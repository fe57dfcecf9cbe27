"""Runs tests/fixtures/heaps.c, and reads its measurements."""

import collections
import contextlib
import re
import subprocess
from pathlib import Path

from support.abilities import needs
from support.programs import PAGEIN, fixture, require, run

MIB = 1 << 20
HUGE = 2 * MIB
THP = "/sys/kernel/mm/transparent_hugepage"
ALLOCATORS = ["libjemalloc.so.2", "libmimalloc.so.2", "libtcmalloc_minimal.so.4"]


class Memory(collections.namedtuple("Memory", "anonymous transparent pool")):
    @property
    def share(self):
        return (self.transparent + self.pool) / self.anonymous


def measurements(output):
    return [Memory(*map(int, line.split())) for line in output.splitlines()]


def heaps(bits=64):
    return fixture("heaps", f"-m{bits}")


def allocator(name):
    found = re.search(rf"/\S+/{re.escape(name)}$", run(require("ldconfig"), "-p").stdout, re.M)
    return found[0] if found else require(name)


def big_text(*flags):
    return fixture("heaps", "-DBIG_TEXT", *flags)


def _mode():
    path = Path(THP, "enabled")
    return path.read_text().split("[")[1].split("]")[0] if path.exists() else "absent"


needs_madvise_mode = needs(
    _mode() == "madvise", f"transparent huge pages in mode madvise (theirs is {_mode()}; "
    "full/test_huge_guest.py tests every mode)")


@contextlib.contextmanager
def waiting(*words):
    """Runs `pagein huge run WORD... measure wait`. Gives it, and what it has printed."""
    with subprocess.Popen([PAGEIN, "huge", "run", *map(str, words), "measure", "wait"], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        lines = [process.stdout.readline()]
        while lines[-1].startswith("0x"):
            lines.append(process.stdout.readline())
        yield process, lines
