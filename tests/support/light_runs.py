"""One seeded story, told as a run of single pages and as a light run that counts it."""

import collections
import itertools
import random

from support.format import PAGE, Run, enum, pb
from support.sample_runs import BASE, HEAP, MAIN, PARSE

TICK_NS = 500_000_000
LIBRARY = 0x800000
MINOR_NS = {"zero": 700, "file": 1500, "swap": 4000}
_SHARED = ("mappings", "faults", "minor-faults", "major-faults", "kernel-faults", "latencies",
           "page-cache", "causes", "thread-names", "stalls", "stack-ends")


def facts(*names):
    return sum(1 << enum("FACT", name) for name in names)


def light_run(**header):
    return Run(producer=pb.PRODUCER_EBPF, facts=facts(*_SHARED, "counted"), stack_depth=8,
               required_facts=facts("counted"), command=[b"/opt/demo"], **header)


def start_program(run, pid=100, name="demo"):
    """A process whose only mapping is its code, which has main() and parse()."""
    space = run.process(pid, [f"/opt/{name}"], cgroup=f"/{name}.service".encode())
    file = run.file(f"/opt/{name}", [(0, 0, 4 * PAGE, 4 * PAGE, "rx")])
    run.map(space, BASE, 4 * PAGE, "rx", file)
    run.symbol(file, "main", MAIN - BASE, 0x100)
    run.symbol(file, "parse", PARSE - BASE, 0x100)
    return space


def count(run, kind, space, number, cause=0, **fields):
    run.event(kind, space, count=number, cause=enum("CAUSE", cause), **fields)


def _tell(run, seed, tick_count, storm_ticks):
    is_light = bool(run.header.required_facts)
    chance = random.Random(seed)
    spaces = {pid: start_program(run, pid, name) for pid, name in ((100, "demo"), (200, "other"))}
    data = run.file("/var/data.bin", size_bytes=4096 * PAGE)
    for space in spaces.values():
        run.map(space, LIBRARY + (1 << 24), 4096 * PAGE, "r", data)
        if not is_light:
            run.map(space, HEAP, 2048 * PAGE, kind="heap")
    stacks = {ip: run.stack(ip, MAIN + 9) for ip in (MAIN, PARSE)}
    pages = itertools.count()

    for tick in range(tick_count):
        counts = collections.Counter()

        def happen(kind, pid, is_counted, cause=0, latency_ns=0, ip=0, file=0, **whole):
            if is_light and is_counted:
                counts[kind, pid, cause, latency_ns, ip, file] += 1 + whole.get("extra_pages", 0)
                return
            run.event(kind, spaces.get(pid, 0), tid=pid, cause=enum("CAUSE", cause), file=file,
                      latency_ns=latency_ns, ip=ip, stack=stacks.get(ip, 0), **whole)

        is_storm = tick in storm_ticks
        for pid in spaces:
            for _ in range(chance.randrange(20, 60)):
                cause, page = chance.choice(("zero", "zero", "file", "swap")), next(pages)
                fault = dict(cause=cause, ip=chance.choice((MAIN, PARSE, 0)))
                happen("minor", pid, True, latency_ns=MINOR_NS[cause], address=HEAP + page * PAGE,
                       **fault)
                if cause == "swap":
                    happen("swap-in", pid, True, address=HEAP + page * PAGE, **fault)
            for _ in range(3):
                run.time_ns += chance.randrange(TICK_NS // 8)
                page = next(pages)
                where = dict(file=data, file_page=page)
                happen("cache-add", pid, is_storm, extra_pages=3, **where)
                happen("major", pid, is_storm, "file", 2_000_000, PARSE, **where,
                       address=LIBRARY + (1 << 24) + page * PAGE)
                happen("swap-out", pid, is_storm, address=HEAP + page * PAGE, extra_pages=1)
        happen("cache-remove", 0, is_storm, file=data, file_page=4000 + 2 * tick, extra_pages=1)

        run.time_ns = run.header.start_time_ns + (tick + 1) * TICK_NS
        for pid, space in spaces.items() if is_light else ():
            run.note(space, size=pb.Size(resident_bytes=(tick + 1) * pid * PAGE))
        # The counts keep the order of their first events, so a swap-in follows its faults.
        for (kind, pid, cause, latency_ns, ip, file), number in counts.items():
            count(run, kind, spaces.get(pid, 0), number, cause, tid=pid, latency_ns=latency_ns,
                  ip=ip, stack=stacks.get(ip, 0), file=file)
        run.flush()
    run.time_ns += TICK_NS // 10
    for space in spaces.values():
        run.exit(space)
    return run


def twins(seed=1, tick_count=6, storm_ticks=(), **header):
    """Returns the whole run and the light one. In `storm_ticks`, that counts every event."""
    whole = Run(producer=pb.PRODUCER_EBPF, facts=facts(*_SHARED, "frames", "page-sizes"),
                stack_depth=8, command=[b"/opt/demo"], **header)
    return [_tell(run, seed, tick_count, storm_ticks) for run in (whole, light_run(**header))]
