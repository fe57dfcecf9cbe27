"""Reads call profiles: pagein's, and callgrind's."""

import collections
import json
import os
import re
from pathlib import Path

from support.programs import pagein, run
from support.tool import VALGRIND


class Profile:
    def __init__(self, source="run.pagein"):
        self.all = json.loads(pagein("calls", source, "--json").stdout)
        self.functions = self.all["functions"]

    def __getitem__(self, name):
        (function,) = (each for each in self.functions if each["function"] == name)
        return function

    def callees(self, name):
        return {arc["function"]: arc["calls"] for arc in self[name]["callees"]}

    def callers(self, name):
        return {function["function"]: arc["calls"] for function in self.functions
                for arc in function["callees"] if arc["function"] == name}


def record(*command, options=("--calls",), **run_options):
    pagein("record", *options, "-o", "run.pagein", "--", *command, **run_options)
    return Profile()


Place = collections.namedtuple("Place", "module address")


def callgrind_calls(*command):
    """Runs callgrind. Returns counts by the caller's and the callee's Place, and their names. A
    function that nothing called has no address."""
    # Like `pagein record`, this passes over Debian's script, which gives the loader more work.
    launcher = next(VALGRIND.parent.glob("valgrind.bin"), VALGRIND)
    run(launcher, "-q", "--tool=callgrind", "--callgrind-out-file=callgrind.out",
        "--dump-instr=yes", "--compress-strings=no", "--compress-pos=no", "--separate-recs=1",
        "--show-below-main=yes", *command)
    calls, entries, names, now = [], {}, {}, {}
    for key, value in re.findall(r"^(\w+)=(.*)", Path("callgrind.out").read_text(), re.M):
        now[key] = os.path.basename(value) if key in ("ob", "cob") else value
        if key in ("fl", "fi", "fe"):
            now["file"] = value
        if key == "calls":
            count, address = value.split()[:2]
            callee = Place(now.pop("cob", now["ob"]), int(address, 16))
            entries[callee.module, now.pop("cfi", now["file"]), now["cfn"]] = callee
            names[callee] = now["cfn"]
            calls.append(((now["ob"], now["fl"], now["fn"]), callee, int(count)))
    counts = collections.Counter()
    for caller, callee, count in calls:
        counts[entries.get(caller, Place(caller[0], None)), callee] += count
    return counts, names
