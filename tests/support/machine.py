"""A small machine whose kernel keeps an exact LRU list, and writes what it does into a run.

It knows which eviction each wait came of, so a test can say exactly what a finding must cost.
"""

import collections
import os

from support.format import PAGE, Run, pb

SECOND = 10**9
MIB_PAGES = 256
HEAP, FILES, CODE = 1 << 32, 2 << 32, 0x400000
MINOR_NS, MAJOR_NS = 1000, 1_000_000
FACTS = {"mappings", "faults", "minor_faults", "major_faults", "kernel_faults", "latencies",
         "frames", "populated", "page_cache", "page_sizes", "causes", "stalls", "throttles",
         "read_waits", "kills", "limits", "neighbours"}
RELEASED_FACTS = FACTS - {"causes", "stalls", "throttles", "read_waits", "kills", "limits"}


class Process:
    def __init__(self, machine, name, cgroup, parent=None, is_seen=True):
        self.machine, self.name, self.cgroup = machine, name, cgroup
        self.run, self.mapped, self.top, self.waited_ns = machine.run, set(), 0, 0
        machine.last_pid += 1
        self.pid, self.space = machine.last_pid, 0
        if not is_seen:
            return
        start = {"cgroup": os.fsencode(cgroup), "command": [name]}
        if parent:
            self.space = self.run.fork(parent.space, self.pid, inherits_pages=True, **start)
            return
        self.space = self.run.process(self.pid, **start)
        self.run.map(self.space, HEAP, 1 << 30)
        self.run.map(self.space, CODE, 16 * PAGE, "rx", machine.program)

    def _fault(self, kind, address, latency_ns, cause, **fields):
        if "causes" in self.machine.facts:
            fields["cause"] = getattr(pb, f"CAUSE_{cause.upper()}")
        if self.space:
            self.run.event(kind, self.space, address, tid=self.pid, latency_ns=latency_ns, **fields)

    def touch(self, page, function=0, latency_ns=MINOR_NS):
        """Writes to a page of the heap."""
        machine, key, address = self.machine, (self, page), HEAP + page * PAGE
        if machine.use(key):
            return
        frame, slot = machine.take_frame(key, self), machine.slots.pop(key, 0)
        code = {"access": "write", "frame": frame, "ip": CODE + function * PAGE}
        if not slot:
            self._fault("minor", address, latency_ns, "zero", **code)
            return
        self._fault("major", address, MAJOR_NS, "swap", **code)
        self.waited_ns += MAJOR_NS
        if self.space:
            self.run.event("swap_in", self.space, address, frame=frame, swap_device=1,
                           swap_slot=slot)

    def grow(self, count, function=0):
        for page in range(self.top, self.top + count):
            self.touch(page, function)
        self.top += count

    def free(self, first, count):
        for page in range(first, first + count):
            self.machine.release((self, page))
        self.run.note(self.space,
                      forget=pb.Range(start=HEAP + first * PAGE, size_bytes=count * PAGE))

    def copy(self, page):
        frame = self.machine.take_frame((self, ("copy", page)), self)
        self._fault("minor", HEAP + page * PAGE, 20 * MINOR_NS, "copy", access="write", frame=frame)

    def _fill(self, file, page):
        """Returns the page's new frame, and whether it had been evicted."""
        frame = self.machine.take_frame((file, page), self)
        if self.space:
            self.run.event("cache_add", self.space, tid=self.pid, frame=frame, file=file,
                           file_page=page)
        return frame, (file, page) in self.machine.evicted

    def load(self, file, page):
        """Reads a page of a file through a mapping."""
        if self.machine.use((file, page)):
            return
        if file not in self.mapped:
            self.mapped.add(file)
            self.run.map(self.space, FILES * file, 1 << 30, "r", file)
        frame, is_again = self._fill(file, page)
        self.waited_ns += MAJOR_NS * is_again
        self._fault("major", FILES * file + page * PAGE, MAJOR_NS if is_again else MINOR_NS, "file",
                    access="read", frame=frame, file=file, file_page=page)

    def read(self, file, page, count=1):
        """Reads pages of a file with read(), which waits only for those that were evicted."""
        for at in range(page, page + count):
            if self.machine.use((file, at)):
                continue
            frame, is_again = self._fill(file, at)
            self.waited_ns += MAJOR_NS * is_again
            if is_again and self.space and "read_waits" in self.machine.facts:
                self.stall("read", MAJOR_NS, frame=frame)

    def stall(self, kind, duration_ns, **fields):
        self.run.note(self.space, stall=pb.Stall(kind=getattr(pb, f"STALL_KIND_{kind.upper()}"),
                                                 tid=self.pid, duration_ns=duration_ns, **fields))

    def end(self, status=0, ending="exit"):
        for key in [key for key in self.machine.lru if key[0] is self]:
            self.machine.release(key)
        self.run.exit(self.space, status, ending)


class Machine:
    def __init__(self, memory_mib=32, facts=FACTS, has_swap=True):
        self.facts, self.has_swap = facts, has_swap
        self.run = Run(producer=pb.PRODUCER_EBPF,
                       facts=sum(1 << getattr(pb, f"FACT_{fact.upper()}") for fact in facts))
        self.free_frames = list(range(memory_mib * MIB_PAGES, 0, -1))
        self.run.note(memory_layout=pb.MemoryLayout(
            ranges=[pb.FrameRange(first_frame=1, frame_count=len(self.free_frames))]))
        self.lru = collections.OrderedDict()  # the frame and the owner of each page
        self.lrus, self.limits, self.hits = {}, {}, collections.Counter()
        self.slots, self.evicted, self.last_slot, self.last_pid = {}, set(), 0, 99
        self.program = self.run.file("/bin/program", [(0, 0, 16 * PAGE, 16 * PAGE, "rx")])
        for index, name in enumerate(["main", "remember", "scratch"]):
            self.run.symbol(self.program, name, index * PAGE, PAGE)

    def start(self, name, cgroup="/", **options):
        return Process(self, name, cgroup, **options)

    def file(self, path, size_mib):
        return self.run.file(path, size_bytes=size_mib << 20)

    def at(self, seconds):
        self.run.time_ns = max(self.run.time_ns, self.ns_of(seconds))

    def ns_of(self, seconds):
        return self.run.header.start_time_ns + round(seconds * SECOND)

    def ticks(self, first, last):
        """Passes the time between two moments, and yields it ten times a second."""
        for tick in range(round(first * 10), round(last * 10)):
            self.at(tick / 10)
            if tick % 5 == 0:
                self.send_states()
            yield tick / 10

    def send_states(self):
        for cgroup, pages in self.limits.items() if "limits" in self.facts else ():
            self.run.note(memory_state=pb.MemoryState(
                cgroup=os.fsencode(cgroup), high_count=self.hits[cgroup],
                high_bytes_plus_1=pages * PAGE + 1 if pages else 0))

    def limit(self, cgroup, size_mib):
        """Sets memory.high, or only makes the cgroup known if the size is 0."""
        self.limits[cgroup] = round(size_mib * MIB_PAGES)
        self.lrus[cgroup] = collections.OrderedDict(
            (key, None) for key, (_, owner) in self.lru.items() if self._holds(cgroup, owner))
        self._enforce(cgroup, 0)
        self.send_states()

    @staticmethod
    def _holds(cgroup, process):
        return (process.cgroup + "/").startswith(cgroup + "/")

    def _enforce(self, cgroup, room):
        while self.limits[cgroup] and len(self.lrus[cgroup]) + room > self.limits[cgroup]:
            self.hits[cgroup] += room
            self._evict(self.lrus[cgroup], "cgroup_limit")

    def use(self, key):
        for lru in self.lru, *self.lrus.values():
            if key in lru:
                lru.move_to_end(key)
        return key in self.lru

    def release(self, key):
        self.slots.pop(key, None)
        for lru in self.lrus.values():
            lru.pop(key, None)
        if key in self.lru:
            self.free_frames.append(self.lru.pop(key)[0])

    def _evict(self, lru, reason):
        while not self.has_swap and not isinstance(next(iter(lru))[0], int):
            lru.move_to_end(next(iter(lru)))
        key = next(iter(lru))
        (holder, page), (frame, owner) = key, self.lru[key]
        self.release(key)
        if isinstance(holder, int):
            self.evicted.add(key)
            if owner.space:
                self.run.event("cache_remove", frame=frame, file=holder, file_page=page,
                               reason=reason)
            return
        self.slots[key] = self.last_slot = self.last_slot + 1
        if owner.space:
            self.run.event("swap_out", holder.space, HEAP + page * PAGE, frame=frame, reason=reason,
                           swap_device=1, swap_slot=self.last_slot)

    def take_frame(self, key, owner):
        cgroups = [cgroup for cgroup in self.limits if self._holds(cgroup, owner)]
        for cgroup in cgroups:
            self._enforce(cgroup, 1)
        if not self.free_frames:
            self._evict(self.lru, "kswapd")
        for cgroup in cgroups:
            self.lrus[cgroup][key] = None
        self.lru[key] = self.free_frames.pop(), owner
        return self.lru[key][0]
