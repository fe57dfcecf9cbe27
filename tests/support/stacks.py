"""Holds recorded stacks against the tracebacks that fixtures/stacks.c and script.py printed."""

import json
from typing import NamedTuple

from support.programs import PAGE, ROOT, fixture, pagein, run

SCRIPT = ROOT / "tests/fixtures/script.py"
CASES = ["plain", "deep", "variable", "aligned", "thread", "child", "signal", "callback"]
# Perf events copy one stretch of one stack, and see no faults inside system calls.
EBPF_CASES = ["sparse", "signal-stack", "system-call"]


def stacks(*flags):
    return fixture("stacks", "-O2", "-fomit-frame-pointer", "-rdynamic", *flags)


def plugin(name, *flags):
    run("gcc", "-O2", "-fomit-frame-pointer", "-shared", "-fPIC", *flags,
        ROOT / "tests/fixtures/stacks_plugin.c", "-o", name)
    return f"./{name}"


def faults(recording, *filters):
    text = pagein("dump", recording, "--format", "jsonl", "--kind", "fault", *filters).stdout
    return [json.loads(line) for line in text.splitlines()]


def functions(row):
    return [frame["function"] for frame in row["stack"] or []]


class Fault(NamedTuple):
    case: str
    callers: list  # as libgcc found them
    row: dict

    def recorded_callers(self):
        """A recording has the last byte of each call, but the exact address around a signal."""
        ips = [int(frame["ip"], 16) for frame in self.row["stack"]]
        ips = ips[2 if self.case == "system-call" else 1:]
        return [ip if ip in self.callers else ip + 1 for ip in ips]


def announced(recording, output):
    by_page = {int(row["page"], 16): row for row in faults(recording)}
    lines = [line.split() for line in output.splitlines() if line != "ready"]
    return [Fault(case, [int(caller, 16) for caller in callers], by_page[int(start, 16) + i * PAGE])
            for case, start, count, *callers in lines for i in range(int(count))]


def check_whole(recording, output, cases):
    found = announced(recording, output)
    assert {fault.case for fault in found} == set(cases)
    for fault in found:
        assert (fault.case, fault.row["stack_end"], fault.recorded_callers()) == (
            fault.case, "whole", fault.callers), functions(fault.row)
    return found


def script_frames(row):
    return [[frame["function"], frame["source"], frame["line"]]
            for frame in row["stack"] or [] if "source" in frame]


def check_script(recording, output):
    by_page = {int(row["page"], 16): row for row in faults(recording)}
    *tracebacks, (deepest, too_many) = [json.loads(line) for line in output.splitlines()
                                        if line != "ready"]
    assert len(tracebacks) == 65
    for page, traceback in tracebacks:
        row = by_page[page]
        assert (row["stack_end"], script_frames(row)) == ("whole", traceback), functions(row)
    assert by_page[deepest]["stack_end"] == "too-deep"
    assert script_frames(by_page[deepest]) == too_many[:256]

    # The key function of sorted() runs in a loop of its own, with native frames around it.
    row = by_page[tracebacks[1][0]]
    kinds = "".join("p" if "source" in frame else "n" for frame in row["stack"])
    assert [len(run) for run in kinds.split("n") if run] == [2, 3]
    assert functions(row)[-1] == "_start"
