"""Leaves `pagein-probe --all --light` on in a guest while processes and files come and go.

The collector runs on the host, and is killed and started again along the way.
"""

import json
import re
from typing import NamedTuple

from support.collector import Collector
from support.guest import FORWARDED, Guest
from support.probe import PROBE
from support.programs import fixture, pagein, wait_for

# The start and the looks fork nothing, so that no faults lie between the run's ends and theirs.
START = f"""
mkfifo /tmp/pause; : >/tmp/log
pagein-probe --all --light --host {FORWARDED} --insecure >/tmp/log 2>&1 &
echo $! >/tmp/probe
has_begun() {{
    while read -r line; do case $line in *'recording with'*) return; esac; done </tmp/log
    false
}}
until has_begun; do
    kill -0 $! || {{ cat /tmp/log; exit 1; }}
    read -rt 0.5 _ <>/tmp/pause || true
done
"""
LOOK = """
read -r pid </tmp/probe
read -r _ _ _ _ _ _ _ _ _ minor _ major _ </proc/$pid/stat
echo own $minor $major
for file in /proc/$pid/status /proc/vmstat; do while read -r line; do echo $line; done <$file; done
"""
STOP = """
kill -INT $pid
while [ -e /proc/$pid/exe ]; do sleep 0.5; done
cat /tmp/log
"""


class Look(NamedTuple):
    process_count: int
    resident_bytes: int
    peak_bytes: int
    faults: int  # those of the whole machine, less the probe's own


class Soak(NamedTuple):
    looks: list
    log: str
    run: dict  # as `pagein runs --json` gives it
    faults: int  # those of the whole run


def _look(text, process_count):
    def number(name):
        return float(re.search(rf"^{name}:?\s+([\d.]+)", text, re.M)[1])

    own_minor, own_major = map(int, re.search(r"^own (\d+) (\d+)", text, re.M).groups())
    return Look(process_count, int(number("VmRSS")) << 10,
                int(number("VmHWM")) << 10, int(number("pgfault")) - own_minor - own_major)


def soak(kernel, folder, process_count, step_count, tell=lambda look: None):
    """The collector is away during the second step, and in every fourth after that."""
    with Collector("--insecure") as collector, \
            Guest(kernel, folder, [PROBE, fixture("churn", "-static")], memory_mib=512,
                  port=collector.port, kernel_options="norandmaps") as guest:
        looks = [_look(guest.run(START + LOOK, timeout=900), 0)]
        for step in range(step_count):
            is_away = step % 4 == 1
            if is_away:
                collector.kill()
            guest.run(f"cd /disk; churn short {process_count // step_count}", timeout=3600)
            if is_away:
                collector.start()
            looks.append(_look(guest.run(LOOK), (step + 1) * (process_count // step_count)))
            tell(looks[-1])
        wait_for(lambda: collector.runs()[0]["state"] == "live", "the probe's return", timeout=120)
        text, log = guest.run(LOOK + "echo LOG" + STOP).split("LOG", 1)
        looks.append(_look(text, looks[-1].process_count))
        [run] = collector.runs()
        causes = json.loads(pagein("report", collector.url(), "--json", "--by", "cause",
                                   timeout=3600).stdout)
    return Soak(looks, log, run, sum(row["faults"] for row in causes))
