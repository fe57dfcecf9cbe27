"""Fixtures and checks for the tests that read the week of week.py. A suite names those it uses."""

import functools
import json
from pathlib import Path

import pytest

from support.programs import pagein
from support.week import HOUR, NIGHT, seconds_of, week

SECOND = 10**9


@pytest.fixture(autouse=True)
def utc(monkeypatch):
    monkeypatch.setenv("TZ", "UTC")


@pytest.fixture(scope="module")
def machine():
    return week(marks=[("05:00", 2), ("deployed", 250)])


@pytest.fixture(scope="module")
def plain(machine, tmp_path_factory):
    """The week as a recorder writes it, with no checkpoints."""
    return machine.run.save(tmp_path_factory.mktemp("week") / "plain.pagein")


@pytest.fixture(scope="module")
def pulled(plain):
    pagein("pull", plain, "-o", plain.with_name("pulled.pagein"))
    return plain.with_name("pulled.pagein")


def report(source, *options, **run_options):
    return json.loads(pagein("report", source, "--json", *options, **run_options).stdout)


def span_of(result):
    return tuple((result["run"][key] - result["run"]["start_time_ns"]) // SECOND
                 for key in ("from_ns", "until_ns"))


def indexes():
    return list(Path.home().glob(".cache/pagein/checkpoints/*"))


@functools.cache
def night_by_full_replay(plain):
    first, last = (f"{seconds_of(date):.0f}s" for date in NIGHT[1::2])
    whole = report(plain, "--from", first, "--until", last, "--read-all")
    del whole["totals"]["mapped_pages"]
    return whole


def check_night(source, plain):
    """The hour's figures are those of a full replay, and little else was read."""
    part, whole = report(source, *NIGHT), night_by_full_replay(plain)
    assert whole["run"]["read_from_ns"] is None and whole["run"]["read_until_ns"] is None
    [finding] = whole["findings"]
    assert finding["kind"] == "cgroup-limit"
    assert "lowered to 1.0 MiB at 2023-11-19 03:20:00" in finding["text"]
    assert whole["totals"]["major_faults"] > 500
    for key in "findings", "waiting", "functions", "causes", "latencies", "refaults", "cgroups":
        assert part[key] == whole[key], key
    del part["totals"]["mapped_pages"]
    assert part["totals"] == whole["totals"]
    run = part["run"]
    assert run["duration_ns"] == HOUR * SECOND
    assert 600 <= (run["from_ns"] - run["read_from_ns"]) / SECOND < 6 * HOUR
    assert 60 <= (run["read_until_ns"] - run["until_ns"]) / SECOND <= 1260
