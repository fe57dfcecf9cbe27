"""Compares what `pagein memory` says is resident with what the kernel says."""

import array
import contextlib
import json
import os
import re
import signal
import time
from pathlib import Path

from support.abilities import needs_ebpf
from support.probe import PROBE
from support.programs import PAGE, ROOT, pagein, wait_for
from support.recorders import start

WORKLOADS = ROOT / "tests/fixtures/workloads"
MIB = 1 << 20


def memory(source, *options):
    found = json.loads(pagein("memory", source, "--json", *options).stdout)
    assert found["lost_events"] == 0
    return found


def probe_words(*words):
    needs_ebpf()
    return [PROBE, "--stacks", 16, "-o", "run", *words]


@contextlib.contextmanager
def attached(pid):
    with start(*probe_words("--pid", pid, "--tree")) as probe:
        try:
            assert "recording with" in probe.stderr.readline()
            yield
        finally:
            probe.send_signal(signal.SIGINT)


def descendants(pid):
    found = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            for child in map(int, listing.read_text().split()):
                found += [child, *descendants(child)]
    return found


def _has_stopped(pid):
    try:
        return all(re.search(r"^State:\s[TZ]", status.read_text(), re.M)
                   for status in Path(f"/proc/{pid}/task").glob("*/status"))
    except (FileNotFoundError, ProcessLookupError):
        return False


@contextlib.contextmanager
def frozen(pid):
    """Stops a process and all below it, and yields the pids of those that have memory."""
    pids = []
    try:
        while more := [each for each in [pid, *descendants(pid)] if each not in pids]:
            pids.append(more[0])
            os.kill(more[0], signal.SIGSTOP)
            wait_for(lambda: _has_stopped(more[0]), "a process to stop")
        yield [each for each in pids if Path(f"/proc/{each}/maps").read_text()]
    finally:
        for each in reversed(pids):
            os.kill(each, signal.SIGCONT)


def rollup_bytes(pid):
    text = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return int(re.search(r"^Rss: +(\d+)", text, re.M)[1]) << 10


def _frames(pid):
    areas = re.findall(r"^(\w+)-(\w+) .*?^Rss: +(\d+)", Path(f"/proc/{pid}/smaps").read_text(),
                       re.M | re.S)
    with open(f"/proc/{pid}/pagemap", "rb", buffering=0) as pagemap:
        for first, end in ((int(a, 16) // PAGE, int(b, 16) // PAGE) for a, b, kib in areas
                           if kib != "0"):
            entries = array.array("Q", os.pread(pagemap.fileno(), (end - first) * 8, first * 8))
            yield from (entry % (1 << 55) for entry in entries if entry >> 63)


def kernel_bytes(pids):
    """The sum of smaps_rollup, less the repeats of each frame that several pages have.

    Pss would not do, since it also divides a library's pages among processes that are not ours.
    """
    frames = [frame for pid in pids for frame in _frames(pid)]
    distinct = set(frames)
    with open("/proc/kpageflags", "rb", buffering=0) as flags:
        zeroes = {frame for frame in distinct if len(distinct) < len(frames)
                  and os.pread(flags.fileno(), 8, frame * 8)[3] & 1}
    repeats = sum(frame not in zeroes for frame in frames) - len(distinct - zeroes)
    return sum(map(rollup_bytes, pids)) - repeats * PAGE


def measure(pid):
    """Returns a moment, as --at takes it, and what a tree of processes had resident then.

    Reclaim takes pages even from stopped processes, so the moment is one around which none went.
    """
    def measure_at_rest():
        before = list(map(rollup_bytes, pids))
        found = f"@{time.monotonic_ns()}", kernel_bytes(pids)
        return list(map(rollup_bytes, pids)) == before and found

    with frozen(pid) as pids:
        return wait_for(measure_at_rest, "a moment without reclaim")


def check_total(found, expected_bytes):
    """The total is within 2 %, and 98 % of what became resident during the run has an owner."""
    print(f"{found['resident_bytes']} of {expected_bytes} bytes are resident "
          f"({found['resident_bytes'] / expected_bytes - 1:+.2%}); {found['earlier_bytes']} were "
          f"there before, and {found['unowned_bytes']} have no owner")
    assert abs(found["resident_bytes"] - expected_bytes) <= 0.02 * expected_bytes
    assert sum(owner["resident_bytes"] for owner in found["owners"]) == found["resident_bytes"]
    assert found["unowned_bytes"] <= 0.02 * (found["resident_bytes"] - found["earlier_bytes"])


def step(program, answer):
    program.stdin.write("\n")
    program.stdin.flush()
    assert program.stdout.readline() == answer, program.stderr.read()


def record_steps(command, is_attached, *options):
    """Records a program that says "ready", and after a line "done".

    Returns `pagein memory` of that second moment, and what the kernel said was resident then.
    """
    with start(*([] if is_attached else probe_words(*options, "--")), *command) as program:
        assert program.stdout.readline() == "ready\n", program.stderr.read()
        pid = program.pid if is_attached else descendants(program.pid)[0]
        with attached(pid) if is_attached else contextlib.nullcontext():
            step(program, "done\n")
            moment, expected_bytes = measure(pid)
            program.communicate("\n")
    return memory("run", "--at", moment), expected_bytes
