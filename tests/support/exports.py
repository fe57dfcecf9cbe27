"""Reads what `pagein export` writes, with other people's readers where Debian has one."""

import collections
import html
import json
import re
from decimal import Decimal
from pathlib import Path

from support.programs import pagein, require, run


def export(source, format, *options):
    """Writes the file that is named after the format."""
    pagein("export", source, "--format", format, "-o", format, *options)
    return format


def pprof(path, *options):
    result = run(require("go"), "tool", "pprof", "-nodefraction=0", *options, path)
    assert result.stderr == ""
    return result.stdout


def pprof_top(path, *options):
    """Each function's own and cumulative value."""
    rows = re.findall(r"(?m)^ *(\d+)(?:ns|B)? +\S+% +\S+% +(\d+)(?:ns|B)? +\S+%  (.*)$",
                      pprof(path, "-top", *options))
    return {name: (int(own), int(total)) for own, total, name in rows}


def flame_graph(path):
    """The widths of the boxes that flamegraph.pl draws, summed by name."""
    require("nytprofhtml")  # its package brings the script
    result = run("perl", "/usr/share/perl5/Devel/NYTProf/flamegraph.pl", "--minwidth=0", path)
    assert result.stderr == ""
    widths = collections.Counter()
    for name, count in re.findall(r"<title>(.*) \(([\d,]+) samples, ", result.stdout):
        widths[html.unescape(name)] += int(count.replace(",", ""))
    return widths


class Trace:
    """A JSON trace, which must keep Perfetto's rule that the slices of a thread nest."""

    def __init__(self, path):
        whole = json.loads(Path(path).read_text(), parse_float=Decimal)
        self.events, self.about = whole["traceEvents"], whole["otherData"]
        open_ends = collections.defaultdict(list)
        for event in sorted(self.select(ph="X"), key=lambda event: (event["ts"], -event["dur"])):
            ends = open_ends[event["pid"], event["tid"]]
            while ends and ends[-1] < event["ts"]:
                ends.pop()
            ends.append(event["ts"] + event["dur"])
            assert ends == sorted(set(ends), reverse=True), event

    def select(self, **fields):
        return [event for event in self.events if fields.items() <= event.items()]

    def counter(self, pid, name):
        points = self.select(ph="C", pid=pid, name=name)
        assert [point["ts"] for point in points] == sorted(point["ts"] for point in points)
        return [value for point in points for value in point["args"].values()]

    def process_names(self):
        return {event["pid"]: event["args"]["name"] for event in self.select(name="process_name")}
