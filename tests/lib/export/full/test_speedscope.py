"""The exports of a real kernel's run, as speedscope reads them. npm fetches it."""

import json

import pytest

from support.exports import export
from support.programs import ROOT, events, require, run

SAMPLE = ROOT / "tests/samples/guest-swap.pagein"


@pytest.fixture(scope="module")
def speedscope(tmp_path_factory):
    folder = tmp_path_factory.mktemp("speedscope")
    # Later releases bundle their importers so that only a browser can load them.
    run(require("npm"), "install", "--prefix", folder, "--ignore-scripts", "--no-audit",
        "speedscope@1.20.0")

    def read(path):
        result = run(require("node"), ROOT / "tests/support/speedscope.js",
                     folder / "node_modules/speedscope", path)
        assert result.stderr == ""  # it warns of slices that overlap
        return json.loads(result.stdout)

    return read


def total(profiles, field, name=None):
    return sum(frame[field] for frames in profiles.values()
               for each, frame in frames.items() if name in (None, each.split()[0]))


def test_a_trace_has_each_major_fault_and_its_time(speedscope):
    filters = ["--kind", "major", "--until", "5s"]
    faults = events(SAMPLE, *filters)
    profiles = speedscope(export(SAMPLE, "perfetto", *filters))
    assert "pager (pid 206), pager (tid 206)" in profiles
    assert total(profiles, "calls", "major") == len(faults) > 0
    assert total(profiles, "self", "major") == pytest.approx(
        sum(int(row["latency_ns"]) for row in faults) / 1000)


@pytest.mark.parametrize("format", ["folded", "pprof"])
def test_a_profile_has_each_fault(speedscope, format):
    assert total(speedscope(export(SAMPLE, format)), "self") == len(
        events(SAMPLE, "--kind", "fault"))
