"""One hour of a week is the same from a collector, from an index, and from a damaged file."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from support import format, week_reports
from support.client import Client, batches_in, read_run, send_run
from support.collector import Collector
from support.programs import PAGEIN, pagein, wait_for
from support.week import HOUR, INCIDENT, NIGHT, WEEK, bytes_read, week
from support.week_reports import check_night, indexes, report, span_of

utc, machine, plain, pulled = (week_reports.utc, week_reports.machine, week_reports.plain,
                               week_reports.pulled)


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
    lean.body = format.pack(items[:-1])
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
        format.wrap(each.SerializeToString())[:-1 if each.checkpoint.time_ns == wanted_ns else None]
        for each in frames))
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


def test_a_live_run_is_read_from_its_last_hour_and_pulled_as_it_grows(machine, plain):
    with Collector() as collector, Client(collector.port) as producer:
        producer.open_run(machine.run.header)
        producer.send_batches(machine.run.batches[:400])
        wait_for(lambda: len(batches_in(read_run(collector, from_time_ns=2**64 - 1))) < 40,
                 "the last checkpoint")
        last = report(collector.url(), "--from", "-1h")
        assert span_of(last) == (400 * 1200 - HOUR, 400 * 1200)
        assert last["run"]["unfinished"] and last["run"]["read_from_ns"]
        with subprocess.Popen([PAGEIN, "pull", collector.url(), "-f", "-o", "live.pagein"]) as pull:
            producer.send(*machine.run.frames()[401:])
            assert pull.wait(60) == 0
    check_night("live.pagein", plain)
    assert not indexes()


def test_a_checkpoint_without_limits_does_not_blame_the_hour_for_old_counts(pulled):
    """An older collector's checkpoints are like that."""
    frames = format.read(pulled).frames
    wanted_ns = report(pulled, *NIGHT)["run"]["read_from_ns"]
    for part in [each.checkpoint for each in frames if each.checkpoint.time_ns == wanted_ns]:
        part.body = format.pack([item for item in format.unpack(part.body)
                                 if not item.note.HasField("memory_state")])
    Path("older.pagein").write_bytes(format.FILE_HEAD + b"".join(
        format.wrap(each.SerializeToString()) for each in frames))
    [finding] = report("older.pagein", *NIGHT)["findings"]
    assert "reached its memory.high 900 times" in " ".join(finding["evidence"])
