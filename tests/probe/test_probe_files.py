"""A file is one file, whatever it is mounted through, and its path is kept only if it may be."""

import os
import random
from pathlib import Path

import pytest

from support.abilities import lacks, needs_namespaces, needs_perf_events
from support.format import read
from support.probe import ARENA, PROBE, in_arena, needs_a_disk, page_of
from support.programs import PAGE, events, require, run, wait_for
from support.recorders import UNUSUAL_PAGES, recorder_words, rows_by, start, unusual

REFAULTS = 2 * UNUSUAL_PAGES
BLOCK_PAGES = 4096


def write_data(path, pages=UNUSUAL_PAGES):
    with open(path, "wb") as data:
        data.write(random.Random(1).randbytes(pages * PAGE))
        data.flush()
        os.fsync(data.fileno())
        os.posix_fadvise(data.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def refaults_after(set_up, *paths):
    """Runs `set_up` and the recorder in a mount namespace. Returns the refaults of each `data`."""
    needs_a_disk()
    needs_namespaces()
    words = recorder_words("tracepoints")
    run("unshare", "--mount", "sh", "-ec", f'{set_up}; "$@"', "sh", *words, unusual(), "refault",
        *paths)
    return {os.path.relpath(row["file"]): row["cache_refaults"] for row in rows_by("file")
            if (row["file"] or "").endswith("/data")}


def needs_to_mount(script, ability):
    needs_namespaces()
    if run("unshare", "--mount", "sh", "-ec", script, status=None).returncode:
        lacks(ability)


@pytest.mark.parametrize("then", ["true", "touch both/data; sync"], ids=["lower", "copied up"])
def test_refaults_through_an_overlay(then):
    for folder in "lower", "upper", "work", "both":
        os.mkdir(folder)
    write_data("lower/data")
    mount = "mount -t overlay overlay -o lowerdir=lower,upperdir=upper,workdir=work both"
    needs_to_mount(mount, "overlayfs on the temporary folder")
    found = refaults_after(f"{mount}; {then}; dd if=both/data iflag=nocache count=0", "both/data")
    assert found == {"both/data": REFAULTS}


def test_a_file_and_its_btrfs_snapshot_stay_two():
    """They have the same device, inode and generation."""
    write_data("data")
    os.mkdir("top")
    with open("disk", "wb") as disk:
        disk.truncate(128 << 20)
    run(require("mkfs.btrfs"), "-q", "disk")
    needs_to_mount("mount -o loop disk top", "btrfs on a loop device")
    found = refaults_after("""mount -o loop disk top; btrfs subvolume create top/a; cp data top/a
        btrfs subvolume snapshot top/a top/b; umount top; mount -o loop disk top""",
                           "top/a/data", "top/b/data")
    assert found == {"top/a/data": REFAULTS, "top/b/data": REFAULTS}


@pytest.mark.parametrize("options, is_named", [([], True), (["--no-files"], False)])
def test_no_files_keeps_out_the_path_of_a_file_that_is_read_from_disk(options, is_named):
    needs_a_disk()
    write_data("customers")
    words = recorder_words("tracepoints")
    run(words[0], *options, *words[1:], "sh", "-c", "cat <$(echo cu*) >/dev/null")
    added = [row for row in events("run") if row["event"] == "cache-add"]
    assert sum(int(row["page_count"]) for row in added) >= UNUSUAL_PAGES
    assert any("customers" in row["mapping"] for row in added) == is_named
    assert any(b"customers" in file.path for file in read("run").notes("file")) == is_named


def test_perf_events_do_not_charge_a_moved_block_to_the_file_that_was_there():
    def faults():
        return [(page_of(row), os.path.basename(row["mapping"]))
                for row in in_arena(events("run", status=None), "minor", "major")]

    needs_perf_events()
    write_data("data", BLOCK_PAGES)
    with start(PROBE, "--mode", "perf", "-o", "run", unusual(), "moved", "data") as probe:
        wait_for(lambda: Path("run").exists() and len(faults()) >= BLOCK_PAGES, "the faults")
        probe.communicate()
    assert faults() == [*((ARENA + (1 + i) * PAGE, "data") for i in range(UNUSUAL_PAGES)),
                        *((ARENA + i * PAGE, "[anon]") for i in range(BLOCK_PAGES))]
