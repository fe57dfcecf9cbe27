"""A cgroup's bill under the memory controller, against the cgroup's own files.

One recording follows a cgroup that is empty at first. Files come and go, and then each program runs
in turn until it is quiet.
"""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from support.format import read
from support.guest import Guest, libraries_of
from support.probe import PROBE, moments, pager
from support.programs import events, require
from support.rollups import MIB, WORKLOADS, memory

PYTHON_FILES = ["os.py", "encodings/__init__.py", "encodings/aliases.py", "encodings/utf_8.py"]

FUNCTIONS = """
cd /disk
G=/sys/fs/cgroup
within() { echo 0 >$G/$1/cgroup.procs; shift; exec "$@"; }
fill() { dd if=/dev/zero of=$1 bs=1M count=$2 2>/dev/null; }
start() {
    rm -f /tmp/log
    pagein-probe "$@" >/dev/null 2>/tmp/log &
    echo $! >/tmp/probe
    until grep -qs 'recording with' /tmp/log; do kill -0 $!; sleep 0.2; done
}
stop() {
    kill -INT $(cat /tmp/probe)
    while [ -e /proc/$(cat /tmp/probe)/fd/0 ]; do sleep 0.2; done
}
# The probe waits in poll(), on three descriptors, only between one turn and the next.
idle() {
    until read -r call _ count _ </proc/$1/syscall; [ "$call $count" = "7 0x3" ]; do
        sleep 0.05
    done
}
# The next reading of the bill is due within 0.2 s, and the first whole turn after that takes it.
looks() {
    probe=$(cat /tmp/probe); sleep 0.2; idle $probe
    before=$(grep ^voluntary /proc/$probe/status)
    while [ "$(grep ^voluntary /proc/$probe/status)" = "$before" ]; do sleep 0.05; done
    idle $probe
}
figures() {
    echo "uptime_ns $(tr -d . </proc/uptime | cut -d' ' -f1)0000000"
    echo "current $(cat $G/shop/memory.current)"; cat $G/shop/memory.stat
}
keep() {
    rm -f /tmp/in; mkfifo /tmp/in; : >/tmp/out
    within shop/app chroot /disk "$@" </tmp/in >/tmp/out &
    exec 3>/tmp/in; echo >&3
    until grep -q done /tmp/out; do kill -0 $!; sleep 0.2; done
    looks; figures; exec 3>&-; wait $!
}
"""

BEFORE = """
echo +memory >$G/cgroup.subtree_control
mkdir -p $G/shop/old $G/shop/app/plain /memory
echo +memory >$G/shop/cgroup.subtree_control
mount -t tmpfs tmpfs /memory; mount -t proc proc proc; mount -t devtmpfs dev dev
fill during.data 6; fill before.data 8; fill outside.data 4; fill deleted.data 3; fill cut.data 4
sync; echo 3 >/proc/sys/vm/drop_caches
cat outside.data >/dev/null
(within shop/old cat before.data >/dev/null)
(within shop/app cat deleted.data cut.data >/dev/null)
(echo 0 >$G/shop/old/cgroup.procs; fill /memory/before 5; fill /memory/deleted 2)
rmdir $G/shop/old
start --cgroup $G/shop -o /tmp/run
figures
"""

FILES = """
rm deleted.data /memory/deleted; truncate -s 1M cut.data
(within shop/app cat during.data outside.data >/dev/null)
(echo 0 >$G/shop/app/cgroup.procs; fill written.data 7; fill /memory/during 9)
echo 1 >/proc/sys/vm/compact_memory
looks; figures
"""

PROGRAMS = {
    "python3": "keep /usr/bin/python3 -S /keeper.py",
    "redis": """
within shop/app chroot /disk /usr/bin/redis-server --port 0 --unixsocket /socket --save '' \\
    >/dev/null &
until [ -S socket ]; do kill -0 $!; sleep 0.2; done
chroot /disk /usr/bin/redis-benchmark -s /socket -n 8000 -r 100000 -P 32 -c 1 -d 3500 -t set >&2
looks; figures; kill $!; wait $!
"""}

# A second recording is of a cgroup that has no memory controller, and does without fentry.
# Compaction moves pages upwards. The first one here leaves free memory only at the bottom, so that
# the pager gets pages which its own compaction has to move. The holes that it makes must be
# far more than the CPU's own list of free pages takes, since compaction does not use those.
PLAIN = """
sysctl -qw vm.compaction_proactiveness=0 vm.watermark_boost_factor=0
start --mode tracepoints --cgroup $G/shop/app/plain -o /tmp/plain
echo 1 >/proc/sys/vm/compact_memory
(within shop/app/plain pager pressure 80) >/tmp/truth
stop
"""


def copy_to(root, path, place=None):
    copy = root / str(place or path).lstrip("/")
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(path, copy)


def make_disk(root):
    """Fills a folder with all that the programs need."""
    for name in "proc", "dev":
        (root / name).mkdir()
    programs = {"python3": "/usr/bin/python3", "redis-server": require("redis-check-rdb"),
                "redis-benchmark": require("redis-benchmark")}
    for name, program in programs.items():
        copy_to(root, program, f"usr/bin/{name}")
        for library in libraries_of(program):
            copy_to(root, library)
    for name in PYTHON_FILES:
        copy_to(root, Path(os.__file__).parent / name)
    shutil.copy(WORKLOADS / "keeper.py", root)


class Shop:
    """The recording, and the cgroup's own figures at each moment."""

    def __init__(self, folder, guest):
        self.figures = {}
        scripts = {"start": BEFORE, "files": FILES, **PROGRAMS,
                   "end": "(echo 0 >$G/shop/app/cgroup.procs; fill /memory/late 3); stop; figures"}
        for moment, script in scripts.items():
            lines = guest.run(FUNCTIONS + script).splitlines()
            self.figures[moment] = {key: int(value) for key, value in map(str.split, lines)}
        self.recording = guest.fetch("/tmp/run", folder / "run")
        guest.run(FUNCTIONS + PLAIN)
        self.truth = guest.fetch("/tmp/truth", folder / "truth").read_text()
        self.plain = guest.fetch("/tmp/plain", folder / "plain")

    def bill(self, moment):
        at = "end" if moment == "end" else f"@{self.figures[moment]['uptime_ns'] + 10**7}"
        return memory(self.recording, "--at", at)["bill"]

    def files(self, moment):
        return {file["file"]: (file["size_bytes"] / MIB, file["shared_memory"])
                for file in self.bill(moment)["files"]
                if file["file"].endswith(".data") or file["file"].startswith("/memory/")}


@pytest.fixture(scope="module", name="shop")
def record_the_shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bill")
    with tempfile.TemporaryDirectory() as disk:
        os.chmod(disk, 0o755)
        make_disk(Path(disk))
        with Guest("6.1", folder, programs=[PROBE, pager()], memory_mib=384, cpu_count=1,
                   disk=disk) as guest:
            return Shop(folder, guest)


@pytest.mark.parametrize("moment", ["start", "files", *PROGRAMS, "end"])
def test_the_bill_adds_up_to_memory_current(shop, moment):
    bill, kernel = shop.bill(moment), shop.figures[moment]
    print(f"{moment}: {bill['explained_bytes']} of {kernel['current']} bytes are explained "
          f"({bill['explained_bytes'] / kernel['current'] - 1:+.2%}); anonymous "
          f"{bill['process_bytes']} of {kernel['anon']}; files "
          f"{bill['mapped_file_bytes'] + bill['cached_file_bytes']} of "
          f"{kernel['file'] - kernel['shmem']}")
    assert abs(bill["explained_bytes"] - kernel["current"]) <= 0.05 * kernel["current"]
    # These two parts come from the run's own pages. The kernel's figures lag by a few batches.
    for ours, theirs in ((bill["process_bytes"], kernel["anon"]),
                         (bill["mapped_file_bytes"] + bill["cached_file_bytes"],
                          kernel["file"] - kernel["shmem"])):
        assert abs(ours - theirs) <= 0.02 * theirs + MIB
    assert (bill["process_bytes"] > MIB) == (moment in PROGRAMS)


def test_what_was_cached_before_is_named_even_for_a_removed_child(shop):
    assert shop.files("start") == {
        "/disk/before.data": (8, False), "/disk/deleted.data": (3, False),
        "/disk/cut.data": (4, False), "/memory/before": (5, True), "/memory/deleted": (2, True)}


def test_files_come_and_go(shop):
    assert shop.files("end") == {
        "/disk/before.data": (8, False), "/disk/cut.data": (1, False),
        "/disk/during.data": (6, False), "/disk/written.data": (7, False),
        "/memory/before": (5, True), "/memory/during": (9, True), "/memory/late": (3, True)}


def test_a_file_has_one_id_however_it_is_met(shop):
    paths = [file["file"] for file in shop.bill("python3")["files"] if file["file"][0] == "/"]
    assert len(paths) == len(set(paths))
    assert sum(path.endswith("/usr/bin/python3") for path in paths) == 1


def test_a_cgroup_without_the_controller_says_so(shop):
    recording = read(shop.plain)
    assert any(b"bill is missing" in sentence for sentence in recording.header.limitations)
    assert not recording.notes("bill")


def test_tracepoints_follow_compaction(shop):
    before, after = moments(shop.plain, shop.truth).values()
    moved = [address for address, fields in before.kernel.items()
             if after.kernel.get(address, fields) != fields]
    print(f"{len(moved)} pages were moved")
    assert len(moved) > 100 and events(shop.plain, "--kind", "migrate")
    assert not before.differences() and not after.differences()
