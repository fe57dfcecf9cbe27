"""Seeded runs for a fleet, and the check of its answers against `pagein report`."""

import collections
import random

from support.format import PAGE, Run, pb
from support.sample_runs import BASE, HEAP, MAIN, PARSE, load_program, report

COUNTS = "touches", "minor_faults", "major_faults", "latency_ns"


def busy_run(seed, batch_count=6, batch_events=150, **header):
    """Processes start, and map libraries over each other, so that names depend on all before."""
    chance = random.Random(seed)
    run = Run(step_ns=10**8, producer=pb.PRODUCER_EBPF, **{
        "host": b"web%d" % (seed % 3), "label": b"v%d" % (seed % 2), **header})
    spaces = [load_program(run)[0]]
    for batch in range(batch_count):
        if batch % 3 == 1:
            spaces.append(run.fork(chance.choice(spaces), 200 + batch,
                                   command=[f"/opt/job{batch % 4}"]))
        library = run.file(f"/lib/lib{batch % 5}.so", [(0, 0, 4 * PAGE, 4 * PAGE, "rx")])
        run.map(chance.choice(spaces), 0x800000, 4 * PAGE, "rx", library)
        run.symbol(library, f"work{batch % 7}", 0, 2 * PAGE)
        for _ in range(batch_events):
            space = chance.choice(spaces)
            address = chance.choice((BASE, HEAP, 0x800000)) + chance.randrange(4 * PAGE)
            kind = chance.choice(("minor", "minor", "major"))
            run.event(kind, space, address, "read", latency_ns=chance.randrange(1, 10**6),
                      ip=chance.choice((MAIN, PARSE, 0x800010, 0x803000)))
            if chance.random() < 0.2:
                run.event("swap-in" if kind == "major" else "swap-out", space,
                          address // PAGE * PAGE, extra_pages=chance.randrange(2))
        run.flush()
    return run


def _tally(rows, key, fields):
    tally = collections.Counter()
    for row in rows:
        for ours, theirs in fields.items():
            tally[key(row), ours] += row.get(theirs) or 0
    return +tally


def assert_equals_reports(fleet, sources, subjects=("programs", "files", "functions")):
    """The fleet's programs, files and functions are the sums of these runs' reports."""
    reports = [report(source) for source in sources]
    same = {name: name for name in COUNTS} | {"swap_ins": "swap_refaults"}
    views = {"programs": ("processes", ["program"], ["name"], same),
             "files": ("files", ["file"], ["file"], same | {"swap_outs": "swap_outs"}),
             "functions": ("functions", ["function", "file"], ["function", "file"], same)}
    for subject in subjects:
        view, ours, theirs, fields = views[subject]
        answer = fleet.ask(subject)
        wanted = _tally((row for each in reports for row in each[view]),
                        lambda row: tuple(row[name] for name in theirs), fields)
        assert wanted
        got = _tally(answer["rows"], lambda row: tuple(row[name] for name in ours),
                     {name: name for name in fields})
        assert got == wanted, f"{subject}: too many {got - wanted}, too few {wanted - got}"
        assert answer["total"]["runs"] == len(sources)
        for name in fields:
            assert answer["total"][name] == sum(
                count for (_, field), count in wanted.items() if field == name)


def release(label, in_main, in_parse, **header):
    run = Run(producer=pb.PRODUCER_EBPF, label=label, **header)
    space, _ = load_program(run)
    for ip in [MAIN] * in_main + [PARSE] * in_parse:
        run.event("minor", space, HEAP, "write", ip=ip)
    return run
