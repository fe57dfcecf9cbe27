"""The probe's file notes on Debian's kernels, whose verifiers and structures differ."""

import os
from pathlib import Path

import pytest

from support.bundles import footprint
from support.file_user import check_known_uses, lay_out_tree
from support.guest import KERNELS, NEWEST, Guest
from support.probe import PROBE
from support.programs import fixture, run


@pytest.mark.parametrize("version", [*KERNELS, NEWEST])
def test_each_kind_of_use_is_recorded(version, tmp_path_factory):
    folder = tmp_path_factory.mktemp("guest")
    lay_out_tree()
    run("tar", "-cf", folder / "tree.tar", ".")
    here = os.getcwd()
    with Guest(version, folder, programs=[PROBE, fixture("file_user")], memory_mib=338,
               files={"/tree.tar": folder / "tree.tar"}) as guest:
        for mode in "fentry", "tracepoints":
            # On a mount of its own, so that paths have to cross one.
            guest.run(f"mkdir -p {here}; mount -t tmpfs none {here}; cd {here}; tar -xf /tree.tar\n"
                      f"pagein-probe --mode {mode} -o /run.pagein -- file_user")
            recording = guest.fetch("/run.pagein", Path(folder, "run.pagein"))
            check_known_uses(footprint(recording, "--all"), "ebpf")
