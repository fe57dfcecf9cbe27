"""Runs the Valgrind tool, and reads what fixtures/arena.h programs did."""

import subprocess
from pathlib import Path

import pytest

from support.abilities import needs
from support.programs import BUILD, PAGE, events, run

TOOL_FOLDER = BUILD / "libexec/pagein"
VALGRIND = (TOOL_FOLDER / "valgrind").readlink()
TOOL = [VALGRIND, "-q", "--tool=pagein"]
ARENA = 0x30000000
ARENA_PAGES = 64

needs_x86 = needs((TOOL_FOLDER / "none-x86-linux").exists(), "a Valgrind for 32-bit programs")
both_architectures = pytest.mark.parametrize(
    "bits", ["-m64", pytest.param("-m32", marks=needs_x86)])


def record(*words, **options):
    """Runs Valgrind's options and a command, and returns the rows of the recording."""
    run(*TOOL, "--pagein-out=run.pagein", *words, **options)
    return events("run.pagein")


def in_arena(rows):
    return [row for row in rows if 0 <= int(row["page"], 16) - ARENA < ARENA_PAGES * PAGE]


def story(rows):
    """The arena's events, as "read 7, write 3, dirty 7"; a kernel's dirtying is "kernel-dirty"."""
    def tell(row):
        what = row["access"] if row["event"] == "touch" else row["event"]
        if row["event"] == "dirty" and row["access"] == "kernel-write":
            what = "kernel-dirty"
        return f"{what} {(int(row['page'], 16) - ARENA) // PAGE}"
    return ", ".join(map(tell, in_arena(rows)))


def stories(rows):
    """A story for each address space that used the arena, in the order of their start."""
    spaces = sorted({int(row["space"]) for row in in_arena(rows)})
    return [story(row for row in rows if int(row["space"]) == space) for space in spaces]


def only_child(pid):
    (child,) = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return int(child)


def sender_of(pid):
    return only_child(only_child(pid))


def start_paused(*command):
    """Starts a command that plays lives.c's `pauses`. Returns it and the fixture's pid."""
    process = subprocess.Popen([str(word) for word in command], stdin=subprocess.PIPE,
                               stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    return process, int(process.stdout.readline())
