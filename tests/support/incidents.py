"""Stages incidents in a guest, with Debian's own programs, and records them.

A scene is a shell script. It sets up its victims and bystanders, calls `watch` where the part to be
judged begins, and says when an incident begins with `begin NAME`. Its programs lie on the guest's
disk, so that their pages can be evicted. An emulated probe takes long to start, so several scenes
share one recording.
"""

import functools
import json
import os
import random
import re
import shutil
import sqlite3
import tempfile
from pathlib import Path

from support.guest import SWAP_DEVICE, Guest, libraries_of
from support.probe import PROBE
from support.programs import ROOT, fixture, pagein, require, run
from support.storms import save_as_storm

MIB = 1 << 20
PROGRAMS = ["sqlite3", "perl", "xz", "sha256sum", "cksum", "tar", "dd", "sort", "gzip", "grep",
            "nice", "make", "as", "redis-cli", "redis-benchmark"]
PYTHON_FILES = ["os.py", "encodings/__init__.py", "encodings/aliases.py", "encodings/utf_8.py"]

SET_UP = f"""
echo +memory +io >/sys/fs/cgroup/cgroup.subtree_control
echo never >/sys/kernel/mm/transparent_hugepage/enabled
mkswap {SWAP_DEVICE}
cd /disk
fallocate -l 600M archive.tar
mkdir photos
for i in $(seq 150); do fallocate -l 4M photos/$i.raw; done
"""

FUNCTIONS = f"""
cd /disk
B=/disk/bin
G=/sys/fs/cgroup
export PYTHONHOME=/disk LD_LIBRARY_PATH=/disk/lib
swap() {{ swapon {SWAP_DEVICE}; }}
begin() {{ echo "begin $1 $(cut -d' ' -f1 /proc/uptime)"; }}
group() {{
    mkdir -p $G/$1
    [ $1 = ${{1%/*}} ] || echo +memory >$G/${{1%/*}}/cgroup.subtree_control
}}
# `within CGROUP COMMAND...` replaces the shell, so it is for a subshell or the background.
within() {{ group $1; echo 0 >$G/$1/cgroup.procs; shift; exec "$@"; }}
start() {{ within "$@" >/dev/null & }}
await() {{ until [ -e $1 ]; do sleep 0.2; done; rm $1; }}
held() {{ awk -v kind=$2 '$1 == kind {{ print int($2 / 1048576) }}' $G/$1/memory.stat; }}
# `squeeze CGROUP anon|file MIB CULPRITS_CGROUP COMMAND...` starts a culprit, and returns once the
# first cgroup has lost so much memory. The kernel chooses whose pages go and spares those in use,
# so neither a time nor a size is sure to do harm. The victim has a lull meanwhile.
squeeze() {{
    cgroup=$1 kind=$2 rest=$(($(held $1 $2) - $3)); shift 3
    kill -STOP $victim; start "$@"
    while [ $(held $cgroup $kind) -gt $rest ]; do kill -0 $!; sleep 0.3; done
    begin harm; kill -CONT $victim
}}
watch() {{ sleep 2; begin watch; sleep 1; }}
# Looks up rows of a database for ever. The argument is how much of it SQLite may map.
queries() {{
    echo "pragma mmap_size=$1; select sum(length(note)) from orders;"
    echo '.once ready'; echo 'select 1;'
    yes 'select length(note) from orders where id = (select abs(random()) % 12000);'
}}
database() {{
    queries $2 | within $1 $B/sqlite3 orders.db >/dev/null &
    victim=$!; await ready
}}
# Uses up most of the free memory, so that reclaim begins as soon as a scene's culprit does.
ballast() {{
    mib=$(awk '/^MemFree/ {{ print int($2 / 1024) - 50 }}' /proc/meminfo)
    mkdir -p /ballast; mount -t tmpfs -o size=1G tmpfs /ballast
    [ $mib -le 0 ] || fallocate -l ${{mib}}M /ballast/file
}}
# Keeps going over a heap of so many MiB, in no order.
heap() {{
    start $1 $B/python3 -S -c "
import time
heap = bytearray(b'x') * ($2 << 20)
open('ready', 'w').close()
page = 0
while True:
    for _ in range(20):
        page = (page + 7919) % ($2 << 8)
        heap[page << 12] ^= 1
    time.sleep(0.01)"
    victim=$!; await ready
}}
# Takes so many MiB, and keeps them for some seconds.
grow() {{
    (within $1 timeout 40 $B/perl -e '
        $row = "x" x (1 << 20); push @kept, "$row$_" for 1 .. $ARGV[0];
        sleep $ARGV[1]' $2 $3) || true
}}
# These are busy, and harm nobody: one spins, one reads past the cache, one reads a small file again
# and again, and one streams a large file within a limit of its own.
bystanders() {{
    start idle $B/nice -n 19 $B/perl -e '1 while 1'
    start idle $B/nice -n 10 sh -c "while :; do
        $B/dd if=orders.db iflag=direct bs=1M count=2 of=/dev/null status=none
        $B/gzip -1 <unit.i; sleep 1; done"
}}
capped_reader() {{
    group capped; echo 12M >$G/capped/memory.max
    start capped $B/nice -n 10 sh -c "for f in photos/*; do $B/cksum \\$f; sleep 0.2; done"
}}
"""

START = """
mkdir -p /sys/fs/cgroup/watched
rm -f /tmp/log /disk/{name}.pagein
pagein-probe -o /disk/{name}.pagein {options} >/tmp/log 2>&1 &
echo $! >/tmp/{name}.pid
until grep -qs 'recording with' /tmp/log; do
    kill -0 $! || {{ cat /tmp/log; exit 1; }}; sleep 0.5
done
"""

STOP = """
kill -INT $(cat /tmp/*.pid)
for pid in $(cat /tmp/*.pid); do while [ -e /proc/$pid/exe ]; do sleep 0.5; done; done
"""

# Two probes record each scene at once, so that their findings are of the very same incident.
PROBES = {"full": "--buffer 8", "light": "--light --buffer 2"}
DETAILS = [*PROBES, "storm"]

CLEAN_UP = f"""
for cgroup in $G/*/; do [ ! -d $cgroup ] || echo 1 >$cgroup/cgroup.kill; done
while grep -qs 'populated 1' $G/*/cgroup.events; do sleep 0.2; done
find $G -mindepth 1 -depth -type d ! -name watched -exec rmdir {{}} +
! grep -q nvme /proc/swaps || swapoff {SWAP_DEVICE}
rm -f ready out.* dump.rdb /ballast/file
echo 128 >/sys/block/nvme0n1/queue/read_ahead_kb
sync; echo 3 >/proc/sys/vm/drop_caches
"""


def _make_database(path):
    """48 MiB, with a row to a page."""
    generator = random.Random(1)
    with sqlite3.connect(path) as database:
        database.execute("create table orders (id integer primary key, note text)")
        database.executemany("insert into orders values (?, ?)",
                             ((i, generator.randbytes(1500).hex()) for i in range(12000)))
    database.close()


def _make_disk(disk):
    for folder in "bin", "lib/python3.11/encodings", "lib/python3.11/lib-dynload":
        (disk / folder).mkdir(parents=True)
    compiler = run("gcc", "-print-prog-name=cc1").stdout.strip()
    programs = {name: require(name) for name in PROGRAMS} | {
        "python3": "/usr/bin/python3", "cc1": compiler, "mapper": fixture("mapper"),
        "redis-server": require("redis-check-rdb")}
    for name, program in programs.items():
        shutil.copy(program, disk / "bin" / name)
        for library in libraries_of(program):
            shutil.copy(library, disk / "lib")
    for name in PYTHON_FILES:
        shutil.copy(Path(os.__file__).parent / name, disk / "lib/python3.11" / name)
    _make_database(disk / "orders.db")
    run("gcc", "-E", "-P", "-D_GNU_SOURCE", "-I", ROOT / "agent/include",
        ROOT / "tests/fixtures/pager.c", "-o", disk / "unit.i")


class Stage:
    def __init__(self, kernel, folder, memory_mib, reads_per_second=250):
        self.folder = Path(folder)
        _make_disk(self.folder / "disk")
        # A slow disk makes a wait long, however quick the host is. With addresses that change at
        # each exec, QEMU would translate the same code again and again, and take seconds to let go.
        self.guest = Guest(kernel, folder, [PROBE], memory_mib=memory_mib,
                           disk=self.folder / "disk", reads_per_second=reads_per_second,
                           kernel_options="psi=1 norandmaps")
        shutil.rmtree(self.folder / "disk")

    def __enter__(self):
        try:
            self.guest.run(SET_UP)
        except BaseException:
            self.guest.close()
            raise
        return self

    def __exit__(self, *_):
        self.guest.close()

    def play(self, options, scenes):
        """Records scenes, given by name, with the probe's `options`.

        Returns the Incidents by their scene's name and their entry of DETAILS.
        """
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        for detail, more in PROBES.items():
            self.guest.run(START.format(name=detail, options=f"{more} {options}"), timeout=900)
        outputs = {}
        for name, scene in scenes.items():
            outputs[name] = self.guest.run(FUNCTIONS + scene + "begin end", timeout=900)
            self.guest.run(FUNCTIONS + CLEAN_UP)
        self.guest.run(STOP)
        for detail in PROBES:
            self.guest.fetch(f"/disk/{detail}.pagein", folder / f"{detail}.pagein")
        save_as_storm(folder / "light.pagein", folder / "storm.pagein")
        return {(name, detail): Incident(folder / f"{detail}.pagein", output)
                for name, output in outputs.items() for detail in DETAILS}


class Incident:
    def __init__(self, recording, output):
        self.recording, self.output = recording, output
        self.begins_ns = {name: round(float(seconds) * 1e9)
                          for name, seconds in re.findall(r"^begin (\S+) (\S+)$", output, re.M)}
        self.window = ["--from", f"@{self.begins_ns['watch']}",
                       "--until", f"@{self.begins_ns['end']}"]

    @functools.cached_property
    def report(self):
        result = pagein("report", self.recording, "--json", *self.window, timeout=600)
        return json.loads(result.stdout)
