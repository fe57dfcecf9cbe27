"""The incidents and the healthy runs that the tests stage. incidents.py has their functions."""

INCIDENTS = {}
HEALTHY = {}

INCIDENTS["a checksum evicts a mapped database"] = """
heap shop 20; database shop 100000000; bystanders
watch
begin reader
squeeze shop file 20 nightly sh -c "while :; do $B/cksum archive.tar; done"
sleep 6
"""

INCIDENTS["an unrecorded tar evicts a database that reads"] = """
# A stream does not displace pages that have been read twice, so the lull begins at once.
database watched 0; kill -STOP $victim
ballast; bystanders; capped_reader
# An emulated reader of single pages can be slower than the disk, and would then never wait for it.
echo "$(cat /sys/block/nvme0n1/dev) riops=40" >$G/watched/io.max
watch
begin reader
squeeze watched file 30 nightly sh -c "while :; do $B/tar cf /dev/zero photos; done"
sleep 6
"""

INCIDENTS["a buffer pushes a heap into swap"] = """
swap; heap api 60; bystanders; capped_reader
watch
begin hog
mib=$(awk '/^MemAvailable/ { print int($2 / 1024) + 30 }' /proc/meminfo)
squeeze api anon 15 jobs $B/dd if=/dev/zero of=/dev/null bs=${mib}M status=none
kill -KILL $!
sleep 6
"""

INCIDENTS["an unrecorded leak"] = """
swap; heap watched 30; database watched 100000000; bystanders
watch
begin hog
squeeze watched file 25 jobs $B/perl -e '$row = "x" x (1 << 20); push @kept, "$row." while 1'
kill -KILL $!
sleep 6
"""

INCIDENTS["a limit is lowered above two cgroups"] = """
swap; database shop/db 100000000; heap shop/api 50; bystanders
watch
begin limit
echo 48M >$G/shop/memory.max
start jobs $B/xz -1 -c orders.db
sleep 12
"""

INCIDENTS["a job fills its cgroup"] = """
group shop; echo 64M >$G/shop/memory.high
database shop 100000000; bystanders
watch
begin limit
grow shop 40 6
sleep 2
"""

INCIDENTS["a leak reaches memory.max"] = """
group api; echo 90M >$G/api/memory.max
heap api 10; bystanders; sleep 5
watch
begin leak
(within api env MALLOC_MMAP_THRESHOLD_=65536 $B/python3 -S -c "
def scratch():
    return len(bytearray(b'x') * (3 << 20))
def remember(cache):
    cache.append(bytearray(b'x') * (1 << 20))
cache = []
while True:
    scratch()
    remember(cache)") || true
grep oom_kill $G/api/memory.events
sleep 1
"""

INCIDENTS["the machine kills an innocent"] = """
heap api 50; echo 1000 >/proc/$!/oom_score_adj
bystanders
watch
begin leak
(within jobs $B/perl -e '$row = "x" x (1 << 20); push @kept, "$row." while readlink $ARGV[0]' \\
    /proc/$(cat $G/api/cgroup.procs)/exe)
sleep 1
"""

INCIDENTS["programs start from a cold disk"] = """
echo 16 >/sys/block/nvme0n1/queue/read_ahead_kb
bystanders; sleep 3
watch
begin compiler
(within jobs $B/cc1 -quiet -fsyntax-only -fpreprocessed /dev/null -o /dev/null)
sleep 4
begin python
(within api $B/python3 -S -c pass)
sleep 1
"""

INCIDENTS["Redis saves under writes"] = """
start cache $B/redis-server --port 0 --unixsocket /tmp/redis --save '' --rdb-key-save-delay 200
until [ -S /tmp/redis ]; do sleep 0.2; done
# The child gives back any whole page of a value that it has saved, and then does not count it.
$B/redis-benchmark -s /tmp/redis -n 12000 -r 5000 -P 32 -c 1 -d 3500 -t set >/dev/null
bystanders
watch
start clients $B/redis-benchmark -s /tmp/redis -n 10000000 -r 5000 -P 32 -c 1 \\
    setrange key:__rand_int__ 9 x
sleep 3
begin fork
$B/redis-cli -s /tmp/redis bgsave
while $B/redis-cli -s /tmp/redis info persistence | grep -q bgsave_in_progress:1; do sleep 1; done
$B/redis-cli -s /tmp/redis info persistence | grep rdb_last_cow_size
rm /tmp/redis
"""

INCIDENTS["workers write to what they inherit, and allocators churn"] = """
bystanders
watch
(within api $B/python3 -S -c "
import posix, time
table = [bytes(500) + b'%d' % i for i in range(40000)]
time.sleep(6)
print('begin fork', open('/proc/uptime').read().split()[0], flush=True)
for _ in range(3):
    if posix.fork() == 0:
        for row in table:
            pass
        posix._exit(0)
for _ in range(3):
    posix.wait()")
begin munmap
(within jobs env MALLOC_MMAP_THRESHOLD_=65536 $B/python3 -S -c "
for _ in range(40):
    bytearray(b'x') * (4 << 20)")
begin trim
(within jobs env MALLOC_TRIM_THRESHOLD_=65536 $B/perl -e '
    for (1 .. 40) { my @rows = map { "x" x 40000 } 1 .. 100; undef @rows }')
"""

INCIDENTS["throttling, and a lock"] = """
group api; echo 16M >$G/api/memory.high
bystanders
watch
begin throttle
# PSI counts threads that wait at once only once, so the cgroup has no other process.
start api $B/perl -e 'push @kept, "x" x (1 << 18) while 1'
sleep 10; kill $!; wait $! || true
head -1 $G/api/memory.pressure
start jobs $B/mapper 6
until grep -qs protector /proc/$!/task/*/comm; do sleep 0.2; done
begin lock
wait $!
"""

INCIDENTS["a file in tmpfs grows"] = """
swap; database shop 100000000; ballast; bystanders
mkdir -p /mnt; mount -t tmpfs -o size=1G tmpfs /mnt
watch
begin hog
squeeze shop file 25 jobs $B/dd if=/dev/zero of=/mnt/spool bs=1M status=none
kill $!; wait $! || true; umount /mnt
sleep 6
"""

HEALTHY["idle"] = """
watch
sleep 8
"""

HEALTHY["a build"] = """
cat $B/cc1 $B/as $B/make lib/*.so* unit.i >/dev/null
printf 'all: out.1 out.2\\nout.%%:\\n\\t%s\\n' \\
    "$B/cc1 -quiet -fpreprocessed unit.i -o \\$@.s && $B/as \\$@.s -o \\$@" >Makefile
watch
(within jobs $B/make -s -j2)
"""

HEALTHY["Redis under load"] = """
start cache $B/redis-server --port 0 --unixsocket /tmp/redis --save ''
until [ -S /tmp/redis ]; do sleep 0.2; done
cat $B/redis-benchmark >/dev/null
watch
(within clients timeout 10 $B/redis-benchmark -s /tmp/redis \\
    -n 10000000 -r 20000 -P 16 -c 4 -d 500 -t set) >/dev/null || true
rm /tmp/redis
"""

HEALTHY["SQLite under load, beside bystanders"] = """
swap; database shop 100000000; heap api 20; bystanders; capped_reader
sleep 2
watch
sleep 10
"""

HEALTHY["a backup that harms nobody"] = """
cat $B/cksum >/dev/null
watch
(within nightly $B/cksum archive.tar)
"""

HEALTHY["a large process that fits"] = """
swap; cat $B/xz $B/perl lib/*.so* >/dev/null; heap api 20
watch
grow jobs 90 2
"""

HEALTHY["a script of short processes"] = """
cat $B/grep $B/sort lib/*.so* unit.i >/dev/null
watch
for i in $(seq 40); do $B/grep int unit.i | $B/sort >/dev/null; done
"""

HEALTHY["a copy, and a kill by hand"] = """
cat $B/dd $B/perl lib/*.so* >/dev/null; heap api 30
watch
(within jobs $B/dd if=/dev/zero of=out.copy bs=1M count=250 status=none)
kill -KILL $(cat $G/api/cgroup.procs)
sleep 1
"""

HEALTHY["a compressor"] = """
cat $B/xz lib/*.so* orders.db >/dev/null
watch
(within jobs timeout 6 $B/xz -3 -c orders.db) >/dev/null || true
"""

HEALTHY["a Python script"] = """
cat $B/python3 lib/*.so* lib/python3.11/*.py lib/python3.11/encodings/*.py >/dev/null
watch
(within jobs $B/python3 -S -c "
counts = {}
for i in range(200000):
    counts[str(i % 50000)] = counts.get(str(i % 50000), 0) + 1")
"""
