"""Small runs with known contents, for the tests of the commands that read."""

import json
import random

from support.format import PAGE, Run, pb
from support.programs import pagein

BASE = 0x400000
MAIN = BASE + 0x1000
PARSE = BASE + 0x2000
DATA = BASE + 0x4000
HEAP = 0x900000
PRELOAD = 0x700000


def load_program(run, path="/opt/demo", pid=100):
    """A process with a page of headers, three of code, two of data, and a heap of 64."""
    space = run.process(pid, [path, "-v"])
    file = run.file(path, [(0, 0, PAGE, PAGE, "r"), (0x1000, 0x1000, 0x3000, 0x3000, "rx"),
                           (0x4000, 0x4000, 0x2000, 0x2000, "rw")], size_bytes=0x6000)
    run.map(space, BASE, 0x6000, "r", file)
    run.map(space, MAIN, 0x3000, "rx", file, offset=0x1000)
    run.map(space, DATA, 0x2000, "rw", file, offset=0x4000)
    run.map(space, HEAP, 64 * PAGE, kind="heap")
    run.symbol(file, "main", 0x1000, 0x100)
    run.symbol(file, "_Z5parseic", 0x2000, 0x1100)
    run.symbol(file, "table", 0x4000, 0x1000, "variable")
    run.symbol(file, ".data", 0x4000, 0x2000, "section")
    return space, file


def touch_run(**header):
    """main() touches its code and a variable; after the mark "ready", parse() touches more."""
    run = Run(command=[b"/opt/demo", b"-v"], **header)
    space, _ = load_program(run)
    run.map(space, PRELOAD, PAGE, "rx", run.file("/opt/vgpreload.so"), valgrind=True)
    stack = run.stack(PARSE + 4, MAIN + 9)
    run.event("touch", space, MAIN, "exec", ip=MAIN, tid=100)
    run.event("touch", space, PRELOAD, "exec", ip=PRELOAD, tid=100, instructions=3)
    run.event("touch", space, DATA + 24, "read", ip=MAIN + 4, tid=100, instructions=5)
    run.mark(space, "ready")
    run.event("touch", space, PARSE, "exec", ip=PARSE, tid=100, instructions=8)
    run.event("dirty", space, DATA + 8, "write", ip=PARSE + 4, tid=100, instructions=9)
    run.event("touch", space, DATA + PAGE, "read", ip=PARSE + 4, tid=100, instructions=10)
    run.mark(space, "parsed")
    for page in range(3):
        run.event("touch", space, HEAP + page * PAGE, "write", ip=PARSE + 4, tid=101,
                  instructions=20 + page, stack=stack)
    run.exit(space, 3, instructions=50)
    return run


def fault_run():
    """A heap page goes to swap and a code page leaves the cache, and both are needed again."""
    run = Run(producer=pb.PRODUCER_EBPF, limitations=[b"this kernel does not report migration"])
    space, file = load_program(run)
    run.note(swap_device=pb.SwapDevice(id=1, path=b"/dev/zram0", slot_count=99))
    run.event("cache-add", frame=50, file=file, file_page=2, extra_pages=1)
    run.event("major", space, PARSE, "exec", ip=PARSE, tid=100, frame=50, latency_ns=900_000)
    run.event("minor", space, HEAP, "write", ip=MAIN, tid=100, frame=7, latency_ns=1000)
    run.event("minor", space, HEAP + PAGE, "write", ip=MAIN, tid=100, frame=8, latency_ns=3000)
    for page in range(2):
        run.event("swap-out", space, HEAP + page * PAGE, frame=7 + page, swap_device=1,
                  swap_slot=20 + page, reason="kswapd")
    run.event("cache-remove", frame=50, file=file, file_page=2, extra_pages=1)
    run.event("major", space, HEAP, "read", ip=MAIN, tid=100, frame=9, latency_ns=50_000)
    run.event("swap-in", space, HEAP, tid=100, frame=9, swap_device=1, swap_slot=20)
    run.event("cache-add", frame=60, file=file, file_page=2, extra_pages=1)
    run.event("major", space, PARSE, "exec", ip=PARSE, tid=100, frame=60, latency_ns=700_000)
    return run


def report(source, *options, **run_options):
    return json.loads(pagein("report", source, "--json", *options, **run_options).stdout)


def churning_run(batch_count, seed=1):
    """A few pages fault over and over, in mappings that are made at the start and on the way."""
    chance, run = random.Random(seed), Run(producer=pb.PRODUCER_EBPF)
    space = run.process()
    for batch in range(batch_count):
        if batch % 10 == 0:
            run.map(space, (1 + batch // 10) << 20, 8 * PAGE, file=run.file(f"/data/{batch}"))
        for _ in range(200):
            address = (chance.randint(1, 1 + batch // 10) << 20) + chance.randrange(8 * PAGE)
            run.event("minor", space, address, ip=chance.getrandbits(47),
                      frame=chance.randrange(1, 100))
        run.flush()
    return run
