"""A machine that is watched for a week, on which jobs come and go, and one night goes badly.

The run begins on Tuesday 2023-11-14 at 22:13:20 UTC, and ends a week later. Each job has a program
of its own. On Sunday at 03:20 UTC, the limit of the cgroup /shop is lowered under its server.
"""

import random
import re
from datetime import datetime, timezone

from support.format import PAGE, pb
from support.machine import Machine
from support.programs import PAGEIN, run

HOUR = 3600
WEEK = 168 * HOUR
START = 1_700_000_000
JOB_CODE = 0x800000
NIGHT = ["--from", "2023-11-19 03:00", "--until", "2023-11-19 04:00"]


def seconds_of(date):
    """The time from the run's start to a date in UTC."""
    return datetime.fromisoformat(date).replace(tzinfo=timezone.utc).timestamp() - START


INCIDENT = seconds_of("2023-11-19 03:20")


def run_job(machine, number, page_count):
    program = machine.run.file(f"/jobs/job{number}", [(0, 0, PAGE, PAGE, "rx")])
    machine.run.symbol(program, f"work{number}", 0, PAGE)
    job = machine.start(f"job{number}", "/jobs")
    machine.run.map(job.space, JOB_CODE, PAGE, "rx", program)
    machine.run.event("minor", job.space, JOB_CODE, access="exec", ip=JOB_CODE, latency_ns=number)
    job.grow(page_count)
    job.end()
    machine.run.note(file_end=pb.FileEnd(ids=[program]))


def squeeze(machine, server):
    machine.at(INCIDENT)
    machine.limit("/shop", 1)
    for tick, _ in enumerate(machine.ticks(INCIDENT, INCIDENT + 5)):
        for page in range(tick * 20, tick * 20 + 20):
            server.touch(page % server.top)
    machine.limit("/shop", 0)


def week(seconds=WEEK, job_seconds=1200, job_pages=2, ballast_bytes=10000, marks=()):
    """Returns the Machine. `marks` has pairs of a name and the number of the job that makes it.

    Each job is a batch, with ballast that does not compress and that the model does not keep. That
    stands for the many events of a real run, which would take too long to make.
    """
    noise = random.Random(1)
    machine = Machine()
    server = machine.start("server", "/shop")
    server.grow(400)
    machine.hits["/shop"] = 1_000_000
    machine.limit("/shop", 0)
    for number in range(1, seconds // job_seconds + 1):
        if 0 <= number * job_seconds - INCIDENT < job_seconds:
            squeeze(machine, server)
        machine.at(number * job_seconds)
        run_job(machine, number, job_pages)
        for name in [name for name, job in marks if job == number]:
            machine.run.mark(server.space, name)
        machine.run.note(file_gap=pb.FileGap(cause=noise.randbytes(ballast_bytes)))
        machine.run.flush()
    server.end(3)
    return machine


def bytes_read(*arguments):
    """The bytes that a `pagein` command reads from files and sockets, by the kernel's count."""
    output = run("sh", "-ec", '"$@" >/dev/null; cat /proc/$$/io', "sh", PAGEIN, *arguments).stdout
    return int(re.search(r"rchar: (\d+)", output)[1])
