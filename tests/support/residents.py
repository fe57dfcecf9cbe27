"""Writes runs in which it is known exactly who owns each page, and when it is accessed.

    world = World()
    app = world.start("app")
    app.fault("load", 0, 100)       # the function `load` faults in 100 pages
    app.use(0, 10)
    world.sample()                  # a second passes, and a round of samples ends
    assert world.memory()["resident_bytes"] == 100 * PAGE
"""

import itertools
import json

from support.format import PAGE, Run, pb
from support.machine import CODE, FACTS, HEAP, SECOND
from support.programs import pagein

FUNCTIONS = ["main", "malloc", "load", "cache", "keep", "scratch", "update", "plugin"]
ZERO_FRAME = 7


def memory_of(source, *options):
    return json.loads(pagein("memory", source, "--json", *options).stdout)


def by_label(report, key="resident_bytes"):
    """The pages of each owner that has any."""
    pages = {}
    for owner in report["owners"]:
        label = ("freed " if owner["kind"] == "freed" else "") + owner["label"]
        if owner[key]:
            pages[label] = pages.get(label, 0) + owner[key] // PAGE
    return pages


class Resident:
    """A process. Its pages are numbered from the start of its heap."""

    def __init__(self, world, name, parent=None):
        self.world, self.run, self.pid = world, world.run, next(world.pids)
        self.frames, self.accessed = dict(parent.frames) if parent else {}, set()
        world.living.append(self)
        if parent:
            self.space = self.run.fork(parent.space, self.pid, inherits_pages=True, command=[name])
            return
        self.space = self.run.process(self.pid, [name])
        self.run.map(self.space, HEAP, 1 << 30)
        self.run.map(self.space, CODE, 16 * PAGE, "rx", world.program)

    def fork(self, name):
        return Resident(self.world, name, self)

    def fault(self, function, first, count=1, cause="zero", **fields):
        for page in range(first, first + count):
            self.frames[page] = fields.get("frame") or next(self.world.frames)
            self.accessed.add(page)
            self.run.event("minor", self.space, HEAP + page * PAGE, **{
                "access": "write", "tid": self.pid, "frame": self.frames[page],
                "cause": getattr(pb, f"CAUSE_{cause.upper()}"), **self.world.code(function),
                **fields})

    def map_file(self, file, first, count):
        """Maps a file at page `first`, and faults on all of it. All share the file's frames."""
        self.run.map(self.space, HEAP + first * PAGE, count * PAGE, "r", file)
        for page in range(count):
            self.fault("main", first + page, cause="file", access="read", file=file, file_page=page,
                       frame=1_000_000 * file + page)

    def use(self, first, count=1):
        self.accessed.update(range(first, first + count))

    def free(self, first, count):
        for page in range(first, first + count):
            self.frames.pop(page, None)
        self.run.note(self.space,
                      forget=pb.Range(start=HEAP + first * PAGE, size_bytes=count * PAGE))

    def heap(self, function, first, count, live_bytes):
        stack = self.world.code(function)["stack"] if live_bytes else 0
        self.run.note(self.space, heap_pages=pb.HeapPages(
            gaps=[HEAP // PAGE + first], lengths=[count], live_bytes_plus_1=[live_bytes + 1],
            stacks=[stack], allocator=b"glibc"))

    def send_sample(self, unknown=(), **fields):
        count = -(-(max(self.frames, default=0) + 1) // 64) * 64
        usages = bytearray(count // 4)
        for page in self.frames:
            usage = (pb.USAGE_UNKNOWN if page in unknown else
                     pb.USAGE_ACCESSED if page in self.accessed else pb.USAGE_IDLE)
            usages[page // 4] |= usage << page % 4 * 2
        self.accessed = set()
        self.run.note(self.space, sample=pb.Sample(ranges=[HEAP // PAGE, count],
                                                   usages=bytes(usages), **fields))

    def end(self):
        self.world.living.remove(self)
        self.run.exit(self.space)


class World:
    def __init__(self, *facts):
        self.run = Run(producer=pb.PRODUCER_EBPF, stack_depth=8, command=[b"app"],
                       sample_interval_ns=SECOND * ("samples" in facts),
                       facts=sum(1 << getattr(pb, f"FACT_{fact.upper()}")
                                 for fact in FACTS | set(facts)))
        self.run.note(memory_layout=pb.MemoryLayout(zero_frame=ZERO_FRAME))
        self.pids, self.frames, self.living = itertools.count(100), itertools.count(100), []
        self.program = self.run.file("/bin/app", [(0, 0, 16 * PAGE, 16 * PAGE, "rx")])
        self.stacks = {}
        for index, name in enumerate(FUNCTIONS):
            self.run.symbol(self.program, name, index * PAGE, PAGE)

    def code(self, function):
        """The fields of an event in malloc(), which `function` has called."""
        ips = [CODE + FUNCTIONS.index(name) * PAGE for name in ("malloc", function, "main")]
        if function not in self.stacks:
            self.stacks[function] = self.run.stack(*ips)
        return {"ip": ips[0], "stack": self.stacks[function]}

    def start(self, name="app"):
        return Resident(self, name)

    def wait(self):
        self.run.time_ns += SECOND - self.run.time_ns % SECOND

    def sample(self, **options):
        self.wait()
        for process in self.living:
            process.send_sample(**options)
        self.run.note(sample=pb.Sample())

    def memory(self, *options):
        self.run.save("run.pagein")
        return memory_of("run.pagein", *options)

    def text(self, *options):
        """The report for people, on one line."""
        self.run.save("run.pagein")
        return " ".join(pagein("memory", "run.pagein", *options).stdout.split())
