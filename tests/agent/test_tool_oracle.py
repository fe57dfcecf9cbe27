"""On real programs, the tool's events equal those derived from Lackey's trace of every access."""

import collections
import re

import pytest

from support import format as recording
from support.programs import PAGE, events, fixture, require, run
from support.tool import TOOL, VALGRIND, needs_x86

LACKEY = [VALGRIND, "-q", "--tool=lackey", "--trace-mem=yes", "--basic-counts=no",
          "--trace-syscalls=yes", "--log-file=lackey.log", "--vex-guest-chase=no",
          "--px-default=allregs-at-each-insn", "--px-file-backed=allregs-at-each-insn"]
SYSCALL = re.compile(r"sys_(mmap2?|munmap|mremap|brk|madvise) \( (.*?) \)(?:.*Success\((\w+)\))?")
ACCESS = {"I": "exec", "L": "read", "S": "write", "M": "write"}


def pages_of(address, size):
    return range(address // PAGE, (address + size - 1) // PAGE + 1)


class Oracle:
    """Lackey does not see the kernel's accesses, so it is told of those that the tool saw."""

    def __init__(self, kernel_events, interval):
        self.kernel_events = collections.deque(kernel_events)
        self.interval = interval
        self.events = []
        self.executed = {}
        self.states = {}  # page: [written, the interval of its last access]
        self.count = 0
        self.brk = 0

    def access(self, page, access, ip):
        now = self.count // self.interval if self.interval else 0
        writes = access.endswith("write")
        state = self.states.get(page)
        if state is None:
            self.events.append(("touch", access, page, ip, self.count))
            state = self.states[page] = [writes, now]
        if state[1] != now:
            self.events.append(("retouch", access, page, ip, self.count))
        if writes and not state[0]:
            self.events.append(("dirty", access, page, ip, self.count))
        state[:] = state[0] or writes, now

    def instruction(self, accesses):
        while self.kernel_events and self.kernel_events[0][4] == self.count:
            _, access, page, ip, _ = self.kernel_events.popleft()
            self.access(page, access, ip)
        _, ip, length = accesses[0]
        self.executed.setdefault(ip, length)
        for access, address, size in accesses:
            if access == "read" and ("write", address, size) in accesses:
                access = "write"
            for page in pages_of(address, size):
                self.access(page, access, ip)
        self.count += 1

    def forget(self, address, size):
        pages = pages_of(address, size) if size > 0 else ()
        return {page - pages[0]: self.states.pop(page) for page in pages if page in self.states}

    def syscall(self, name, arguments, result):
        if name.startswith("mmap"):
            self.forget(result, arguments[1])
        elif name == "munmap" or (name == "madvise" and arguments[2] == 4):
            self.forget(*arguments[:2])
        elif name == "mremap":
            kept = self.forget(*arguments[:2])
            self.states.update({result // PAGE + offset: state for offset, state in kept.items()
                                if offset * PAGE < arguments[2]})
        elif name == "brk":
            end = -(-result // PAGE) * PAGE
            self.forget(end, self.brk - end)
            self.brk = end

    def read(self, log):
        accesses = []
        for line in log:
            is_access = line[:3] in ("I  ", " L ", " S ", " M ")
            if accesses and not (is_access and line[0] == " "):
                self.instruction(accesses)
                accesses = []
            if is_access:
                address, size = line[3:].split(",")
                accesses.append((ACCESS[line[:2].strip()], int(address, 16), int(size)))
            elif call := SYSCALL.search(line):
                self.syscall(call[1], [int(word, 0) for word in call[2].split(", ")],
                             int(call[3] or "0", 0))
        assert not accesses


def executed_instructions(path):
    executed = {}
    for item in recording.read(path).items:
        if item.kind == recording.pb.KIND_BLOCK:
            address = item.address
            for length in item.lengths:
                executed.setdefault(address, length)
                address += length
    return executed


def compare(command, interval=0):
    same_layout = ["setarch", "-R"]
    expected = run(*same_layout, *LACKEY, *command, text=False).stdout
    got = run(*same_layout, *TOOL, "--pagein-out=run.pagein", f"--pagein-interval={interval}",
              *command, text=False).stdout
    assert got == expected
    seen = [(row["event"], row["access"], int(row["page"], 16) // PAGE, int(row["ip"], 16),
             int(row["instructions"])) for row in events("run.pagein")]

    oracle = Oracle([event for event in seen if event[1].startswith("kernel")], interval)
    with open("lackey.log", errors="replace") as log:
        oracle.read(log)
    assert len(oracle.events) > 100
    assert seen == oracle.events
    assert list(executed_instructions("run.pagein").items()) == list(oracle.executed.items())
    assert recording.read("run.pagein").notes("process_end")[0].instructions == oracle.count


def test_ls():
    compare(["ls", "-l", "/usr/share/common-licenses"])


def test_gzip():
    compare(["gzip", "-c", "/usr/share/common-licenses/BSD"], interval=7001)


def test_sqlite():
    compare([require("sqlite3"), ":memory:", "select sum(value) from generate_series(1, 50)"])


@pytest.mark.parametrize("interval, flags", [
    (0, ["-static"]),
    pytest.param(0, ["-m32"], marks=needs_x86),
    pytest.param(5003, ["-m32", "-no-pie"], marks=needs_x86),
])
def test_libc(interval, flags):
    compare([fixture("libc_tour", *flags)], interval)
