"""The tool waits 30 seconds for a stuck sender, and only while it can run itself."""

import os
import signal
import time
from pathlib import Path

from support.programs import fixture, wait_for
from support.sample_runs import report
from support.tool import TOOL, sender_of, start_paused


def start_with_a_stopped_sender(output):
    # In its own session, a stopped process gets no SIGHUP when the caller's shell goes.
    process, pid = start_paused("setsid", *TOOL, f"--pagein-out={output}",
                                fixture("lives", "-m64"), "floods")
    sender = sender_of(pid)
    os.kill(sender, signal.SIGSTOP)
    process.stdin.write("x")
    process.stdin.flush()
    wait_for(lambda: "poll" in Path(f"/proc/{pid}/wchan").read_text(), "the program to wait")
    return process, sender


def test_only_a_program_that_has_waited_gives_up():
    frozen, frozen_sender = start_with_a_stopped_sender("frozen.pagein")
    os.kill(frozen.pid, signal.SIGSTOP)
    waiting, waiting_sender = start_with_a_stopped_sender("waiting.pagein")
    try:
        message = waiting.stderr.readline()
    finally:
        os.kill(frozen.pid, signal.SIGCONT)
        time.sleep(0.5)  # lets it find its ring still full
        os.kill(frozen_sender, signal.SIGCONT)
        os.kill(waiting_sender, signal.SIGCONT)
    assert "has been stuck for 30 seconds" in message
    waiting.communicate()
    assert waiting.returncode == 7
    assert frozen.communicate()[1] == "" and frozen.returncode == 7
    assert report("frozen.pagein")["losses"] == []
