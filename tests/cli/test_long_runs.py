"""Readers open one hour of a week without reading the week, and say what they left unread."""

import functools
import json
import os
import shutil
from pathlib import Path

import pytest

from support import format
from support.client import batches_in, read_run, send_run
from support.collector import Collector
from support.programs import events, pagein, wait_for
from support.week import HOUR, INCIDENT, NIGHT, WEEK, bytes_read, seconds_of, week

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


def test_an_hour_of_a_pulled_file_is_found_by_its_checkpoints(plain, pulled):
    assert bytes_read("report", pulled, *NIGHT) < plain.stat().st_size / 3
    assert bytes_read("report", pulled, *NIGHT, "--read-all") > plain.stat().st_size
    assert not indexes()
    check_night(pulled, plain)
    assert events(pulled, *NIGHT) == events(pulled, *NIGHT, "--read-all")


def test_checkpoints_change_nothing_for_a_reader_of_the_whole_file(machine, plain, pulled):
    frames = format.read(pulled)
    assert frames.batches == machine.run.batches and len(frames.checkpoints) > 20
    assert pulled.stat().st_size < 1.3 * plain.stat().st_size
    one, other = report(plain), report(pulled)
    assert one | {"run": None} == other | {"run": None}
    assert one["run"] | {"source": ""} == other["run"] | {"source": ""}


def test_a_file_without_checkpoints_is_replayed_once(plain):
    size = plain.stat().st_size
    first = report(plain, *NIGHT)
    [index] = indexes()
    assert index.stat().st_mode & 0o077 == 0 and index.stat().st_size < 0.3 * size
    assert bytes_read("report", plain, *NIGHT) < size / 3
    assert report(plain, *NIGHT) == first
    check_night(plain, plain)
    index.write_bytes(index.read_bytes()[:index.stat().st_size // 2] + bytes(100))
    assert report(plain, *NIGHT)["totals"] == first["totals"]


def test_an_index_follows_a_file_that_grows_or_is_written_anew(machine, plain):
    whole = plain.read_bytes()
    path = Path("grows.pagein")
    path.write_bytes(whole[:len(whole) // 2])
    pagein("report", path, "--from", "50h", "--until", "51h")
    path.write_bytes(whole)
    assert bytes_read("report", path, "--from", "100h", "--until", "101h") > len(whole) / 4
    check_night(path, plain)
    header, *rest = machine.run.frames()
    lean = format.pb.Batch()
    lean.CopyFrom(machine.run.batches[0])
    items = format.unpack(lean.body)
    lean.body = format.pack([item for item in items if not (item.note and item.note.file_gap.cause)])
    path.write_bytes(format.FILE_HEAD + header + format.frame(batch=lean) + b"".join(rest[1:]))
    check_night(path, plain)


def test_a_cache_that_cannot_be_written_costs_only_time(plain):
    Path("file").touch()
    result = pagein("report", plain, "--json", *NIGHT,
                    env=os.environ | {"XDG_CACHE_HOME": os.path.abspath("file")})
    assert "cannot keep checkpoints" in result.stderr and "XDG_CACHE_HOME" in result.stderr
    assert json.loads(result.stdout) == report(plain, *NIGHT)


def test_a_collector_checkpoints_a_slow_run_by_its_own_clock(machine, plain):
    with Collector() as collector:
        send_run(collector, machine.run)
        wait_for(lambda: len(batches_in(read_run(collector, from_time_ns=2**64 - 1))) < 40,
                 "the last checkpoint")
        check_night(collector.url(), plain)
        assert span_of(report(collector.url(), "--from", "-1h")) == (WEEK - HOUR, WEEK)
        # This run is far too small to get a checkpoint for its size.
        send_run(collector, week(2 * HOUR, 60, ballast_bytes=2000).run)
        wait_for(lambda: len(batches_in(read_run(collector, from_time_ns=2**64 - 1))) <= 16,
                 "a checkpoint in the last quarter of an hour")


def test_what_was_not_read_is_said_once_and_never_guessed(pulled):
    result = pagein("report", pulled, *NIGHT)
    [caveat] = result.stderr.splitlines()
    assert "goes from 2023-11-14 22:13:20 to 2023-11-21 22:13:20, and was read only" in caveat
    assert "--read-all" in caveat
    assert "1.0 h from 2023-11-19 03:00:00 until 2023-11-19 04:00:00" in result.stdout
    assert "not read" in result.stdout and "running" not in result.stdout
    page = pagein("report", pulled, *NIGHT, "--format", "html").stdout
    assert page.count("was read only") == 1 and ">03:30<" in page

    def server(result):
        [row] = [row for row in result["processes"] if row["name"] == "server"]
        return row["end"], row["duration_ns"] and row["duration_ns"] // SECOND

    part, last = report(pulled, *NIGHT), report(pulled, "--from", "-1h")
    assert server(part) == (None, None) and part["run"]["events"] is None
    assert server(last) == ("exited with 3", WEEK)
    assert last["run"]["events"] == report(pulled)["run"]["events"]


def test_an_ordinary_run_is_read_whole():
    week(HOUR - 60, 60).run.save("short.pagein")
    result = pagein("report", "short.pagein", "--json", "--from", "30min", "--until", "31min")
    assert not result.stderr and not indexes()
    assert json.loads(result.stdout)["processes"][0]["end"] == "exited with 3"


@pytest.mark.parametrize("zone, words, first, last", [
    ("UTC", ["--from", "3d", "--until", "75h"], "2023-11-17 22:13:20", "2023-11-18 01:13:20"),
    ("UTC", ["--from", "03:00", "--until", "4:00"], "2023-11-21 03:00", "2023-11-21 04:00"),
    ("UTC", ["--from", "23:30", "--until", "00:30:15"], "2023-11-20 23:30", "2023-11-21 00:30:15"),
    ("UTC", ["--from", "22:00", "--until", "23:00"], "2023-11-21 22:00", "2023-11-21 22:13:20"),
    ("UTC", ["--from", "23:00", "--until", "2023-11-17"], "2023-11-16 23:00", "2023-11-17 00:00"),
    ("UTC", ["--from", "-2h", "--until", "-90min"], "2023-11-21 20:13:20", "2023-11-21 20:43:20"),
    ("JST-9", ["--from", "03:00", "--until", "04:00"], "2023-11-21 18:00", "2023-11-21 19:00"),
    ("JST-9", ["--from", "2023-11-18T03:00:00Z", "--until", "2023-11-18T06:00+02:00"],
     "2023-11-18 03:00", "2023-11-18 04:00"),
    ("UTC", ["--from", "05:00", "--until", "1h"], "2023-11-14 22:53:20", "2023-11-14 23:13:20"),
    ("UTC", ["--from", "3d", "--until", "deployed"], "2023-11-17 22:13:20", "2023-11-18 09:33:20"),
])
def test_the_forms_of_a_time(pulled, monkeypatch, zone, words, first, last):
    monkeypatch.setenv("TZ", zone)
    assert span_of(report(pulled, *words)) == (seconds_of(first), seconds_of(last))


@pytest.mark.parametrize("words, status, message", [
    (["--from", "25:00"], 2, "neither a mark of the run nor a time"),
    (["--from", "2023-02-30 03:00"], 2, "neither a mark of the run nor a time"),
    (["--from", "2024-01-01"], 1, "goes from 2023-11-14 22:13:20 to 2023-11-21 22:13:20"),
    (["--until", "-8d"], 1, "lies outside the run"),
    (["--from", "-1h", "--until", "-2h"], 2, "must be later than"),
])
def test_a_time_that_the_run_lacks(pulled, words, status, message):
    assert message in pagein("report", pulled, *words, status=status).stderr


def test_a_time_of_day_must_have_come_and_needs_a_source_that_can_be_read_twice():
    path = week(1200, 600).run.save("short.pagein")
    assert span_of(report(path, "--from", "22:20")) == (400, 1200)
    assert "lies outside the run" in pagein("report", path, "--from", "03:00", status=1).stderr
    piped = pagein("report", "-", "--from", "22:20", input=path.read_bytes(), text=False, status=1)
    assert b"a recording that is given by its name" in piped.stderr


def test_memory_is_read_as_far_as_its_moment(pulled):
    def owners(source, *options):
        result = json.loads(pagein("memory", source, "--json", *NIGHT, *options).stdout)
        return {key: value for key, value in result.items() if key.endswith(("bytes", "owners"))}

    for moment in "peak", "2023-11-16 12:00", "2023-11-20 12:00":
        part = owners(pulled, "--at", moment)
        assert part and part == owners(pulled, "--at", moment, "--read-all")


def test_damage_before_the_hour_is_passed_over_or_told(plain, pulled):
    frames = format.read(pulled).frames
    wanted_ns = report(pulled, *NIGHT)["run"]["read_from_ns"]
    Path("torn.pagein").write_bytes(format.FILE_HEAD + b"".join(
        format.wrap(frame.SerializeToString())[:-1 if frame.checkpoint.time_ns == wanted_ns else None]
        for frame in frames))
    assert report("torn.pagein", *NIGHT)["totals"] == report(pulled, *NIGHT)["totals"]

    data = bytearray(plain.read_bytes())
    data[len(data) // 4] ^= 1
    Path("holed.pagein").write_bytes(data)
    assert "batches are missing from the file" in pagein("report", "holed.pagein", *NIGHT).stderr


def test_the_checkpoints_of_an_appended_run_are_not_taken(plain):
    other = week(int(INCIDENT) + 2 * HOUR, 1800, job_pages=9).run.save("other.pagein")
    pagein("pull", other, "-o", "second.pagein")
    shutil.copy(plain, "both.pagein")
    with open("both.pagein", "r+b") as both:
        both.truncate(50_000)
        both.seek(0, os.SEEK_END)
        both.write(Path("second.pagein").read_bytes())
    result = pagein("report", "both.pagein", "--json", *NIGHT, status=1)
    assert "cut short" in result.stderr and json.loads(result.stdout)["totals"]["faults"] == 0
