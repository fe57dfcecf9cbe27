"""The rules of findings, on a simulated machine whose every eviction has a known cause.

full/test_incidents.py has real programs on real kernels.
"""

import json
import os
import random

import pytest

from support.format import PAGE, pb
from support.machine import FACTS, MAJOR_NS, MIB_PAGES, RELEASED_FACTS, SECOND, Machine
from support.programs import ROOT, pagein

MIB = 1 << 20


def report_of(machine, *options):
    machine.run.save("run.pagein")
    return json.loads(pagein("report", "run.pagein", "--json", *options).stdout)


def findings_of(machine, *options):
    return report_of(machine, *options)["findings"]


def names_of(finding):
    return [victim["name"] for victim in finding["victims"]]


class Shop:
    """A database and a server, which fit the machine, and busy bystanders that harm nobody."""

    def __init__(self, machine, seed=0, uses_read=False):
        self.machine, self.random, self.uses_read = machine, random.Random(seed), uses_read
        self.database = machine.start("database", "/shop/db")
        self.server = machine.start("server", "/shop/api")
        self.orders = machine.file("/data/orders.db", 6)
        self.pages = self.random.randint(4, 6) * MIB_PAGES
        self.server.grow(self.pages)
        for page in range(self.pages):
            self.use(page)
        machine.limit("/shop", 0)
        machine.limit("/capped", 1)
        self.capped = machine.start("indexer", "/capped")
        self.tailer = machine.start("tailer", "/idle")
        self.churner = machine.start("churner", "/idle")
        self.photos, self.log = machine.file("/data/photos", 999), machine.file("/var/log/all", 99)
        self.step_count = 0

    def use(self, page):
        (self.database.read if self.uses_read else self.database.load)(self.orders, page)

    def step(self):
        for _ in range(30):
            self.use(self.random.randrange(self.pages))
            self.server.touch(self.random.randrange(self.pages))
        self.capped.read(self.photos, self.step_count * 40, 40)
        self.tailer.read(self.log, self.step_count * 2, 2)
        for page in range(10):
            self.churner.touch(page)
        self.churner.free(0, 10)
        self.step_count += 1

    def work(self, first, last, also=lambda: None):
        for _ in self.machine.ticks(first, last):
            also()
            self.step()

    def waited_ns(self):
        return self.database.waited_ns + self.server.waited_ns


def streamer(process, file, pages_a_tick):
    pages = iter(range(0, 1 << 30, pages_a_tick))
    return lambda: process.read(file, next(pages), pages_a_tick)


def grower(process, size_mib, pages_a_tick):
    """Grows to its size, and keeps all of that in use."""
    def step():
        for page in range(0, process.top):
            process.machine.use((process, page))
        process.grow(min(pages_a_tick, size_mib * MIB_PAGES - process.top))
    return step


def check(machine, finding, kind, seconds, **culprit):
    assert finding["kind"] == kind, finding
    assert abs(finding["from_ns"] - machine.ns_of(seconds)) < 2 * SECOND, finding
    unknown = dict.fromkeys(["pid", "name", "cgroup", "file"])
    assert finding["culprit"] == (unknown | culprit if culprit else None), finding
    assert finding["advice"] and finding["evidence"]


# ---- Evictions ----

@pytest.mark.parametrize("seed", range(9))
def test_each_incident_has_its_culprit_and_its_cost(seed):
    chance = random.Random(seed)
    machine = Machine(facts=chance.choice([FACTS, RELEASED_FACTS]))
    shop = Shop(machine, seed)
    start = chance.uniform(4, 9)
    shop.work(0, start)
    job = machine.start("job", "/batch")
    blamed = {"pid": job.pid, "name": "job", "cgroup": "/batch"}
    if seed % 3 == 0:
        kind, culprit = "cache-pressure", blamed | {"file": "/data/backup.tar"}
        shop.work(start, start + 8, streamer(job, machine.file("/data/backup.tar", 999),
                                             chance.randint(200, 400)))
    elif seed % 3 == 1:
        kind, culprit = "memory-pressure", blamed
        shop.work(start, start + 8, grower(job, chance.randint(25, 27), chance.randint(300, 900)))
    else:
        kind, culprit = "cgroup-limit", {"cgroup": "/shop"}
        machine.limit("/shop", chance.uniform(3, 6))
        shop.work(start, start + 8, streamer(job, machine.file("/data/innocent", 99), 30))
    report = report_of(machine)
    [finding] = report["findings"]
    check(machine, finding, kind, start, **culprit)
    assert {"database", "server"} <= set(names_of(finding))
    assert 0.97 * shop.waited_ns() <= finding["waited_ns"] <= shop.waited_ns() + job.waited_ns
    assert finding["waited_ns"] == sum(victim["waited_ns"] for victim in finding["victims"])
    waiting = report["waiting"]
    assert waiting["waited_ns"] == report["totals"]["latency_ns"]
    assert waiting["unexplained_ns"] == waiting["waited_ns"] - finding["waited_ns"]


@pytest.mark.parametrize("seed", range(3))
def test_busy_bystanders_alone_are_nothing(seed):
    machine = Machine()
    Shop(machine, seed).work(0, 15)
    report = report_of(machine)
    assert report["findings"] == []
    assert report["waiting"]["verdict"] == "Nothing stands out."


def test_incidents_that_follow_one_another_are_kept_apart():
    machine = Machine()
    shop = Shop(machine)
    shop.work(0, 3)
    hog = machine.start("hog", "/batch")
    shop.work(3, 10, grower(hog, 26, 900))
    hog.end()
    shop.work(10, 12)
    reader = machine.start("reader", "/batch")
    shop.work(12, 20, streamer(reader, machine.file("/data/dump", 999), 300))
    first, second = sorted(findings_of(machine), key=lambda finding: finding["from_ns"])
    check(machine, first, "memory-pressure", 3, pid=hog.pid, name="hog", cgroup="/batch")
    check(machine, second, "cache-pressure", 12, pid=reader.pid, name="reader", cgroup="/batch",
          file="/data/dump")


def test_a_reader_that_comes_during_the_waiting_is_not_blamed():
    machine = Machine()
    shop = Shop(machine)
    shop.work(0, 3)
    hog, late = machine.start("hog", "/batch"), machine.start("late", "/batch")
    grow, read = grower(hog, 26, 900), streamer(late, machine.file("/data/small", 99), 16)
    shop.work(3, 8, grow)
    shop.work(8, 18, lambda: (grow(), read()))
    assert [finding["culprit"]["name"] for finding in findings_of(machine)] == ["hog"]


def test_what_grows_into_swap_under_its_own_limit_is_not_blamed():
    machine = Machine()
    shop = Shop(machine)
    machine.limit("/own", 2)
    capped, hog = machine.start("capped", "/own"), machine.start("hog", "/batch")
    grow = grower(hog, 24, 900)
    shop.work(0, 4, lambda: capped.grow(200))
    shop.work(4, 9, lambda: (capped.grow(200), grow()))
    assert [finding["culprit"]["name"] for finding in findings_of(machine)] == ["hog"]


def test_reclaim_under_a_limit_is_a_finding_only_if_the_limit_does_harm():
    machine = Machine()
    shop = Shop(machine)
    shop.work(0, 3)
    machine.limit("/shop", 4)
    shop.work(3, 8, lambda: [process.stall("cgroup_reclaim", 60 * MAJOR_NS)
                             for process in (shop.server, shop.capped)])
    findings = {finding["kind"]: finding for finding in findings_of(machine)}
    assert [finding["culprit"]["cgroup"] for finding in findings_of(machine)] == ["/shop"] * 2
    assert findings["stall"]["waited_ns"] == 50 * 60 * MAJOR_NS


def test_what_only_took_free_memory_is_not_blamed():
    machine = Machine()
    shop = Shop(machine)
    large, hog = machine.start("large", "/other"), machine.start("hog", "/batch")
    keep, grow = grower(large, 18, 900), grower(hog, 8, 300)
    shop.work(0, 2, keep)
    shop.work(2, 9, lambda: (keep(), grow()))
    assert [finding["culprit"]["name"] for finding in findings_of(machine)] == ["hog"]


@pytest.mark.parametrize("facts", [FACTS, FACTS - {"neighbours"}], ids=["all", "some"])
def test_nobody_is_blamed_for_what_the_run_cannot_see(facts):
    machine = Machine(facts=facts)
    shop = Shop(machine)
    shop.work(0, 3)
    hidden, innocent = machine.start("hidden", is_seen=False), machine.start("innocent", "/batch")
    grow, grow_a_little = grower(hidden, 24, 600), grower(innocent, 4, 100)
    shop.work(3, 12, lambda: (grow(), grow_a_little()))
    [finding] = findings_of(machine)
    assert finding["culprit"] is None
    assert ("pagein-probe --all" in finding["advice"]) == ("neighbours" not in facts)


@pytest.mark.parametrize("field, kind", [("grown_bytes", "memory-pressure"),
                                         ("filled_bytes", "cache-pressure")])
def test_a_neighbour_is_blamed_from_notes_that_come_late(field, kind):
    machine = Machine()
    shop = Shop(machine)
    shop.work(0, 3)
    hidden, file = machine.start("hidden", is_seen=False), machine.file("/data/dump", 999)
    grow = grower(hidden, 25, 9999)
    shop.work(3, 3.4, grow)
    machine.run.note(neighbour=pb.Neighbour(
        pid=7, name=b"stranger", cgroup=b"/other", from_ns=machine.ns_of(3), file=file,
        until_ns=machine.ns_of(3.4), **{field: 25 * MIB}))
    shop.work(3.4, 6, grow)
    [finding] = findings_of(machine)
    check(machine, finding, kind, 3, pid=7, name="stranger", cgroup="/other",
          file="/data/dump" if field == "filled_bytes" else None)


def test_a_slow_leak_is_blamed():
    machine = Machine()
    shop = Shop(machine)
    leak = machine.start("leak", "/batch")
    for second in range(0, 3000, 10):
        machine.at(second)
        leak.grow(17)
    shop.work(3000, 3001)
    grow = grower(leak, 30, 3)
    shop.work(3001, 3040, grow)
    assert [(finding["kind"], finding["culprit"]["name"]) for finding in findings_of(machine)] == [
        ("memory-pressure", "leak")]


def test_a_wait_long_after_the_eviction_is_charged_to_it():
    machine = Machine()
    shop = Shop(machine)
    machine.at(100)
    backup = machine.start("backup", "/batch")
    stream = streamer(backup, machine.file("/data/dump", 999), 500)
    for _ in machine.ticks(100, 103):
        stream()
    backup.end()
    shop.work(3600, 3605)
    [finding] = findings_of(machine)
    assert finding["culprit"]["name"] == "backup"
    assert finding["waited_ns"] >= 0.9 * shop.waited_ns()


@pytest.mark.parametrize("facts", [FACTS, RELEASED_FACTS], ids=["timed", "untimed"])
def test_a_victim_that_uses_read(facts):
    machine = Machine(facts=facts, has_swap=False)
    shop = Shop(machine, uses_read=True)
    shop.work(0, 3)
    job = machine.start("job", "/batch")
    shop.work(3, 30, streamer(job, machine.file("/data/dump", 999), 300))
    [finding] = findings_of(machine)
    assert finding["culprit"]["name"] == "job" and names_of(finding) == ["database"]
    assert finding["waited_ns"] == (pytest.approx(shop.waited_ns(), rel=0.01)
                                    if "read_waits" in facts else None)


def test_filters_choose_the_victims_and_not_the_culprit():
    machine = Machine()
    shop = Shop(machine)
    shop.work(0, 3)
    shop.work(3, 10, streamer(machine.start("job"), machine.file("/data/dump", 999), 300))
    [finding] = findings_of(machine, "--pid", shop.server.pid)
    assert names_of(finding) == ["server"] and finding["culprit"]["name"] == "job"
    assert finding["waited_ns"] == pytest.approx(shop.server.waited_ns, rel=0.01)
    assert findings_of(machine, "--until", "3s") == []
    nothing = report_of(machine, "--from", "1h")["waiting"]
    assert nothing["waited_ns"] is None and "nothing to judge" in nothing["verdict"]


def test_a_shared_row_counts_only_the_processes_of_the_span():
    machine = Machine()
    for second in range(200):
        machine.at(second)
        process = machine.start("brief")
        process.grow(5)
        process.end()
    machine.run.save("run.pagein")
    text = pagein("report", "run.pagein", "--from", "100s", "--until", "105s").stdout
    assert "brief (5 processes)" in text


def test_a_stall_inside_a_fault_counts_once():
    machine = Machine()
    process = machine.start("server")
    for page, _ in enumerate(machine.ticks(0, 2)):
        process.stall("compaction", 40 * MAJOR_NS, in_fault=True)
        process.touch(page, latency_ns=41 * MAJOR_NS)
    report = report_of(machine)
    assert [(each["kind"], each["waited_ns"], each["culprit"]) for each in report["findings"]] == [
        ("stall", 800 * MAJOR_NS, None)]
    assert report["waiting"]["waited_ns"] == 820 * MAJOR_NS


# ---- Kills ----

def leak_until_killed(machine, victim, leak):
    for _ in machine.ticks(20, 24):
        leak.grow(60, function=1)
        for page in range(100_000, 100_100):
            leak.touch(page, function=2)
        leak.free(100_000, 100)
    victim.run.note(victim.space, kill=pb.Kill(cgroup=b"/shop", limit_bytes=24 * MIB,
                                               resident_bytes=12 * MIB))
    victim.end(9, "signal")


def test_a_kill_blames_what_grew_and_kept_it_and_not_the_largest():
    machine = Machine()
    victim, leak = machine.start("large", "/shop/db"), machine.start("leak", "/shop/api")
    victim.grow(12 * MIB_PAGES)
    machine.at(21)
    machine.start("elsewhere", "/batch").grow(6 * MIB_PAGES)
    leak_until_killed(machine, victim, leak)
    [finding] = findings_of(machine)
    check(machine, finding, "oom-kill", 20, pid=leak.pid, name="leak", cgroup="/shop")
    assert names_of(finding) == ["large"]
    [stack] = finding["stacks"]
    assert (stack["size_bytes"], stack["frames"][0]["function"]) == (40 * 60 * PAGE, "remember")
    assert [(owner["process"], owner["label"], owner["resident_bytes"])
            for owner in finding["owners"]] == [("large", "main", 12 * MIB),
                                                ("leak", "remember", 40 * 60 * PAGE)]
    assert "owners were main in large with 12.0 MiB and remember in" in finding["evidence"][0]


def test_growth_is_remembered_through_mremap_and_long_churn():
    machine = Machine()
    leak = machine.start("leak", "/shop")
    leak.grow(3 * MIB_PAGES, function=1)
    machine.run.note(leak.space,
                     remap=pb.Remap(start=1 << 32, size_bytes=3 * MIB, new_start=9 << 32))
    for step in range(20_000):
        leak.touch(100_000, function=2 * (step % 2))
        leak.free(100_000, 1)
    machine.run.note(leak.space, kill=pb.Kill(cgroup=b"/shop", limit_bytes=4 * MIB))
    [stack] = findings_of(machine)[0]["stacks"]
    assert (stack["size_bytes"], stack["frames"][0]["function"]) == (3 * MIB, "remember")


@pytest.mark.parametrize("growths, limit_mib, culprit", [
    ([("pool", 0, 5), ("pool", 0, 5), ("pool", 0, 5)], 16, "pool"),
    ([("leak", 0, 14), ("last", 6, 6)], 20, None),  # Either may be to blame.
    ([("leak", 0, 14), ("leak", 6, 6)], 20, "leak"),
    ([("server", 0, 5)], 20, None),  # Most of the memory is in no process.
])
def test_who_is_blamed_for_a_kill(growths, limit_mib, culprit):
    machine = Machine()
    for name, seconds, size_mib in growths:
        machine.at(seconds)
        process = machine.start(name, "/shop")
        process.grow(size_mib * MIB_PAGES)
    machine.run.note(process.space, kill=pb.Kill(cgroup=b"/shop", limit_bytes=limit_mib * MIB))
    [finding] = findings_of(machine)
    assert (finding["culprit"]["name"], finding["culprit"]["cgroup"]) == (culprit, "/shop")


def test_a_kill_after_growth_by_many_has_no_culprit():
    machine = Machine()
    processes = [machine.start(name) for name in "abc"]
    for process in processes:
        process.grow(8 * MIB_PAGES)
    machine.run.note(processes[0].space, kill=pb.Kill(resident_bytes=8 * MIB))
    [finding] = findings_of(machine)
    assert (finding["kind"], finding["culprit"]) == ("oom-kill", None)


@pytest.mark.parametrize("size_mib, pause_s, facts, is_found", [
    (31, 0, RELEASED_FACTS, True), (31, 5, RELEASED_FACTS, False), (8, 0, RELEASED_FACTS, False),
    (31, 0, FACTS, False)])
def test_sigkill_is_taken_for_the_kernels_only_with_good_reason(size_mib, pause_s, facts, is_found):
    machine = Machine(facts=facts, has_swap=False)
    machine.start("reader").read(machine.file("/data/file", 4), 0, 4 * MIB_PAGES)
    machine.at(60)
    hog = machine.start("hog")
    hog.grow(size_mib * MIB_PAGES)
    machine.at(60 + pause_s)
    hog.end(9, "signal")
    assert ["most likely" in each["text"] for each in findings_of(machine)] == [True] * is_found


# ---- The other kinds ----

@pytest.mark.parametrize("facts", [FACTS, RELEASED_FACTS], ids=["causes", "released"])
@pytest.mark.parametrize("copied_mib", [1, 10])
def test_copies_after_a_fork(facts, copied_mib):
    machine = Machine(facts=facts)
    parent = machine.start("server", "/cache")
    parent.grow(10 * MIB_PAGES)
    machine.at(1)
    child = machine.start("saver", "/cache", parent=parent)
    machine.start("brief", "/cache", parent=parent).end()
    for page in range(copied_mib * MIB_PAGES):
        parent.copy(page)
    findings = findings_of(machine)
    assert len(findings) == (copied_mib == 10)
    for finding in findings:
        check(machine, finding, "copy-on-write", 1, pid=child.pid, name="saver", cgroup="/cache")
        assert finding["waited_ns"] == 10 * MIB_PAGES * 20_000 and "10.0 MiB" in finding["text"]


@pytest.mark.parametrize("rounds", [3, 12])
def test_churn_is_many_rounds_of_the_same_memory(rounds):
    machine = Machine()
    process = machine.start("parser", "/jobs")
    pages = 36 * MIB_PAGES // (rounds - 1)
    for _ in range(rounds):
        for page in range(pages):
            process.touch(page, latency_ns=5000)
        process.free(0, pages)
    findings = findings_of(machine)
    assert len(findings) == (rounds == 12)
    for finding in findings:
        check(machine, finding, "churn", 0, pid=process.pid, name="parser", cgroup="/jobs")
        assert finding["waited_ns"] == 11 * pages * 5000 and "madvise()" in finding["text"]


@pytest.mark.parametrize("known_part", [1, 9])
def test_a_locks_holder_is_named_only_if_it_is_known_for_much_of_the_wait(known_part):
    machine = Machine()
    process = machine.start("server", "/shop")
    for index, _ in enumerate(machine.ticks(0, 3)):
        holder = {"holder_pid": 7, "holder_tid": 8, "holder_name": b"agent"}
        process.stall("lock", 50 * MAJOR_NS, **holder if index % 10 < known_part else {})
    [finding] = findings_of(machine)
    check(machine, finding, "stall", 0, **{"pid": 7, "name": "agent"} if known_part == 9 else {})


def test_the_kernels_pressure_stands_beside_the_waiting():
    machine = Machine()
    process = machine.start("server")
    for step in range(3):
        machine.at(step)
        machine.run.note(memory_state=pb.MemoryState(has_pressure=True, some_ns=(7 + step) * SECOND,
                                                     full_ns=step * SECOND // 2))
        process.touch(step)
    waiting = report_of(machine)["waiting"]
    assert (waiting["pressure_some_ns"], waiting["pressure_full_ns"]) == (2 * SECOND, SECOND)


@pytest.mark.parametrize("seed", range(4))
def test_notes_with_any_values_do_no_harm(seed):
    chance = random.Random(seed)

    def number(bits=64):
        return chance.choice([0, 1, 4096, 10**9, 2**bits - 1, chance.getrandbits(bits)])

    machine = Machine(memory_mib=1)
    file = machine.file("/data/file", 1)
    cgroups = [b"", b"/", b"/a", b"/a/b", b"a", b"//", b"/\xff"]
    processes = [machine.start(f"p{i}", os.fsdecode(cgroup)) for i, cgroup in enumerate(cgroups)]
    machine.limit("/a", 0.2)
    for _ in range(3000):
        process, cgroup = chance.choice(processes), chance.choice(cgroups)
        machine.run.time_ns += chance.choice([0, 10**6, 10**8])
        process.touch(chance.randrange(99))
        process.load(file, chance.randrange(256))
        machine.run.note(chance.choice([0, process.space]), **chance.choices([
            {"stall": pb.Stall(kind=chance.randrange(9), duration_ns=number(), frame=number(),
                               tid=number(32), in_fault=chance.random() < 0.5,
                               holder_pid=number(32))},
            {"memory_state": pb.MemoryState(cgroup=cgroup, max_bytes_plus_1=number(),
                                            some_ns=number(),
                                            high_bytes_plus_1=number(), high_count=number(),
                                            has_pressure=True, shared_bytes=number())},
            {"neighbour": pb.Neighbour(pid=number(32), cgroup=cgroup, from_ns=number(),
                                       file=number(32), until_ns=number(),
                                       grown_bytes=number() - 2**63,
                                       filled_bytes=number(), dropped_bytes=number())},
            {"kill": pb.Kill(cgroup=cgroup, limit_bytes=number(), resident_bytes=number())},
        ], [100, 100, 100, 1])[0])
    findings = findings_of(machine)
    assert findings
    for finding in findings:
        assert finding["victims"] and finding["text"] and finding["advice"]
        assert machine.ns_of(0) <= finding["from_ns"] <= finding["until_ns"] <= machine.run.time_ns


def test_a_recording_of_the_first_release():
    [finding] = json.loads(pagein("report", ROOT / "tests/samples/guest-swap.pagein",
                                  "--json").stdout)["findings"]
    assert (finding["kind"], finding["culprit"]["name"]) == ("memory-pressure", "pager")
