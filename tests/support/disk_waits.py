"""Counts, with the guest kernel's tracepoints, how often a command has to wait for the disk.

A wait is a sleep that a signal cannot interrupt. That is how a thread waits for a page, a folder's
block or an inode, whether it has asked for that itself or another process has. A thread that waits
for another's look-up of the same name sleeps in this way too, though the kernel does not count that
as I/O. So do a few waits for locks, and a warm start shows how many of those there are.
"""

import contextlib
import re
import shlex
from pathlib import Path
from typing import Any, Iterator, NamedTuple, Sequence

from support.guest import Guest
from support.programs import require

EVENTS = "/sys/kernel/tracing/events"
HISTOGRAMS = {
    "sched/sched_switch": "hist:keys=prev_pid if prev_state & 2",
    "block/block_bio_queue": 'hist:keys=common_pid:vals=nr_sector if rwbs ~ "R*"',
    "sched/sched_process_fork": "hist:keys=parent_pid,child_pid",
}
SECTOR_BYTES = 512


class Waits(NamedTuple):
    wait_count: int  # The command's threads and children slept this many times.
    own_read_count: int  # They themselves sent this many reads to the disk.
    read_bytes: int  # This includes what was read ahead for them.
    messages: str


@contextlib.contextmanager
def slow_guest(folder: Path, latency_ms: int, programs: Sequence[object],
               **options: Any) -> Iterator[Guest]:
    """A guest in which each read of /disk takes `latency_ms`, though many can be under way at once.

    A limit on reads per second is not enough: below it, the emulated disk answers before the
    thread that has asked can go to sleep.
    """
    with Guest("6.12", folder, programs=[require("dmsetup"), *programs], modules=["dm-delay"],
               **options) as guest:
        guest.run(f"""umount /disk
            dmsetup create slow --noudevsync --table \\
                "0 $(cat /sys/class/block/nvme0n1p3/size) delay /dev/nvme0n1p3 0 {latency_ms}"
            mount -t ext4 -o noatime,noinit_itable /dev/dm-0 /disk""")
        yield guest


def drop_caches(guest: Guest) -> None:
    """Makes pages, folders and inodes cold. The first pass frees inodes that pin their blocks."""
    guest.run("sync; echo 3 >/proc/sys/vm/drop_caches; echo 3 >/proc/sys/vm/drop_caches")


def _rows(histogram: str) -> list[list[int]]:
    assert re.search(r"Dropped: 0\b", histogram), histogram
    return [[int(number) for number in re.findall(r": +(\d+)", line)]
            for line in histogram.splitlines() if line.startswith("{")]


def _family(first: int, forks: list[list[int]]) -> set[int]:
    return {first}.union(*(_family(child, forks) for parent, child, _ in forks if parent == first))


def count_waits(guest: Guest, command: Sequence[object], has_reader: bool = False) -> Waits:
    """With `has_reader`, the command's first child reads a plan ahead, and its waits are left out.

    The pipe closes only once that process has ended too.
    """
    def set_triggers(prefix: str) -> str:
        return "".join(f"echo '{prefix}{trigger}' >>{EVENTS}/{event}/trigger\n"
                       for event, trigger in HISTOGRAMS.items())

    guest.run(f"[ -d {EVENTS} ] || mount -t tracefs tracefs /sys/kernel/tracing\n"
              + set_triggers(""))
    messages = guest.run(f"""set -o pipefail
        sh -c 'echo $$ >/tmp/pid; exec "$@"' sh {shlex.join(map(str, command))} 2>&1 >/dev/null |
            cat""", timeout=900)
    sleeps, reads, forks = (_rows(guest.run(f"cat {EVENTS}/{event}/hist")) for event in HISTOGRAMS)
    pid = int(guest.run(set_triggers("!") + "cat /tmp/pid"))
    everyone = _family(pid, forks)
    own = everyone - _family(min(everyone - {pid}), forks) if has_reader else everyone
    return Waits(sum(count for tid, count in sleeps if tid in own),
                 sum(count for tid, count, _ in reads if tid in own),
                 sum(sectors for tid, _, sectors in reads if tid in everyone) * SECTOR_BYTES,
                 messages)
