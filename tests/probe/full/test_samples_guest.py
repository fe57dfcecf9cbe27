"""pagein-probe --interval on Debian's kernels, which have soft-dirty bits, swap and MGLRU.

QEMU's emulated TLB keeps a page as a real one does, but is emptied at each switch of processes.
So these tests say little about the flush, other than that the probe sees it happen.
"""

import contextlib
import re

import pytest

from support.guest import KERNELS, NEWEST, SWAP_DEVICE, Guest
from support.probe import PROBE
from support.programs import fixture
from support.sampled import LARGE, SampledInGuest
from support.usages import part_start, rounds_by_space, usual

CGROUP = SampledInGuest.CGROUP
# The newest kernel runs DAMON from its start, which clears some accessed bits by itself.
DAMON_SWITCH = "/sys/module/damon_stat/parameters/enabled"


@contextlib.contextmanager
def booted(version, folder):
    with Guest(version, folder, memory_mib=1024, programs=[PROBE, fixture("sampled")]) as guest:
        guest.run(f"[ ! -e {DAMON_SWITCH} ] || echo N >{DAMON_SWITCH}")
        guest.run("echo +memory >/sys/fs/cgroup/cgroup.subtree_control; "
                  f"mkswap {SWAP_DEVICE}; echo 2 >/proc/sys/vm/nr_hugepages")
        yield guest


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    with booted(KERNELS[-1], tmp_path_factory.mktemp("guest")) as guest:
        yield guest


def count_soft_dirty(sampled):
    return int(sampled.ask(f"count {part_start(0)}"))


@pytest.mark.parametrize("version", [KERNELS[0], NEWEST])
def test_soft_dirty_bits_stay_as_they_are(version, tmp_path):
    """The anonymous half is cleared by ranges here, and the other half whole."""
    parts = f"private:{LARGE}:64", "shared:1024:64", "huge:1024:64", "pool:1024:64"
    with (booted(version, tmp_path) as guest,
          SampledInGuest(guest, *parts, "huge-pieces:1024:64") as sampled):
        # The machine's count of split entries would include the probe's own.
        splits = ("grep thp_split_page /proc/vmstat; "
                  f"grep AnonHugePages /proc/{sampled.pid}/smaps_rollup")
        before = guest.run(splits)
        sampled.attach("--all")
        rounds = sampled.await_swept_rounds()
        assert usual(rounds, 0, LARGE) == f"64A {LARGE - 64}I"
        assert usual(rounds, 1, 1024) == "64A 960I"
        assert usual(rounds, 2, 1024) == "512A 512I"
        assert usual(rounds, 3, 1024) == "1024U"
        assert usual(rounds, 4, 1024) == "511U 1. 511U 1."
        assert guest.run(splits) == before
        assert len(rounds_by_space(sampled.recording)) > 2
        assert count_soft_dirty(sampled) == LARGE
        assert int(sampled.ask(f"count {part_start(1)}")) == 1024

        guest.run(f"echo 4 >/proc/{sampled.pid}/clear_refs")
        sampled.await_rounds(len(sampled.await_rounds(1)) + 3)
        assert count_soft_dirty(sampled) == 0


def scanned(guest):
    return int(guest.run(f"grep '^pgscan ' {CGROUP}/memory.stat").split()[1])


def test_the_loss_of_a_files_pages_leaves_anonymous_memory_sampled(guest):
    guest.run(f"swapoff {SWAP_DEVICE} || :")
    with SampledInGuest(guest, "private:4096:64", "file:1024:0", "shared:1024:0") as sampled:
        sampled.attach("--cgroup", CGROUP)
        sampled.await_rounds(1, lambda rounds: [
            each for each in rounds if each.part(2, 1024) == "I" * 1024])

        def paused_rounds(rounds):
            """This also takes the file's pages and brings some back, so that the pause lasts."""
            guest.run(f"echo 8M >{CGROUP}/memory.reclaim || :")
            sampled.ask(f"touch {part_start(1)}")
            return [each for each in rounds if all(note.are_files_paused for note in each.samples)]

        rounds = sampled.await_rounds(5, paused_rounds)
        assert usual(rounds, 0, 4096) == "64A 4032I"
        assert usual(rounds, 2, 1024) == "1024U"


@pytest.mark.parametrize("mglru", ["n", "y"])
def test_reclaim(guest, mglru):
    guest.run(f"echo {mglru} >/sys/kernel/mm/lru_gen/enabled; swapoff {SWAP_DEVICE} || :; "
              "[ -e /disk/data ] || truncate -s 200M /disk/data")
    with SampledInGuest(guest, "private:4096:64") as sampled:
        # A cgroup that only recycles its page cache is sampled like any other.
        guest.run(f"""echo 40M >{CGROUP}/memory.max
            sh -c 'echo $$ >{CGROUP}/cgroup.procs; while cat /disk/data; do :; done' >/dev/null &
            until grep -q '^pgscan [1-9]' {CGROUP}/memory.stat; do usleep 50000; done""")
        before = scanned(guest)
        sampled.attach("--cgroup", CGROUP)
        rounds = sampled.await_swept_rounds()
        assert usual(rounds, 0, 4096) == "64A 4032I"
        assert scanned(guest) > before
        # Under reclaim, a page is idle only after a flush. That must seldom fail, although this
        # machine's CPUs take turns.
        assert sum("I" not in each.part(0, 4096) for each in rounds) <= 1

        # Once the process loses pages to swap, nothing is called idle, and its hot pages stay.
        guest.run(f"swapon {SWAP_DEVICE}; echo 10M >{CGROUP}/memory.max")
        first, *later = sampled.await_rounds(5, lambda rounds: [
            each for each in rounds if re.search("[. ]", each.part(0, 4096))])[:5]
        for each in later:
            assert "I" not in each.part(0, 4096)
        assert usual(later, 0, 64) == "64U"

        if mglru == "y":
            guest.run(f"echo max >{CGROUP}/memory.max")
            resumed = sampled.await_rounds(1, lambda rounds: [
                each for each in rounds
                if each.first_ns > later[-1].first_ns and "I" in each.letters])[0]
            assert resumed.first_ns - first.first_ns > 9e9
            assert usual(sampled.await_swept_rounds(resumed.first_ns), 0, 64) == "64A"
