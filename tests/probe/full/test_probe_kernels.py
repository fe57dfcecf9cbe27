"""pagein-probe on kernels that preempt, whose CPUs come and go, and that have btrfs and overlayfs.

Each kernel boots once.
"""

import pytest

from support.crowd import check_crowd
from support.format import pb, read
from support.guest import KERNELS, NEWEST, Guest
from support.probe import PROBE, check_known_faults, pager
from support.programs import events, require
from support.recorders import UNUSUAL_PAGES, rows_by, unusual
from support.sample_runs import report

ROUNDS = 100


@pytest.fixture(scope="module", params=[*KERNELS, NEWEST])
def guest(request, tmp_path_factory):
    programs = [PROBE, pager(), unusual(), require("btrfs"), require("mkfs.btrfs")]
    with Guest(request.param, tmp_path_factory.mktemp("guest"), programs, memory_mib=512,
               modules=["overlay", "crc32c_generic", "btrfs"],
               kernel_options="preempt=full") as guest:
        yield guest


def record(guest, script):
    """The script leaves a recording in the file `run`."""
    output = guest.run(f"cd /disk; rm -f run\n{script}", timeout=200)
    guest.fetch("/disk/run", "run")
    return output


@pytest.mark.parametrize("options", ["fentry", "fentry --stacks 8", "tracepoints", "perf"])
def test_busy_processes_agree_with_getrusage(guest, options):
    output = record(guest, f"pagein-probe --mode {options} -o run -- pager crowd {ROUNDS}")
    check_crowd("run", output, ROUNDS, access="" if options == "perf" else "write")


def test_faults_that_the_kernel_takes_for_busy_processes(guest):
    output = record(guest, f"pagein-probe --mode fentry -o run -- pager populating-crowd {ROUNDS}")
    check_crowd("run", output, ROUNDS, access="kernel-write")


@pytest.mark.parametrize("mode", ["fentry", "tracepoints", "perf"])
def test_a_command_on_a_cpu_that_comes_online(guest, mode):
    output = record(guest, f"""cpu=/sys/devices/system/cpu/cpu1/online; echo 0 >$cpu
        pagein-probe --mode {mode} -o run -- sh -c "echo 1 >$cpu; taskset 2 pager faults\"""")
    check_known_faults(events("run"), output, has_ebpf=mode != "perf")


@pytest.mark.parametrize("mode", ["fentry", "tracepoints"])
def test_the_whole_machine_with_a_cpu_that_comes_online(guest, mode):
    output = record(guest, f"""cpu=/sys/devices/system/cpu/cpu1/online; echo 0 >$cpu; rm -f log
        pagein-probe --mode {mode} --all -o run 2>log &
        until grep -qs 'recording with' log; do kill -0 $!; sleep 0.2; done
        rings() {{ grep -c perf_event /proc/$!/maps; }}
        before=$(rings); echo 1 >$cpu
        until [ $(rings) -gt $before ]; do kill -0 $!; sleep 0.2; done
        # Once the probe waits in poll() again, the new ring has all of its events.
        until grep -q '^7 ' /proc/$!/syscall; do kill -0 $!; sleep 0.05; done
        taskset 2 pager faults; kill -INT $!; wait $!""")
    check_known_faults(events("run"), output)
    assert any(b"CPU 1 came online" in loss.cause for loss in read("run").notes("loss"))


def test_files_through_an_overlay_and_in_btrfs_snapshots(guest):
    record(guest, f"""mkdir lower upper work both top
        dd if=/dev/urandom of=lower/data bs=4k count={UNUSUAL_PAGES} conv=fsync
        mount -t overlay overlay -o lowerdir=lower,upperdir=upper,workdir=work both
        mkfs.btrfs -q /dev/nvme0n1p2; mount -t btrfs /dev/nvme0n1p2 top
        btrfs subvolume create top/a; cp lower/data top/a; btrfs subvolume snapshot top/a top/b
        umount top; mount -t btrfs /dev/nvme0n1p2 top
        pagein-probe -o run -- unusual refault both/data top/a/data top/b/data""")
    assert {row["file"]: row["cache_refaults"] for row in rows_by("file")
            if (row["file"] or "").endswith("/data")} == {
        f"/disk/{folder}/data": 2 * UNUSUAL_PAGES for folder in ("both", "top/a", "top/b")}


def test_a_kill_under_the_limit_of_a_parent_cgroup(guest):
    record(guest, """G=/sys/fs/cgroup; echo +memory >$G/cgroup.subtree_control
        mkdir -p $G/outer/inner; echo 24M >$G/outer/memory.max
        pagein-probe --mode fentry -o run -- sh -c "
            echo 0 >$G/outer/inner/cgroup.procs; exec /bin/dd if=/dev/zero of=/dev/null bs=64M" ||
            true""")
    [kill] = read("run").notes("kill")
    assert (kill.cgroup, kill.limit_bytes) == (b"/outer", 24 << 20)
    whole = report("run")
    assert [whole["findings"][0][key] for key in ("kind", "culprit")] == [
        "oom-kill", {"pid": whole["findings"][0]["victims"][0]["pid"], "name": "dd",
                     "cgroup": "/outer", "file": None}]
    assert {"stalls", "throttles", "read-waits", "kills", "limits"} <= set(whole["run"]["facts"])


def test_compaction_is_a_stall(guest):
    record(guest, "pagein-probe --mode tracepoints -o run -- sysctl -qw vm.compact_memory=1")
    assert any(stall.kind == pb.STALL_KIND_COMPACTION and stall.duration_ns and not stall.in_fault
               for stall in read("run").notes("stall"))
