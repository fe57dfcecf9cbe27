"""Compares pagein-probe's recordings with what fixtures/pager.c saw of itself."""

import re

from support.abilities import lacks
from support.programs import BUILD, PAGE, fixture, run

PROBE = BUILD / "bin/pagein-probe"
# The heap of a program that is not position-independent starts within 1 GiB of it, below ARENA.
MARKS, FILE_ARENA, ARENA = 0x20000000, 0x30000000, 0x44000000


def pager():
    return fixture("pager", "-fno-omit-frame-pointer", "-Wl,-z,now")


def needs_a_disk():
    if run("stat", "--file-system", "--format=%T", ".").stdout.strip() in ("tmpfs", "ramfs"):
        lacks("a temporary folder on a disk; set TMPDIR to one")


def _sections(text):
    """Yields each truth's label, its pid and mark, and its pages' fields by address."""
    for section in text.split("truth ")[1:]:
        head, *lines = section.splitlines()
        label, pid, mark = head.split()
        rows = (line.split() for line in lines)
        yield label, (int(pid), int(mark)), {int(row[0], 16): tuple(row[1:]) for row in rows}


class Moment:
    """One process's pages, by address: ("frame" or "slot", its number, its device)."""

    def __init__(self, pid, kernel, model):
        self.pid = pid
        self.kernel = kernel
        self.model = {address: fields[:3] for address, fields in model.items()}
        self.owners = {address: fields[3] for address, fields in model.items()}

    def differences(self):
        return {hex(address): (self.kernel.get(address), self.model.get(address))
                for address in sorted(self.kernel.keys() | self.model.keys())
                if self.kernel.get(address) != self.model.get(address)}

    def count(self, kind, start=ARENA, pages=1 << 17):
        return sum(fields[0] == kind for address, fields in self.kernel.items()
                   if start <= address < start + pages * PAGE)


def model_at_marks(recording):
    text = run(BUILD / "tests/probe_pages", recording).stdout
    return {key: pages for _, key, pages in _sections(text)}


def moments(recording, truth, model=None):
    """The moments in the fixture's output, by label."""
    model = model or model_at_marks(recording)
    return {label: Moment(key[0], pages, model[key]) for label, key, pages in _sections(truth)}


def page_of(row):
    return int(row["page"] or "0", 16)


def in_arena(rows, *kinds, start=ARENA, pages=1 << 17):
    return [row for row in rows
            if row["event"] in kinds and start <= page_of(row) < start + pages * PAGE]


def check_known_faults(rows, output, has_ebpf=True):
    """Checks the events of `pager faults` against the known faults and getrusage."""
    pid, minor_count, major_count = output.split()
    faults = [row for row in rows if row["pid"] == pid and row["event"] in ("minor", "major")]
    first, last = (i for i, row in enumerate(faults) if MARKS <= page_of(row) <= MARKS + PAGE)
    faults = faults[first + 1:last]

    known = [("minor", ARENA + i * PAGE, "write", "write_pages") for i in range(0, 300, 3)]
    known += [("minor", ARENA + i * PAGE, "read", "read_pages") for i in range(300, 310)]
    known += [("minor", ARENA + i * PAGE, "write", "write_pages") for i in range(300, 305)]
    known += [("minor", ARENA + 320 * PAGE, "kernel-write", "read")]
    known += [("major", FILE_ARENA + i * PAGE, "read", "read_pages") for i in range(0, 64, 8)]
    assert (int(minor_count), int(major_count)) == (116, 8), output
    if not has_ebpf:
        known = [(kind, page, "", name) for kind, page, access, name in known
                 if access != "kernel-write"]
    # libc's debug symbols, where they are installed, have longer names for read().
    found = [(row["event"], page_of(row), row["access"], re.sub("^_.*_", "", row["function"]))
             for row in faults]
    assert found == known, set(found) ^ set(known)

    assert [(row["mapping"].rsplit("/", 1)[1], row["offset"]) for row in faults[-8:]] == [
        ("pager.data", str(i * PAGE)) for i in range(0, 64, 8)]
    assert {row["mapping"] for row in faults[:-8]} == {"[anon]"}
    assert {row["tid"] for row in faults} == {pid}
    assert {(bool(row["pfn"]), bool(row["latency_ns"])) for row in faults} == {(has_ebpf, has_ebpf)}
