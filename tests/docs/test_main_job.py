"""A known program's pages go from the tool, through a collector, to its readers."""

import csv
import subprocess

from support.collector import Collector
from support.programs import PAGEIN, events, fixture, pagein, run, wait_for
from support.tool import TOOL, both_architectures, start_paused, story


@both_architectures
def test_a_known_order_arrives_through_the_file_and_the_collector(bits):
    with Collector() as collector:
        result = run(*TOOL, f"--pagein-host={collector.host}", "--pagein-out=run.pagein",
                     fixture("instructions", bits), "order")
        assert result.stderr == ""
        assert [entry["state"] for entry in collector.runs()] == ["complete"]
        rows = events(collector.url())
    assert story(rows) == "read 7, write 3, write 12, read 0, dirty 7"
    assert rows == events("run.pagein")


def test_an_early_reader_sees_a_sleeping_program_and_equals_a_late_one():
    with Collector() as collector:
        program, _ = start_paused(*TOOL, f"--pagein-host={collector.host}",
                                  fixture("lives", "-m64"), "pauses")
        wait_for(collector.runs, "the run to start")
        with subprocess.Popen([PAGEIN, "dump", collector.url(), "--format", "csv", "--follow"],
                              stdout=subprocess.PIPE, text=True) as early:
            rows = []
            for row in csv.DictReader(early.stdout):
                rows.append(row)
                if story([row]) == "write 1":
                    program.communicate("x")
        assert early.returncode == program.returncode == 0
        assert story(rows) == "write 1, write 2"
        assert rows == events(collector.url())
        pagein("pull", collector.url(), "-o", "pulled.pagein")
    assert rows == events("pulled.pagein")
