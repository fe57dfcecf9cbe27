"""A fleet under ClickHouse's access control, and under users' settings that would hide rows."""

import re

import pytest

from support.clickhouse import Cluster, Fleet, Relay, forward, grants_in
from support.fleet_runs import release
from support.programs import ROOT, wait_for
from support.sample_runs import HEAP

PROGRAMS, MINUTES = 50, 500
GRANTS = grants_in((ROOT / "docs/guides/fleet.md").read_text())

# Limits are checked between blocks.
SMALL_STEPS = dict(max_block_size=1000, max_threads=1)
LAX_SETTINGS = {
    "rows": dict(max_rows_to_read=5000, read_overflow_mode="break"),
    "leaves": dict(max_rows_to_read_leaf=5000, read_overflow_mode_leaf="break"),
    "groups": dict(max_rows_to_group_by=PROGRAMS // 2, group_by_overflow_mode="any"),
    "results": dict(max_result_rows=PROGRAMS // 2, result_overflow_mode="break"),
    "limited": dict(limit=2),
    "shifted": dict(offset=1),
    "filtered": dict(additional_table_filters="{'pagein.counts': 'program = \\'job1\\''}"),
    "fixed": dict(readonly=1, max_rows_to_read_leaf=5000, read_overflow_mode_leaf="break"),
}


def many_programs():
    run = release(b"", 0, 0)
    spaces = [run.fork(1, 200 + number, command=[f"job{number}"]) for number in range(PROGRAMS)]
    for _ in range(MINUTES):
        for space in spaces:
            run.event("minor", space, HEAP)
        run.time_ns += 60 * 10**9
    return run


def fill(fleet, **options):
    """Each shard gets a run."""
    for shard in fleet.shards:
        with fleet.collector(to=[shard], **options) as collector:
            forward(collector, many_programs())


def is_whole(fleet, credentials):
    rows = fleet.ask("programs", credentials=credentials)["rows"]
    return [row["minor_faults"] for row in rows] == [len(fleet.shards) * MINUTES] * PROGRAMS


def assert_whole_or_refused(fleet, credentials):
    answer = fleet.command("programs", "--top", 5000, credentials=credentials, status=None)
    if answer.returncode == 0:
        assert is_whole(fleet, credentials)
    else:
        assert answer.returncode == 1 and answer.stdout == ""
        assert re.search("exceeded|hides rows|readonly mode", answer.stderr), answer.stderr


@pytest.fixture(scope="module")
def current(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("current"), 2, current=True) as cluster:
        for user, grants in GRANTS.items():
            cluster.add_user(user, grants)
        cluster.add_user("unmerged", distributed_group_by_no_merge=1)
        cluster.add_user("read_only", GRANTS["pagein_reader"], readonly=1)
        cluster.add_user("hasty", async_insert=1, wait_for_async_insert=0,
                         max_partition_size_to_drop=1)
        cluster.reach_shards_as("pagein_reader")
        yield cluster


@pytest.fixture(scope="module")
def lone(tmp_path_factory):
    """A second shard of 26.7 can crash when the first one gives up a query."""
    with Cluster(tmp_path_factory.mktemp("lone"), 1, current=True) as cluster:
        for user, settings in LAX_SETTINGS.items():
            cluster.add_user(user, **settings, **SMALL_STEPS)
        cluster.fleet()
        fleet = Fleet(cluster, "pagein")
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(cluster.folder)
            patch.setenv("HOME", str(cluster.folder))
            patch.delenv("XDG_CONFIG_HOME", raising=False)
            fill(fleet)
        yield fleet


def test_the_guides_grants_are_enough(current):
    current.fleet()
    fleet, collector_user = Fleet(current, "pagein"), current.folder / "pagein_collector"
    fill(fleet, credentials=collector_user)
    for table in "counts", "events", "runs":
        fleet.sql(f"INSERT INTO {{db}}.{table} (day) SELECT today() - 40")
    with fleet.collector(credentials=collector_user) as collector:
        wait_for(lambda: fleet.sql("SELECT count() FROM {db}.runs") == [["1"]], "the expiry")
        assert "Code:" not in collector.log()
    for reader in "pagein_reader", "read_only", "unmerged":
        assert is_whole(fleet, current.folder / reader), reader


@pytest.mark.parametrize("user", LAX_SETTINGS)
def test_no_setting_of_the_user_cuts_an_answer_short(lone, user):
    assert_whole_or_refused(lone, lone.cluster.folder / user)


def test_no_setting_of_the_shards_user_cuts_an_answer_short(tmp_path):
    with Cluster(tmp_path / "lax", 2, current=True) as lax:
        lax.add_user("shards", **LAX_SETTINGS["leaves"], **SMALL_STEPS)
        lax.reach_shards_as("shards")
        fleet = lax.fleet()
        fill(fleet)
        assert_whole_or_refused(fleet, None)


def test_a_day_is_dropped_however_large_it_is(current):
    fleet = current.fleet()
    fill(fleet)
    fleet.sql("INSERT INTO {db}.events (day) SELECT today() - 40")
    with fleet.collector(credentials=current.folder / "hasty"):
        wait_for(lambda: fleet.sql("SELECT uniqExact(day) FROM {db}.events") == [["1"]],
                 "the expiry")


def test_no_insert_is_acknowledged_before_it_is_stored(current):
    fleet = current.fleet()
    with Relay(fleet.shards[0], lambda table: None) as relay, \
            fleet.collector(to=[relay]) as collector:
        forward(collector, release(b"", 5, 0))
    inserts = [path for path in relay.paths if "INSERT" in path]
    assert inserts and all("&async_insert=0" in path and "&wait_for_async_insert=1" in path
                           for path in inserts)


def test_an_old_server_that_would_answer_in_part_is_overruled(tmp_path):
    with Cluster(tmp_path / "lax", 2) as lax:
        user = lax.add_user("lax", skip_unavailable_shards=1, **LAX_SETTINGS["groups"])
        fleet = lax.fleet()
        fill(fleet)
        assert "GROUP BY exceeded" in fleet.command("programs", credentials=user, status=1).stderr
        assert fleet.ask("hosts", credentials=user)["total"]["minor_faults"] == \
            2 * MINUTES * PROGRAMS
        fleet.shards[1].kill()
        assert "needs every shard" in fleet.command("hosts", credentials=user, status=1).stderr
