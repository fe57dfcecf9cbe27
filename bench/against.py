#!/usr/bin/python3
"""This build beside another, on the same jobs: bench/against.py OTHER_BUILD [ROUNDS [JOB...]]

Use it to see whether a change made anything slower or larger. Both are builds of the release
preset. It needs root. Each figure is the median of this build's cost over the other's. The
two runs of a round follow each other at once, since a machine's speed drifts.
"""

import os
import shlex
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from common import BUILD, ROOT, measure, print_table
from tool import ENVIRONMENT, workloads

# pagein and the probe write to the file `out`, whose size is compared too.
JOBS = {
    "tool, python3": "pagein record -o out -- $PYTHON",
    "tool, cc1 with calls": "pagein record --calls -o out -- $CC1",
    "probe, eBPF": "pagein-probe -o out -- ./storm write 600000 result",
    "probe, perf": "pagein-probe --mode perf -o out -- ./storm write 600000 result",
    "probe, functions": "pagein-probe --functions -o out -- $CC1",
    "collector": "$INGEST",
    "report, touches": "pagein report touches",
    "report, faults": "pagein report faults",
    "report, JSON": "pagein report cc1 --json",
    "dump, text": "pagein dump touches",
    "dump, CSV": "pagein dump faults --format csv --until 1s",
    "dump, JSON lines": "pagein dump touches --format jsonl",
    "import": "pagein import perf.data -o out",
    "export, Perfetto": "pagein export touches --format perfetto -o out",
    "export, pprof": "pagein export touches --format pprof -o out",
    "diff": "pagein diff touches touches",
    "calls": "pagein calls cc1",
    "modules": "pagein modules faults",
    "footprint": "pagein footprint cc1 --allow-changes --oci out",
    "huge advise": "pagein huge advise touches",
    "huge run": "pagein huge run -- $SQLITE",
    "viewer": "pagein-viewer faults --view timeline --screenshot out.png",
}
INGEST = """
rm -rf data log; mkfifo log
pagein-collector --listen 127.0.0.1:0 --data data --insecure >log 2>/dev/null &
read -r _ _ host <log
pagein push faults --host "$host" --insecure; kill $!; wait $!
"""


class Cost(NamedTuple):
    cpu_s: float
    peak_bytes: int
    size_bytes: int


def cost(build: Path, script: str) -> Cost:
    Path("out").unlink(missing_ok=True)
    usage = measure(["bash", "-ec", script],
                    {**ENVIRONMENT, "PATH": f"{build}/bin:{os.environ['PATH']}",
                     "VALGRIND_LIB": f"{build}/libexec/pagein", "XDG_CONFIG_HOME": os.getcwd()})
    return Cost(usage.cpu_s, usage.peak_bytes, os.path.getsize("out") if "-o out" in script else 0)


def prepare(other: Path) -> dict[str, str]:
    """Makes the inputs with the other build, and returns the script of each job."""
    for name, source in ("storm", "fault_storm"), ("toucher", "report_storm"):
        measure(["gcc", "-O1", "-D_GNU_SOURCE", ROOT / f"bench/fixtures/{source}.c", "-o", name])
    words = {f"${name.upper().rstrip('3')}": shlex.join(command)
             for name, command in workloads().items()}
    cost(other, "perf record -q -N -d -e page-faults:u -c 1 -m 64M ./toucher 500000;"
         "pagein record -o touches -- ./toucher 2000000;"
         f"pagein record --calls --stacks 16 -o cc1 -- {words['$CC1']}")
    measure([other / "bench/collector_run", "make", "faults", 5_000_000, 500_000])
    words["$INGEST"] = INGEST
    return {name: " ".join(words.get(word, word) for word in script.split())
            for name, script in JOBS.items()}


def main(other: Path, rounds: int, chosen: list[str]) -> None:
    scripts = {name: script for name, script in prepare(other).items()
               if not chosen or name in chosen}
    rows = []
    for name, script in scripts.items():
        pairs = [{build: cost(build, script) for build in (BUILD, other)[::(-1) ** turn]}
                 for turn in range(rounds)]
        ratios = zip(*([a / (b or 1) for a, b in zip(pair[BUILD], pair[other])] for pair in pairs))
        rows.append([name, statistics.median(pair[other].cpu_s for pair in pairs),
                     *(statistics.median(column) or "" for column in ratios)])
    print_table(["Job", "The other's CPU, s", "CPU time", "Peak memory", "Output"], rows)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        raise SystemExit(__doc__)
    if "DISPLAY" not in os.environ:
        raise SystemExit(subprocess.call(["xvfb-run", "-a", sys.executable, *sys.argv]))
    other_build = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory(prefix="pagein-bench-") as folder:
        os.chdir(folder)
        main(other_build, int(sys.argv[2]) if len(sys.argv) > 2 else 7, sys.argv[3:])
