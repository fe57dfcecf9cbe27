"""Records a command with any recorder, for tests that hold them all to one answer."""

import json
import os
import signal
import subprocess

from support.abilities import needs_ebpf, needs_perf_events
from support.probe import PROBE
from support.programs import PAGEIN, fixture, pagein, require, run

PERF = ["perf", "record", "-q", "-N", "--no-bpf-event", "-e", "minor-faults:u,major-faults:u",
        "-c", 1, "-d", "--data-page-size"]
OF_FAULTS = ["tracepoints", "perf", "import"]
OF_PAGES = ["valgrind", *OF_FAULTS]
UNUSUAL_PAGES = 60


def unusual(*flags):
    return fixture("unusual", "-fno-omit-frame-pointer", *flags)


def recorder_words(recorder, stacks=False):
    """The words before the command. They leave a SOURCE named `run`."""
    if recorder == "valgrind":
        require("valgrind")
        return [PAGEIN, "record", *["--stacks", 8] * stacks, "-o", "run", "--"]
    (needs_ebpf if recorder == "tracepoints" else needs_perf_events)()
    if recorder == "import":
        require("perf")
        return [*PERF, *["-g"] * stacks, "-o", "run", "--"]
    return [PROBE, "--mode", recorder, *["--stacks", 8] * stacks, "-o", "run", "--"]


def record(recorder, *command, stacks=False, **options):
    return run(*recorder_words(recorder, stacks), *command, **options)


def start(*words, **options):
    """Starts a command whose three standard streams are pipes of text."""
    return subprocess.Popen([str(word) for word in words], stdin=subprocess.PIPE, text=True,
                            stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)


def pause(child):
    """Stops a child, and waits until every one of its threads has stopped."""
    child.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, child.pid, os.WSTOPPED)


def rows_by(view, source="run"):
    return json.loads(pagein("report", source, "--by", view, "--json").stdout)
