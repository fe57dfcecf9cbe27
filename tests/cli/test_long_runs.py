"""Readers open one hour of a week without reading the week, and say what they left unread."""

import json
import os

import pytest

from support import week_reports
from support.format import PAGE, pb
from support.light_runs import count, light_run, start_program
from support.programs import events, pagein
from support.week import HOUR, NIGHT, WEEK, bytes_read, seconds_of, week
from support.week_reports import SECOND, check_night, indexes, report, span_of

utc, machine, plain, pulled = (week_reports.utc, week_reports.machine, week_reports.plain,
                               week_reports.pulled)


def test_an_hour_of_a_pulled_file_is_found_by_its_checkpoints(plain, pulled):
    assert bytes_read("report", pulled, *NIGHT) < plain.stat().st_size / 3
    assert bytes_read("report", pulled, *NIGHT, "--read-all") > plain.stat().st_size
    assert not indexes()
    check_night(pulled, plain)
    assert events(pulled, *NIGHT) == events(pulled, *NIGHT, "--read-all")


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


def test_an_hour_of_a_light_run_has_the_figures_of_a_full_replay():
    run = light_run()
    server = start_program(run)
    for half_hour in range(1, 49):
        run.time_ns = run.header.start_time_ns + half_hour * 1800 * SECOND
        if half_hour < 5:
            run.note(server, size=pb.Size(resident_bytes=half_hour * 100 * PAGE))
        count(run, "minor", server, half_hour, "zero", latency_ns=700)
        if half_hour == 40:
            count(run, "major", server, 5000, "file", latency_ns=10**6)
        run.note(file_gap=pb.FileGap(cause=os.urandom(3000)))
        run.flush()
    hour = ["--from", "18:00", "--until", "19:00"]
    part = report(run.save("light.pagein"), *hour)
    assert part["run"]["read_from_ns"] and part["run"]["read_until_ns"]
    assert part["totals"] == report("light.pagein", *hour, "--read-all")["totals"]
    assert part["totals"]["minor_faults"] == 40 + 41
    assert part["totals"]["peak_resident_bytes"] == 400 * PAGE
    assert "and 2023-11-15 18:13:20, some" in pagein("report", "light.pagein", *hour).stderr
