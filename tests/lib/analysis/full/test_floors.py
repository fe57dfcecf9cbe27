"""The floor that `pagein memory` predicts is the knee that real values of memory.max show.

Each program has a part of its data that it keeps using at random, and a larger part that it leaves
alone. It is recorded without a limit. Then its limit is lowered step by step, until the kernel's
own count of refaults no longer dies down.
"""

import pytest

from support.incidents import CLEAN_UP, FUNCTIONS, MIB, START, STOP, Stage
from support.programs import PAGE
from support.residents import memory_of

# Each script starts a program in the cgroup `watched`. Each round has it do one round of its work.
THROUGH_PIPES = """
rm -f /tmp/in /tmp/out; mkfifo /tmp/in /tmp/out
within watched {command} <>/tmp/in 1<>/tmp/out 2>/dev/null &
"""
PYTHON = THROUGH_PIPES.format(command="""$B/python3 -S -c "
import sys
pages = {str(key): bytes([key % 251 + 1]) * 2000 for key in range(36000)}
key = 1
for line in sys.stdin:
    for _ in range(40000):
        key = key * 48271 % 2147483647
        page = pages[str(key % 12000)]
        page[0] + page[-1]
    print(flush=True)"
""".strip())
SQLITE = THROUGH_PIPES.format(command="$B/sqlite3 orders.db") + """
echo '.output /dev/null
pragma mmap_size=100000000; select sum(length(note)) from orders;
.output' >/tmp/in
"""
LOOK_UP = """with recursive n(i, id) as (select 1, 0 union all
select i + 1, abs(random()) % 6000 from n where i < 20000)
select sum(unicode(note)) from n cross join orders using (id);""".replace("\n", " ")
REDIS_CLI = "$B/redis-cli -s /tmp/redis"
REDIS = f"""
start watched $B/redis-server --port 0 --unixsocket /tmp/redis --save '' \\
    --enable-debug-command yes
until {REDIS_CLI} ping 2>/dev/null; do sleep 0.5; done
{REDIS_CLI} debug populate 18000 key 4000
"""
PROGRAMS = {
    "python3": (PYTHON, "echo >/tmp/in; read line </tmp/out"),
    "sqlite3": (SQLITE, f"echo '{LOOK_UP}' >/tmp/in; read line </tmp/out"),
    "redis": (REDIS, f"""{REDIS_CLI} eval "for i = 1, 20000 do
                         redis.call('getrange', 'key:' .. math.random(0, 5999), 0, 0) end
                         " 0 >/dev/null"""),
}

WATCH = """
started=$(date +%s) count=0
while [ $count -lt 5 ] || [ $(date +%s) -lt $((started + 4)) ]; do {round}; count=$((count+1)); done
"""
# The kernel needs some rounds to learn which pages are in use. This prints the last round's count.
TRY_LIMIT = """
refaults() {{
    awk '/^workingset_refault/ {{ sum += $2 }} END {{ print sum }}' $G/watched/memory.stat
}}
echo {limit} >$G/watched/memory.max
for attempt in 1 2 3 4 5 6; do
    before=$(refaults); {round}; count=$(($(refaults) - before))
    [ $count -gt {harmless} ] || break
done
echo $count
"""
STEP = 0.96


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    with Stage("6.12", tmp_path_factory.mktemp("floors"), 400, reads_per_second=0) as stage:
        yield stage


def measure_knee(guest, one_round, limit):
    """Returns the lowest limit at which a round takes few refaults, and the counts on the way."""
    knee, counts = None, {}
    while True:
        harmless = int(limit / PAGE / 50)
        count = counts[round(limit / MIB, 1)] = int(guest.run(FUNCTIONS + TRY_LIMIT.format(
            limit=int(limit), round=one_round, harmless=harmless), timeout=900))
        if count > harmless:
            return knee, counts
        knee, limit = limit, limit * STEP


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_floor_is_near_the_measured_knee(stage, name):
    guest, (start, one_round) = stage.guest, PROGRAMS[name]
    guest.run(FUNCTIONS + CLEAN_UP + "swap; echo 0 >/proc/sys/vm/page-cluster")
    guest.run(FUNCTIONS + "group watched; echo max >$G/watched/memory.max\n" + start + one_round,
              timeout=900)
    guest.run(START.format(name="run", options="--buffer 8 --cgroup /sys/fs/cgroup/watched "
                                               "--interval 500ms --no-symbols"),
              timeout=900)
    guest.run(FUNCTIONS + WATCH.format(round=one_round) + STOP, timeout=900)
    report = memory_of(guest.fetch("/disk/run.pagein", "run.pagein"))
    floor = report["floor_bytes"]
    assert floor < 0.7 * report["peak_resident_bytes"]
    for uses_mglru in "y", "n":
        guest.run(f"echo {uses_mglru} >/sys/kernel/mm/lru_gen/enabled")
        knee, counts = measure_knee(guest, one_round, floor * 1.25)
        print(f"{name}, MGLRU {uses_mglru}: floor {floor / MIB:.1f} MiB, refaults {counts}")
        assert knee and floor == pytest.approx(knee, rel=0.15), counts
