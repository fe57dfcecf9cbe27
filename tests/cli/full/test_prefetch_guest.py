"""Prefetch plans in a guest, where folders and inodes can be cold and cgroups can have limits."""

import re
from pathlib import Path

import pytest

from support.disk_waits import count_waits, drop_caches, slow_guest
from support.guest import MIB
from support.programs import BUILD, pagein, require

RUNNER = BUILD / "libexec/pagein/pagein-prefetch"
FOLDER_COUNT = 40
LIMIT_MIB = 48
# Each part waits at least once for each of its folders. It starts a process for each, so it is
# slower than the process that reads ahead.
PARTS = {"read": "cat $0/read/$n/file", "look": "stat $0/look/$n/absent 2>&1 || true",
         "list": "ls $0/list/$n"}


def program(disk, *parts):
    body = "; ".join(f"{require('busybox')} {PARTS[part]}" for part in parts)
    return [require("busybox"), "sh", "-c",
            f"for n in {' '.join(map(str, range(FOLDER_COUNT)))}; do {body}; done", disk]


@pytest.fixture(scope="module")
def disk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("disk")
    for part in PARTS:
        for number in range(FOLDER_COUNT):
            (folder / f"{part}/{number}").mkdir(parents=True)
            if part == "read":
                (folder / f"{part}/{number}/file").write_text("text\n")
    (folder / "large").write_bytes(b"x" * (3 * LIMIT_MIB * MIB))
    (folder / "large.plan").write_text(f"pagein-plan 1\nread {folder}/large\n")
    pagein("record", "--files", "-o", folder / "run", "--", *program(folder, *PARTS))
    pagein("prefetch", "make", folder / "run", "--no-times", "-o", folder / "app.plan")
    return folder


@pytest.fixture(scope="module")
def guest(disk, tmp_path_factory):
    with slow_guest(tmp_path_factory.mktemp("guest"), 5, [RUNNER], memory_mib=512, disk=disk,
                    files={require("busybox"): require("busybox")}) as machine:
        machine.run(f"mkdir -p {disk}; mount --bind /disk {disk}")
        yield machine


def test_a_plan_removes_most_waits_with_cold_folders_and_inodes(guest, disk):
    drop_caches(guest)
    cold = count_waits(guest, program(disk, *PARTS))
    drop_caches(guest)
    planned = count_waits(guest, [RUNNER.name, disk / "app.plan", "--", *program(disk, *PARTS)],
                          has_reader=True)
    assert cold.wait_count >= 3 * FOLDER_COUNT and cold.own_read_count >= 4 * FOLDER_COUNT
    assert planned.wait_count < cold.wait_count / 2, (planned, cold)
    assert planned.own_read_count < cold.own_read_count / 2, (planned, cold)
    assert planned.messages == ""


@pytest.mark.parametrize("action", ["look", "list"])
def test_each_kind_of_step_warms_its_folders(guest, disk, action):
    def after_plan(sed_script):
        guest.run(f"sed '{sed_script}' {disk}/app.plan >/tmp/plan")
        drop_caches(guest)
        guest.run(f"{RUNNER.name} /tmp/plan")
        return count_waits(guest, program(disk, action))

    assert after_plan(f"/^{action} /d").own_read_count >= FOLDER_COUNT
    assert after_plan(f"1b; /^{action} /!d").own_read_count == 0


@pytest.mark.parametrize("limit", ["memory.max", "memory.high"])
@pytest.mark.parametrize("holder", ["own", "parent"])
def test_a_large_plan_stops_within_the_room_of_a_cgroup(guest, disk, limit, holder):
    parent = Path(f"/sys/fs/cgroup/{holder}-{limit}")
    limited = parent if holder == "parent" else parent / "own"
    drop_caches(guest)
    guest.run(f"""mkdir -p {parent}/own
        echo +memory >/sys/fs/cgroup/cgroup.subtree_control
        echo +memory >{parent}/cgroup.subtree_control
        echo {LIMIT_MIB}M >{limited}/{limit}""")
    # The command takes a quarter of the limit for its buffer.
    start = count_waits(guest, [
        "sh", "-c", f'echo $$ >{parent}/own/cgroup.procs; exec "$@"', "sh", RUNNER.name,
        disk / "large.plan", "--", "dd", "if=/dev/zero", "of=/dev/null", f"bs={LIMIT_MIB // 4}M",
        "count=1", "status=none"], has_reader=True)
    said_mib = int(re.fullmatch(r"pagein: only the first (\d+) MiB of the plan \S+ were read, since"
                                r" the memory limit .*\n", start.messages)[1])
    assert LIMIT_MIB / 4 <= said_mib <= LIMIT_MIB / 2
    assert abs(start.read_bytes / MIB - said_mib) <= 2
    events = dict(line.split() for line in guest.run(f"cat {limited}/memory.events").splitlines())
    assert [events[name] for name in ("high", "max", "oom_kill")] == ["0", "0", "0"]
