"""Causes, stacks, marks and titles on each kernel, with swap, huge pages and two NUMA nodes."""

import json
import os
import re
from pathlib import Path

import pytest

from support.causes import ALWAYS, causes, check_causes
from support.guest import KERNELS, NEWEST, SWAP_DEVICE, Guest
from support.probe import PROBE, check_known_faults, pager
from support.programs import events, fixture, pagein, run
from support.recorders import rows_by
from support.stacks import CASES, EBPF_CASES, SCRIPT, check_script, check_whole, plugin, stacks

PYTHON = "/usr/bin/python3"
SET_UP = f"""
mkswap {SWAP_DEVICE}; swapon {SWAP_DEVICE}
echo madvise >/sys/kernel/mm/transparent_hugepage/enabled
sysctl -qw vm.nr_hugepages=4 kernel.numa_balancing=0 kernel.perf_event_paranoid=2
chmod 777 /disk
"""
ebpf_modes = pytest.mark.parametrize("mode", ["fentry", "tracepoints"])


def pythons_files():
    return run(PYTHON, "-S", "-c", """import ctypes, json, mmap, os, site, sys, threading
for module in list(sys.modules.values()):
    print(getattr(module, "__file__", None) or "", getattr(module, "__cached__", None) or "")
""").stdout.split()


@pytest.fixture(scope="module", params=[*KERNELS, NEWEST])
def guest(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("guest")
    os.chdir(folder)
    python = [path for path in pythons_files() if Path(path).exists()]
    programs = [PROBE, pager(), causes(), stacks(), fixture("loop"), PYTHON,
                run("gcc", "-print-file-name=libgcc_s.so.1").stdout.strip(),
                *(path for path in python if path.endswith(".so"))]
    files = {"/a.so": plugin("a.so"), "/static": stacks("-static"), "/script.py": SCRIPT,
             PYTHON: PYTHON}
    with Guest(request.param, folder, programs, files | {path: path for path in python},
               memory_mib=1024, has_two_nodes=True) as guest:
        guest.run(SET_UP)
        yield guest


def record(guest, script):
    output = guest.run(f"cd /disk; rm -f run\n{script}", timeout=280)
    guest.fetch("/disk/run", "run")
    return output


@ebpf_modes
def test_each_cause_page_by_page(guest, mode):
    sums = check_causes("run", record(guest, f"pagein-probe --mode {mode} -o run -- causes swap"))
    assert sums.keys() == ALWAYS | {"huge", "swap", "userfault"}
    assert sums["huge"] == [2, 4 << 20]  # One is transparent, and one is of hugetlbfs.


@ebpf_modes
def test_numa_balancing_agrees_with_the_kernels_count(guest, mode):
    """The count is read once the program is gone, as the kernel reads a hidden page at its exit."""
    output = record(guest, f"""hints() {{ grep 'numa_hint_faults ' /proc/vmstat; }}
        pagein-probe --mode {mode} --all -o run 2>log &
        probe=$!; until grep -qs 'recording with' log; do kill -0 $!; sleep 0.2; done; rm log
        taskset 1 causes numa 250 & sleep 2
        taskset -p 2 $! >/dev/null; before=$(hints); echo $before $!
        faults() {{ cut -d' ' -f10 /proc/$!/stat; }}
        enough=$(($(faults) + 200)); sysctl -qw kernel.numa_balancing=1
        until [ $(faults) -gt $enough ]; do sleep 0.5; done
        sysctl -qw kernel.numa_balancing=0; sleep 1; kill -STOP $!
        kill -KILL $!; wait $! || true; hints; kill -INT $probe; wait $probe""")
    before, after = map(int, re.findall(r"numa_hint_faults (\d+)", output))
    # The shell kept forking while the probe started, and none of its children is half recorded.
    assert len([row for row in events("run", "--kind", "fault") if not row["mapping"]]) < 20
    hinted = events("run", "--cause", "numa")
    # The probe leaves out its own faults, which the kernel counts.
    assert 100 <= sum(row["pid"] == output.split()[2] for row in hinted) <= after - before
    arena = [row["cause"] for row in events("run", "--kind", "fault", "--pid", output.split()[2])
             if 0x44000000 <= int(row["page"], 16) < 0x44100000]
    # Some kernels leave a page that they have moved write-protected.
    assert arena[:256] == ["zero"] * 256 and set(arena[256:]) - {"reuse"} == {"numa"}


@pytest.mark.parametrize("mode", ["fentry", "tracepoints", "perf"])
def test_every_shape_of_stack(guest, mode):
    cases = [*CASES, "load:/a.so", *[*EBPF_CASES, "storm"] * (mode != "perf")]
    check_whole("run", record(guest, f"pagein-probe --mode {mode} --stacks 200 --buffer 64 -o run "
                                     f"-- stacks {' '.join(cases * 2)}"), cases)


def test_a_cpu_that_is_held_up_between_a_fault_and_its_copy(guest):
    """Each CPU's ring holds 1024 copies, which is more than the program has faults."""
    with guest.held_up():
        output = record(guest, "pagein-probe --mode perf --stacks 200 --buffer 64 -o run "
                               "-- /static burst")
    check_whole("run", output, ["burst"])


def test_whole_stacks_without_root(guest):
    """This user's rings hold 128 copies, and a static program has fewer faults than that."""
    cases = ["plain", "deep", "signal", "callback"]
    check_whole("run", record(guest, "su user -c 'pagein-probe --stacks 200 -o run "
                                     f"-- /static {' '.join(cases)}'"), cases)


@pytest.mark.parametrize("user", ["root", "user"])
def test_copies_of_stacks_change_no_fault_of_perf_events(guest, user):
    """The kernel may build one sample for the two events that count each fault."""
    output = record(guest, f"""mkdir -m 777 {user}; cd {user}
        su {user} -c 'pagein-probe --mode perf --stacks 8 -o ../run -- pager faults'""")
    check_known_faults(events("run"), output, has_ebpf=False)


@ebpf_modes
def test_pythons_frames(guest, mode):
    check_script("run", record(
        guest, f"pagein-probe --mode {mode} --stacks 200 -o run -- {PYTHON} -S /script.py"))


@pytest.mark.parametrize("mode", ["fentry", "tracepoints", "perf"])
def test_the_gate(guest, mode):
    def check(steps, status):
        record(guest, f"pagein-probe --mode {mode} --stacks 16 -o run -- loop {steps}")
        return json.loads(pagein("check", "./run", "--from", "start", "--until", "end", "--json",
                                 "--max-faults", 0, "--thread", "audio",
                                 "--debug-dir", fixture("loop").parent, status=status).stdout)

    assert check("touch rounds", status=0)["faults"] == 0
    (offender,) = check("rounds", status=1)["offenders"]
    assert offender["frames"][0]["function"] == "put_sample"
    assert offender["cause"] == (None if mode == "perf" else "zero")
    assert "audio" in [row["thread"] for row in rows_by("thread")]
