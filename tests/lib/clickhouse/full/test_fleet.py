"""What `pagein fleet` answers, and what collectors say of a ClickHouse that they cannot use."""

import fnmatch
import os
import random
import re
import shutil
import time
from pathlib import Path

import pytest

from support.clickhouse import Cluster, drain, forward
from support.fleet_runs import assert_equals_reports, busy_run, release
from support.format import FILE_HEAD, Run, pb, read
from support.light_runs import twins
from support.programs import ROOT, events, pagein, wait_for
from support.sample_runs import HEAP, MAIN, fault_run, load_program, report, touch_run


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("clickhouse"), 2) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def current(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("current"), 2, current=True) as cluster:
        yield cluster


@pytest.fixture
def fleet(request):
    return request.getfixturevalue(getattr(request, "param", "cluster")).fleet()


on_both_versions = pytest.mark.parametrize("fleet", ["cluster", "current"], indirect=True)


def test_real_recordings_add_up_to_their_reports(fleet):
    with fleet.collector() as collector:
        pagein("record", "--host", collector.host, "--", "sh", "-c", "ls / | sort")
        sources = [collector.url(1), *forward(collector, touch_run(), fault_run())]
        assert_equals_reports(fleet, sources)
        # Its processes rename themselves, and a report knows each by its last name only.
        sources.append(collector.push(ROOT / "tests/samples/guest-swap.pagein"))
        drain(collector)
        assert_equals_reports(fleet, sources, subjects=("files", "functions"))
        event_count = sum(run["events"] for run in collector.runs())
        assert fleet.event_counts() == (event_count, event_count)
        wait_for(lambda: collector.metrics()["forwarded_events_total"] == event_count, "the total")


@on_both_versions
def test_each_event_is_a_row_as_recorded(fleet):
    run = busy_run(1)
    with fleet.collector() as collector:
        forward(collector, run)
    shift_ns = run.header.start_wall_ns - run.header.start_time_ns
    assert [list(map(int, row)) for row in fleet.sql(
        "SELECT time_ns, kind, access, address, ip, latency_ns, pages FROM {db}.events_all"
        " ORDER BY number")] == [
        [event.time_ns + shift_ns, event.kind, event.access, event.address, event.ip,
         event.latency_ns, event.extra_pages + 1] for event in read("next.pagein").events]


@on_both_versions
def test_light_runs_count_as_their_whole_twins_do(fleet):
    whole, light = twins(storm_ticks=(2,))
    whole.header.label, light.header.label = b"whole", b"light"
    light.event("swap-out", extra_pages=2)
    with fleet.collector() as collector:
        assert_equals_reports(fleet, forward(collector, light))
        forward(collector, whole)
    ours, theirs = (fleet.ask("hosts", "--label", label)["total"] for label in ("light", "whole"))
    for name in "minor_faults", "major_faults", "latency_ns", "swap_ins":
        assert ours[name] == theirs[name] > 0
    assert ours["swap_outs"] == theirs["swap_outs"] + 3
    assert (ours["faults_without_file"], theirs["faults_without_file"]) == (ours["minor_faults"], 0)
    assert 0 < ours["faults_not_sampled"] < ours["minor_faults"]
    for words in ["files"], ["hosts", "--file", "[heap]"]:
        assert f"files of {ours['minor_faults']} faults" in fleet.command(*words).stderr
    assert "by estimate" in fleet.command("functions").stderr
    assert fleet.command("hosts").stderr == fleet.command("files", "--label", "whole").stderr == ""

    assert fleet.event_counts() == (whole.event_count, whole.event_count)
    assert fleet.sql("SELECT kind, sum(count * pages), sum(count * latency_ns) FROM"
                     " {db}.light_events_all WHERE pid != 0 GROUP BY kind ORDER BY kind") == \
        fleet.sql("SELECT kind, sum(pages), sum(latency_ns) FROM {db}.events_all WHERE pid != 0"
                  " GROUP BY kind ORDER BY kind")


def test_tables_from_before_light_runs_take_them(fleet):
    whole, light = twins()
    with fleet.collector() as collector:
        sources = forward(collector, whole)
        collector.stop()
        for shard in range(2):
            for table in "light_events_all", "light_events":
                fleet.sql(f"DROP TABLE IF EXISTS {{db}}.{table}", shard)
        assert fleet.ask("hosts")["total"]["runs"] == 1
        collector.start()
        assert_equals_reports(fleet, sources + forward(collector, light))
    assert fleet.sql("SELECT version FROM {db}.version") == [["1"]]


@on_both_versions
def test_answers_are_ranked_and_name_runs_that_open(fleet):
    with fleet.collector() as collector:
        small, large = forward(collector, release(b"v1", 5, 2, host=b"a"),
                               release(b"v1", 1, 30, host=b"b"))
        rows = fleet.ask("functions")["rows"]
        assert [(row["function"], row["minor_faults"], row["runs"], row["source"])
                for row in rows] == [("parse(int, char)", 32, 2, large), ("main", 6, 2, small)]
        assert report(rows[0]["source"])["run"]["host"] == "b"
    assert [(row["host"], row["source"]) for row in fleet.ask("hosts")["rows"]] == \
        [("b", large), ("a", small)]
    assert [(row["source"], row["minor_faults"], row["host"], row["label"]) for row in
            fleet.ask("runs", "--function", "main")["rows"]] == \
        [(small, 5, "a", "v1"), (large, 1, "b", "v1")]
    lines = fleet.command("functions", "--top", 1).stdout.splitlines()
    assert lines[0] == "2 runs on 2 hosts, 38 minor and 0 major faults"
    assert [line.split() for line in lines[2:]] == [
        ["Minor", "Runs", "Most", "in", "Function", "File"],
        ["32", "2", large, "parse(int,", "char)", "/opt/demo"]]
    assert "nothing" in fleet.command("hosts", "--program", "absent").stderr


@on_both_versions
def test_a_difference_is_between_mean_runs(fleet):
    with fleet.collector("--advertise", "lab:7000") as collector:
        forward(collector, release(b"old", 10, 4), release(b"old", 20, 0), release(b"old", 0, 2),
                release(b"new", 10, 9), touch_run(label=b"traced"))
    assert fleet.ask("diff", "old", "new")["rows"] == [
        {"function": "parse(int, char)", "file": "/opt/demo", "before": 2, "after": 9, "change": 7,
         "before_source": "pagein://lab:7000/1", "after_source": "pagein://lab:7000/4"}]
    assert [(row["function"], row["change"]) for row in
            fleet.ask("diff", "old", "new", "--totals")["rows"]] == \
        [("main", -20), ("parse(int, char)", 3)]
    assert fleet.command("diff", "old", "new", "--by", "files").stdout.splitlines()[-1].split() == \
        ["12", "19", "+7", "pagein://lab:7000/4", "[heap]"]
    assert "No change" in fleet.command("diff", "old", "old").stdout
    assert "has the label 'nwe'" in fleet.command("diff", "old", "nwe", status=1).stderr
    assert "only 'old' has the kernel's faults" in \
        fleet.command("diff", "traced", "old", status=1).stderr


@on_both_versions
def test_times_select_events_to_the_minute(fleet, monkeypatch):
    run = release(b"", 0, 0, start_wall_ns=1_700_000_040 * 10**9)  # 2023-11-14T22:14:00Z
    for minute in range(4):
        for _ in range(1 << minute):
            run.event("minor", 1, HEAP)
        run.time_ns += 60 * 10**9
    with fleet.collector() as collector:
        forward(collector, run, release(b"", 100, 0, start_wall_ns=time.time_ns()))
    monkeypatch.setenv("TZ", "UTC-2")
    for window, count in ((("--since", "2023-11-14T22:15Z", "--until", "2023-11-14T22:17:00Z"), 6),
                          (("--since", "2023-11-15 00:16:30", "--until", "1d"), 12),
                          (("--until", "2023-11-15"), 0), (("--until", "2023-11-16"), 15),
                          (("--since", "1h"), 100), (("--since", "9999w"), 115)):
        assert fleet.ask("hosts", *window)["total"]["minor_faults"] == count, window


@on_both_versions
def test_labels_and_names_stay_data(fleet):
    labels = ["it's", "x'); DROP TABLE counts; --", "{db}", "a\\", "tab\tand\nline", "100%_",
              "\\N", "naïve", "a.c", "abc", "(a|b)+$^", "x{2}", "a-1.2", "a*c", "a?c",
              os.fsdecode(b"\xff\x01")]
    runs = [release(os.fsencode(label), 1 << i, 0, host=os.fsencode(label))
            for i, label in enumerate(labels)]
    runs[0].process(7, [labels[1]])
    runs[0].map(2, HEAP, 4096, file=runs[0].file(labels[4]))
    runs[0].event("major", 2, HEAP)
    with fleet.collector() as collector:
        forward(collector, *runs)
    assert [row["label"] for row in fleet.ask("labels", "--measure", "minor")["rows"]] == \
        ["\\xff\\x01"] + labels[-2::-1]
    assert [row["file"] for row in fleet.ask("files", "--program", labels[1])["rows"]] == \
        [labels[4]]
    assert not {"\x01", "\t"} & set(fleet.command("runs").stdout)

    chance, patterns = random.Random(1), ["*", "a?c", "na?ve", "*\\", r"a\*c", r"*\?c", *labels]
    for label in labels[:-1]:
        start = chance.randrange(len(label))
        patterns.append(label[:start] + chance.choice("*?") + label[start + chance.randint(0, 2):])
    for pattern in patterns:
        wanted = sum(1 << i for i, label in enumerate(labels)
                     if fnmatch.fnmatchcase(label, re.sub(r"\\([*?])", r"[\1]", pattern)))
        assert fleet.ask("hosts", chance.choice(("--label", "--machine")),
                         pattern)["total"]["minor_faults"] == wanted, pattern


@on_both_versions
def test_a_run_on_two_collectors_counts_once_by_its_longest_copy(fleet):
    run = busy_run(1, 3)
    with fleet.collector() as one, fleet.collector() as other:
        Path("start.pagein").write_bytes(run.encode(end=False))
        pagein("push", "start.pagein", "--host", one.host, status=None)
        drain(one)
        run.event("minor", 1, HEAP, ip=MAIN)
        whole = forward(other, run)
        assert_equals_reports(fleet, whole)
        assert [row["source"] for row in fleet.ask("runs")["rows"]] == whole
        forward(one, run)
        assert_equals_reports(fleet, whole)
    assert fleet.event_counts()[0] == 2 * run.event_count
    assert fleet.ask("runs")["total"]["split_runs"] == 0


@on_both_versions
def test_a_run_that_moves_between_collectors_is_said_to_be_partial(fleet):
    run = release(b"moved", 5, 0, start_wall_ns=1_700_000_040 * 10**9)  # 2023-11-14T22:14:00Z
    Path("start.pagein").write_bytes(run.encode(end=False))
    run.time_ns += 3600 * 10**9
    run.event("minor", 1, HEAP)
    header, _, *rest = run.frames()
    with fleet.collector() as one, fleet.collector() as other:
        pagein("push", "start.pagein", "--host", one.host, status=None)
        drain(one)
        Path("rest.pagein").write_bytes(FILE_HEAD + b"".join([header, *rest]))
        pagein("push", "rest.pagein", "--host", other.host, status=None)
        forward(other, release(b"stayed", 7, 0))
    for question, count in ((("--label", "moved"), 1), (("--until", "2023-11-14T22:30Z"), 1),
                            (("--label", "stayed"), 0)):
        assert fleet.ask("hosts", *question)["total"]["split_runs"] == count
        assert fleet.command("hosts", *question).stderr.count("the answer is partial") == count


@on_both_versions
def test_losses_are_told(fleet):
    run = release(b"", 3, 0)
    run.loss(1234, "the ring was full")
    run.loss(0, "nobody can know how many")
    with fleet.collector() as collector:
        forward(collector, run)
    answer = fleet.command("functions", "--function", "main")
    assert "lack at least 1,235 events" in answer.stderr and len(answer.stdout.splitlines()) == 4


def test_faults_that_may_be_major_are_not_counted_as_minor(fleet):
    facts = 1 << pb.FACT_MAPPINGS | 1 << pb.FACT_FAULTS
    with fleet.collector() as collector:
        forward(collector, release(b"", 3, 0), release(b"", 50, 0, facts=facts))
    total = fleet.ask("hosts")["total"]
    assert (total["minor_faults"], total["lost"]) == (3, 50)


@pytest.mark.parametrize("minutes_apart, function_count", [(1, 1), (0, 30_000)])
def test_a_small_batch_cannot_ask_for_gigabytes_of_counts(fleet, minutes_apart, function_count):
    run = Run(producer=pb.PRODUCER_EBPF, label=b"x" * 60_000)
    space, _ = load_program(run)
    file = run.file("/opt/large", [(0, 0, 0x10000, 0x10000, "rx")])
    run.map(space, 1 << 40, 0x10000, "rx", file)
    for i in range(function_count):
        run.symbol(file, f"f{i}", i, 1)
    run.flush()
    for i in range(30_000):
        run.event("minor", space, HEAP, ip=(1 << 40) + i % function_count)
        run.time_ns += minutes_apart * 60 * 10**9
    with fleet.collector() as collector:
        forward(collector, run)
        assert collector.log().count("pass the limit of 256 MiB") == 1
    (faults, row_count), = fleet.sql("SELECT sum(minor_faults), count() FROM {db}.counts_all")
    assert int(faults) == 30_000 and int(row_count) < 5000


def test_known_names_outlast_the_limit_on_counts(fleet):
    run = Run(producer=pb.PRODUCER_EBPF, label=b"x" * 60_000)
    space, _ = load_program(run)
    file = run.file("/opt/large", [(0, 0, 0x10000, 0x10000, "rx")])
    run.map(space, 1 << 40, 0x10000, "rx", file)
    run.map(space, 2 << 40, 0x10000, "rx", file)
    for i in range(5000):
        run.symbol(file, f"f{i}", i, 1)
    run.flush()
    for i in range(5000):
        run.event("minor", space, HEAP, ip=(1 << 40) + i)
    run.event("minor", space, HEAP, ip=2 << 40)
    with fleet.collector() as collector:
        forward(collector, run)
        assert "pass the limit of 256 MiB" in collector.log()
    (faults,), = fleet.sql("SELECT sum(minor_faults) FROM {db}.counts_all WHERE function = 'f0'")
    assert int(faults) == 2


def test_a_released_store_is_forwarded_whole(fleet):
    shutil.copytree(ROOT / "tests/samples/keys-1", "old")
    with fleet.collector("--keys", "old/keys", data="old/data") as collector:
        drain(collector)
        kept = [len(events(collector.url(run), "--key-file", "old/keys/read.key"))
                for run in (1, 2)]
    assert fleet.event_counts()[0] == sum(kept)
    assert fleet.ask("runs", "--label", "cut")["total"]["lost"] == 2000 - kept[0] > 0
    assert fleet.ask("runs", "--label", "short")["total"]["touches"] == 100


@on_both_versions
def test_old_days_are_dropped(fleet):
    with fleet.collector() as collector:
        forward(collector, release(b"", 5, 0))
    tables = "counts", "events", "runs"
    for table in tables:
        fleet.sql(f"INSERT INTO {{db}}.{table} (day, copy) SELECT today() - 2 * number, 1"
                  " FROM system.numbers LIMIT 5", shard=-1)
    with fleet.collector("--clickhouse-max-age", "5d") as collector:
        forward(collector, release(b"", 2, 0))
    for table in tables:
        assert fleet.sql(f"SELECT today() - day AS age FROM {{db}}.{table} WHERE copy = 1"
                         " ORDER BY age", shard=-1) == [["0"], ["2"], ["4"]]
    assert fleet.ask("hosts")["total"]["minor_faults"] == 7


def test_a_cluster_with_replicas_is_refused(tmp_path):
    with Cluster(tmp_path / "replicas", 2) as replicas:
        for config in replicas.folder.glob("*/config.xml"):
            config.write_text(re.sub(r"</shard>\s*<shard>", "", config.read_text()))
        fleet = replicas.fleet()
        with fleet.collector() as collector:
            wait_for(lambda: collector.log().count("has replicas") == 2, "the message", timeout=20)
        assert [fleet.database] not in fleet.sql("SHOW DATABASES")


def test_https_needs_a_trusted_certificate(fleet, cluster):
    urls = [shard.https for shard in fleet.shards]
    authority = "--clickhouse-ca", cluster.folder / "ca.pem"
    with fleet.collector(*authority, to=urls) as collector:
        forward(collector, release(b"", 5, 0))
    assert "5 minor" in pagein("fleet", "hosts", *fleet.options(urls[1]), *authority).stdout
    assert "--clickhouse-ca" in pagein("fleet", "hosts", *fleet.options(urls[1]), status=1).stderr


def test_a_refused_password_is_told_and_can_be_corrected_while_ingest_goes_on(fleet, cluster):
    Path("secret").write_text("pagein:open-sesame\n")
    with fleet.collector(credentials="secret") as collector:
        source = collector.push(fault_run().save("a.pagein"))
        wait_for(lambda: collector.metrics()["forward_failures_total"] >= 4, "retries")
        assert collector.log().count("refused the user 'pagein' or the password") == 2
        assert collector.metrics()["forward_lag_events"] == len(events(source))
        assert "sesame" not in collector.log()
        shutil.copy(cluster.credentials, "secret")
        drain(collector)
        wait_for(lambda: collector.metrics()["forward_servers_up"] == 2, "both shards")
        assert "works again" in collector.log()
        assert_equals_reports(fleet, [source])
    assert "wants a password" in \
        pagein("fleet", "hosts", "--clickhouse", fleet.shards[0].url, status=1).stderr

    line, usual = cluster.credentials.read_text().strip(), Path.home() / ".config/pagein/clickhouse"
    environment = {**os.environ, "PAGEIN_CLICKHOUSE": fleet.options(fleet.shards[0])[1]}
    for text, encoding in ((line, "ascii"), (line + "\r\n", "utf-8-sig"),
                           (f"\n {line} \t\n\n", "ascii")):
        usual.write_bytes(text.encode(encoding))
        assert "1 run" in pagein("fleet", "hosts", env=environment).stdout


@pytest.mark.parametrize("table, message", [
    ("VIEW {db}.version AS SELECT 7 AS version", "have version 7"),
    ("TABLE {db}.events (x UInt8) ENGINE = Memory", "is not pagein's")])
def test_other_tables_are_left_alone(fleet, table, message):
    fleet.sql("CREATE DATABASE {db}")
    fleet.sql("CREATE " + table)
    with fleet.collector(to=fleet.shards[:1]) as collector:
        wait_for(lambda: message in collector.log(), "the message")
        assert events(collector.push(fault_run().save("a.pagein")))
    assert len(fleet.sql("SHOW TABLES FROM {db}")) == 1
    assert (message if "VIEW" in table else "has no fleet") in \
        fleet.command("hosts", status=1).stderr


def test_a_lone_server_needs_no_cluster_and_two_do(tmp_path):
    with Cluster(tmp_path / "lone", 1) as lone:
        config = lone.folder / "1/config.xml"
        config.write_text(config.read_text().replace("<pagein>", "<other>")
                          .replace("</pagein>", "</other>"))
        fleet = lone.fleet()
        with fleet.collector() as collector:
            assert_equals_reports(fleet, forward(collector, busy_run(1)))
        with fleet.collector(to=fleet.shards * 2) as collector:
            wait_for(lambda: "has no cluster 'pagein'" in collector.log(), "the message")
