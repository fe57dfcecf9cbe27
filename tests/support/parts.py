"""A run that outgrows `--history 1`, and the viewer's bar that says which part it holds."""

import random
import re

from support.format import Run
from support.programs import PAGE

PROCESSES = 4000
STEP_NS = 10**6
PROCESS_SECONDS = 4 * STEP_NS / 1e9


def churn():
    """Short processes, one after the other, whose pids count from 1.

    Their cgroups do not compress, so that the collector makes checkpoints along the way.
    """
    noise = random.Random(1)
    run = Run(step_ns=STEP_NS)
    for pid in range(1, PROCESSES + 1):
        space = run.process(pid, command=[f"job{pid}"], cgroup=noise.randbytes(2500).hex().encode())
        run.map(space, 0x10000, PAGE)
        run.event("touch", space, 0x10000, "write")
        run.exit(space)
        if pid % 20 == 0:
            run.flush()
    return run


def shown_part(window):
    """Its first and last second; the last is None if it reaches the run's end."""
    for node in window.nodes():
        if found := re.search(r"part from ([\d.]+) s (?:to ([\d.]+) s|on)", node["name"]):
            return float(found[1]), found[2] and float(found[2])
    return None


def wait_for_part(window, is_wanted, what):
    return window.wait(lambda: (part := shown_part(window)) and is_wanted(*part) and part, what)
