"""pagein-probe on Debian's kernels under QEMU, with swap and real memory pressure.

Each kernel boots once. One recording of the whole machine, streamed to a collector outside the
guest, covers most scenarios.
"""

import collections
import re

import pytest

from support.collector import Collector
from support.format import pb, read
from support.guest import FORWARDED, KERNELS, NEWEST, SWAP_DEVICE, Guest
from support.probe import (ARENA, FILE_ARENA, PROBE, check_known_faults, in_arena, model_at_marks,
                           moments, page_of, pager)
from support.programs import PAGE, events, pagein, require
from support.sample_runs import report

MEMORY_MIB = 338
PRESSURE_MIB = 260
RING_MIB = 32  # holds all of the largest scenario, however far the probe lags

SET_UP = f"""
echo madvise >/sys/kernel/mm/transparent_hugepage/enabled
# No daemon may move a page between a look at pagemap and its mark.
echo 0 >/sys/kernel/mm/transparent_hugepage/khugepaged/defrag
echo 3600000 >/sys/kernel/mm/transparent_hugepage/khugepaged/scan_sleep_millisecs
sysctl -qw vm.compaction_proactiveness=0 vm.watermark_boost_factor=0
echo +memory >/sys/fs/cgroup/cgroup.subtree_control
echo 16M >/sys/block/zram0/disksize
mkswap /dev/zram0; mkswap {SWAP_DEVICE}
# This leaves type 0 unused, which /proc/swaps does not show.
swapon /dev/zram0; swapon {SWAP_DEVICE}; swapoff /dev/zram0
cp /bin/pager /disk
"""

FUNCTIONS = """
cd /disk
start() {
    rm -f log
    pagein-probe "$@" 2>log &
    probe=$!
    until grep -qs 'recording with' log; do kill -0 $probe; sleep 0.2; done
}
stop() { kill -INT $probe; wait $probe; }
# The probe waits in poll(), on three descriptors, only between one drain and the next.
idle() {
    until read -r call _ count _ </proc/$probe/syscall; [ "$call $count" = "7 0x3" ]; do
        sleep 0.05
    done
}
sleeps() { grep ^voluntary /proc/$probe/status; }
# Waits until the probe has dealt with all that has happened so far.
settle() {
    idle; before=$(sleeps)
    while [ "$(sleeps)" = "$before" ]; do kill -0 $probe; sleep 0.05; done
    idle
}
hold() {
    rm -f ready; taskset 1 pager hold >hold.txt &
    held=$!
    until [ -e ready ]; do kill -0 $held; sleep 0.1; done
}
# Each CPU first uses up the slots that it holds of another device, which may be 512.
prefer_zram() {
    /bin/swapon -p 5 /dev/zram0
    for cpus in 1 1 2 2; do taskset $cpus pager swap >/dev/null; done
}
release() { kill -USR1 $held; wait $held; }
within() { mkdir -p /sys/fs/cgroup/$1; sh -c "echo 0 >/sys/fs/cgroup/$1/cgroup.procs; exec $2"; }
"""

WHOLE_MACHINE = f"""
hold
grep -w pgscan_direct /proc/vmstat >scanned.txt
start --all --stacks 4 --buffer {RING_MIB} --host {FORWARDED} --insecure
echo $probe >probe.txt
release
for scenario in faults calls populate swap cow shared huge; do
    pager $scenario >$scenario.txt
done
pager random 1 >random.txt
size=/sys/kernel/mm/transparent_hugepage/hugepages-64kB/enabled
[ ! -e $size ] || echo madvise >$size
pager folios >folios.txt
[ ! -e $size ] || echo never >$size
# The probe names a device from /proc/swaps, and looks at every process again after a swapoff.
settle; prefer_zram; settle
pager swap >zram.txt
settle; swapoff /dev/zram0; settle

mkdir /sys/fs/cgroup/small; echo 12M >/sys/fs/cgroup/small/memory.max
within small "pager pressure 16" >limit.txt
settle
grep -w pgsteal_direct /proc/vmstat >stolen.txt
./pager pressure {PRESSURE_MIB} >pressure.txt
grep -w pgsteal_direct /proc/vmstat >>stolen.txt
settle; stop
grep -w pgscan_direct /proc/vmstat >>scanned.txt
"""


class Machine:
    def __init__(self, guest, folder):
        self.guest, self.folder = guest, folder

    def run(self, script):
        return self.guest.run(FUNCTIONS + script, timeout=600)

    def fetch(self, name):
        return self.guest.fetch(f"/disk/{name}", self.folder / name)


class WholeMachine:
    """The recording, and the output of each scenario."""

    def __init__(self, machine, collector):
        machine.run(WHOLE_MACHINE)
        self.path = machine.folder / "all.pagein"
        pagein("pull", collector.url(), "--insecure", "-o", self.path)
        machine.run("tail -n +1 *.txt log >outputs")
        parts = re.split(r"\n?==> (\w+).* <==\n", machine.fetch("outputs").read_text())
        self.outputs = dict(zip(parts[1::2], parts[2::2]))
        self.rows = events(self.path)
        self.summary = report(self.path)
        self._model = model_at_marks(self.path)

    def moments(self, scenario):
        return moments(self.path, self.outputs[scenario], self._model)

    def rows_of(self, moment):
        return [row for row in self.rows if row["pid"] == str(moment.pid)]


@pytest.fixture(scope="module", params=[*KERNELS, NEWEST])
def booted(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("guest")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(folder))
        patch.delenv("XDG_CONFIG_HOME", raising=False)
        with Collector("--insecure") as collector, \
                Guest(request.param, folder, programs=[PROBE, pager(), require("swapon")],
                      modules=["lzo-rle", "zram"],
                      memory_mib=MEMORY_MIB, port=collector.port) as guest:
            guest.run(SET_UP)
            yield Machine(guest, folder), collector


@pytest.fixture(scope="module")
def machine(booted):
    return booted[0]


@pytest.fixture(scope="module")
def whole(booted):
    return WholeMachine(*booted)


def exact(found, *labels):
    assert {label: moment.differences() for label, moment in found.items()} == {
        label: {} for label in labels}
    return [found[label] for label in labels]


def locations(rows, column):
    """The frame or slot that the rows give each page."""
    return {page_of(row) + n * PAGE: str(int(row[column]) + n)
            for row in rows for n in range(int(row["page_count"]))}


def kernel_locations(moment, kind):
    return {address: fields[1] for address, fields in moment.kernel.items()
            if fields[0] == kind and ARENA <= address < ARENA + 512 * PAGE}


def test_nothing_is_lost_or_missing(whole):
    run = whole.summary["run"]
    assert (run["lost_events"], run["limitations"], run["damage"]) == (0, [], None)
    assert whole.outputs["log"] == "pagein-probe: recording with fentry; stop with Ctrl-C\n"


def test_the_probe_leaves_itself_out(whole):
    assert whole.outputs["probe"].strip() not in {row["pid"] for row in whole.rows}


def test_faults_are_the_known_ones(whole):
    check_known_faults(whole.rows, whole.outputs["faults"])


def test_the_snapshot(whole):
    held, = exact(whole.moments("hold"), "held")
    rows = whole.rows_of(held)
    swapped = locations(in_arena(rows, "swapped"), "swap_slot")
    assert len(swapped) + len(locations(in_arena(rows, "resident"), "pfn")) == 256
    assert len(swapped) - 16 == held.count("slot") > 0


def test_memory_layout_and_swap_devices(whole):
    recording = read(whole.path)
    ranges = recording.notes("memory_layout")[0].ranges
    assert [each.zone for each in ranges] == [b"DMA", b"DMA", b"DMA32"]  # split by the BIOS's hole
    assert MEMORY_MIB - 1 < sum(each.frame_count for each in ranges) / 256 < MEMORY_MIB
    assert {(device.id, device.path.decode(), device.slot_count)
            for device in recording.notes("swap_device")} == {
        (2, SWAP_DEVICE, 512 * 256), (1, "/dev/zram0", 16 * 256)}


def test_memory_calls(whole):
    exact(whole.moments("calls"), "calls")
    exact(whole.moments("random"), *"12345678")
    populated, = exact(whole.moments("populate"), "populated")
    assert [row["access"] for row in in_arena(whole.rows_of(populated), "minor")] == [
        "kernel-write"] * 64


@pytest.mark.parametrize("scenario, device", [("swap", SWAP_DEVICE), ("zram", "/dev/zram0")])
def test_swap_out_and_in(whole, scenario, device):
    written, out, back = exact(whole.moments(scenario), "written", "out", "back")
    slots = kernel_locations(out, "slot")
    assert len(slots) > 200 and {out.owners[address] for address in slots} == {"itself"}

    rows = whole.rows_of(out)
    outs, ins = in_arena(rows, "swap-out"), in_arena(rows, "swap-in")
    assert locations(outs, "swap_slot") == slots
    assert locations(outs, "pfn").items() <= kernel_locations(written, "frame").items()
    assert {row["reason"] for row in outs} == {"madvise"}
    assert [row["swap_device"] for row in outs].count(device) > len(outs) / 3
    assert locations(ins, "swap_slot") == {address: slot for address, slot in slots.items()
                                           if address // PAGE % 2 == 0}
    assert locations(ins, "pfn").items() <= kernel_locations(back, "frame").items()
    assert {row["stack"].split(";")[0] for row in ins} == {"read_pages"}
    if scenario == "zram":
        assert in_arena(rows, "major")


def test_a_forked_copy_on_write_page(whole):
    inherited, copied, parent = exact(whole.moments("cow"), "inherited", "copied", "parent")
    assert inherited.count("slot") > 0
    assert inherited.kernel[ARENA] == parent.kernel[ARENA] != copied.kernel[ARENA]
    assert copied.owners[ARENA] == parent.owners[ARENA] == "itself"


def test_shared_memory(whole):
    found = whole.moments("shared")
    out = found.pop("out")
    child, parent, back = exact(found, "child", "parent", "back")
    assert kernel_locations(child, "frame") == kernel_locations(parent, "frame")

    # Pagemap shows nothing for swapped shared memory. The slots that it is read from must be those
    # that it was written to.
    rows = whole.rows_of(out)
    slots = locations(in_arena(rows, "swap-out"), "swap_slot")
    assert out.differences() == {hex(address): (None, ("slot", slot, "2"))
                                 for address, slot in slots.items()}
    assert len(set(slots.values())) == len(slots) == 64 - out.count("frame") > 32
    assert locations(in_arena(rows, "swap-in"), "swap_slot") == slots


def test_a_huge_page(whole):
    huge, out, _, collapsed = exact(whole.moments("huge"), "huge", "out", "back", "collapsed")
    first = in_arena(whole.rows_of(huge), "minor", "map", "swap-out", pages=512)[:3]
    assert [(row["event"], row["page_count"]) for row in first[:2]] == [
        ("minor", "1"), ("map", "512")]
    assert first[2]["event"] == "swap-out"
    assert out.count("slot") == collapsed.count("frame", start=ARENA + 1024 * PAGE) == 512


def test_large_folios(whole, machine):
    written, out, _ = exact(whole.moments("folios"), "written", "out", "back")
    assert written.count("frame") == (16 if machine.guest.version == "6.1" else 256)
    assert out.count("slot") > 0


@pytest.mark.parametrize("label", ["pressure", "compaction"])
def test_frames_and_slots_agree_with_pagemap(whole, label):
    moment = whole.moments("pressure")[label]
    assert moment.count("slot") > 2000 and moment.count("frame") > 2000
    # The libraries lie on a tmpfs, and pagemap shows nothing for such a page once it is swapped.
    of_files = locations((row for row in whole.rows_of(moment) if row["event"] == "swap-out"
                          and row["mapping"].startswith("/")), "swap_slot")
    differences = [address for address, (kernel, model) in moment.differences().items()
                   if kernel or model[1] != of_files.get(int(address, 16))]
    assert len(differences) <= len(moment.kernel) / 1000
    strangers = [address for address, owner in moment.owners.items()
                 if owner != "itself" and address in range(ARENA, ARENA + MEMORY_MIB * 256 * PAGE)]
    assert strangers == []


def test_compaction_moved_pages(whole):
    before, after = whole.moments("pressure").values()
    assert sum(fields[0] == "frame" and after.kernel.get(address, fields) != fields
               for address, fields in before.kernel.items()) > len(before.kernel) / 100


def test_reasons(whole):
    def reasons(scenario):
        rows = whole.rows_of(whole.moments(scenario)["pressure"])
        return {row["reason"] for row in in_arena(rows, "swap-out")}

    assert reasons("limit") == {"cgroup-limit"}
    assert {"kswapd"} <= reasons("pressure") <= {"kswapd", "direct-reclaim"}
    # Direct reclaim may unmap a page that it scans, and leave the freeing to kswapd.
    stolen, scanned = (len(set(whole.outputs[name].splitlines())) > 1
                       for name in ("stolen", "scanned"))
    assert stolen <= any(row["reason"] == "direct-reclaim" for row in whole.rows) <= scanned


def test_the_page_cache_under_pressure(whole):
    counts = collections.Counter(row["event"] for row in whole.rows
                                 if row["mapping"] == "/disk/pager.data" and row["reason"])
    assert counts["unmap"] > 0 and counts["cache-remove"] > 0
    rows = whole.rows_of(whole.moments("pressure")["pressure"])
    assert in_arena(rows, "major", start=FILE_ARENA, pages=1024)
    assert whole.summary["totals"]["cache_refaults"] > 0 < whole.summary["totals"]["swap_refaults"]


def test_tracepoints_alone(machine):
    output = machine.run("pagein-probe --mode tracepoints -o t.pagein -- "
                         "sh -c 'pager faults; pager swap >swap.out'")
    recording = machine.fetch("t.pagein")
    check_known_faults(events(recording), output)
    found = moments(recording, machine.fetch("swap.out").read_text())
    assert exact(found, "written", "out", "back")[1].count("slot") > 200
    assert [(device.id, device.path.decode())
            for device in read(recording).notes("swap_device")] == [(2, SWAP_DEVICE)]
    stale = [sentence for sentence in read(recording).header.limitations if b"stale" in sentence]
    assert len(stale) == 1 and b"page cache that no process maps" in stale[0]


@pytest.mark.parametrize("then", ["true", "/bin/swapon /dev/zram0"], ids=["off", "off_and_on"])
def test_a_process_through_swapoff(machine, then):
    machine.run(f"""prefer_zram; hold; start --pid $held -o p.pagein
                    pager calls >/dev/null
                    kill -STOP $probe; swapoff /dev/zram0; {then}; kill -CONT $probe
                    settle; release; wait $probe
                    ! grep -q zram0 /proc/swaps || swapoff /dev/zram0""")
    recording = machine.fetch("p.pagein")
    held, = exact(moments(recording, machine.fetch("hold.txt").read_text()), "held")
    assert held.count("frame") > 128 + 16
    assert {row["pid"] for row in events(recording)} - {""} == {str(held.pid)}
    assert read(recording).notes("process_end")[0].ending == pb.ENDING_EXIT


def test_fentry_in_a_pid_namespace(machine):
    machine.run("unshare -pf --mount-proc sh -c "
                "'pagein-probe --mode fentry -o n.pagein -- pager swap >swap.out; exit $?'")
    found = moments(machine.fetch("n.pagein"), machine.fetch("swap.out").read_text())
    out = exact(found, "written", "out", "back")[1]
    assert out.pid < 10 and out.count("slot") > 200


def test_a_cgroup(machine):
    machine.run("""mkdir /sys/fs/cgroup/box; start --cgroup /sys/fs/cgroup/box -o c.pagein
                   pager calls >/dev/null
                   within box/inner "sh -c 'pager swap >swap.out; exit'"
                   within other "pager cow" >/dev/null
                   stop""")
    recording = machine.fetch("c.pagein")
    exact(moments(recording, machine.fetch("swap.out").read_text()), "written", "out", "back")
    assert [(process["command"], process["cgroup"])
            for process in report(recording, "--by", "process")
            if process["name"] == "pager"] == [(["pager", "swap"], "/box/inner")]


@pytest.mark.parametrize("script, message", [
    ("pagein-probe -o /tmp/x --cgroup /disk", "/disk is not a cgroup"),
    ("pagein-probe -o /tmp/x --pid 99999", "cannot follow process 99999: No such process"),
    ("su user -c 'pagein-probe -o /tmp/x --all'", "run as root"),
    ("su user -c 'pagein-probe -o /tmp/x -- true'", "sysctl kernel.perf_event_paranoid=2")])
def test_refusals(machine, script, message):
    result = machine.guest.attempt(script)
    assert result.returncode == 1 and message in result.stderr


def test_without_root_once_perf_events_are_allowed(machine):
    output = machine.run("""sysctl -qw kernel.perf_event_paranoid=2; mkdir -m 777 open; cd open
                            su user -c 'pagein-probe -o u.pagein -- pager faults'
                            sysctl -qw kernel.perf_event_paranoid=3; mv u.pagein ..""")
    check_known_faults(events(machine.fetch("u.pagein")), output, has_ebpf=False)
