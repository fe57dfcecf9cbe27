"""Made-up runs in which programs wait for their own files as they start."""

import os

from support.documents import SECOND, probe_run
from support.format import PAGE, pb
from support.sample_runs import BASE

WAIT_NS = SECOND // 100
PAGES = 40


def start_cold(recording, name, pid, command, thread_count=1, **fields):
    """Each thread waits for `PAGES` pages of the program, and all wait at the same times."""
    space = recording.process(pid, command, origin=pb.ORIGIN_EXEC, **fields)
    size = PAGES * thread_count * PAGE
    file = recording.file(f"/opt/{name}", [(0, 0, size, size, "rx")], size_bytes=size)
    recording.map(space, BASE, size, "rx", file)
    for page in range(PAGES * thread_count):
        recording.time_ns += WAIT_NS * (page % thread_count == 0)
        recording.event("major", space, BASE + page * PAGE, "read", tid=pid + page % thread_count,
                        latency_ns=WAIT_NS, file=file, file_page=page, frame=space * 1000 + page)
    return space


def cold_run(command, **options):
    recording = probe_run(command=map(os.fsencode, command))
    start_cold(recording, "app", 10, command, **options)
    return recording
