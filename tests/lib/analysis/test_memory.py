"""`pagein memory` on runs whose every page has a known owner and a known history of accesses."""

import collections
import random
import re

import pytest

from support.client import Client
from support.collector import Collector
from support.format import PAGE, Run, pb
from support.machine import CODE, HEAP
from support.programs import pagein, wait_for
from support.residents import ZERO_FRAME, World, by_label, memory_of


def pages(report, key):
    return report[key] // PAGE


def test_the_peak_is_split_by_the_code_that_faulted_and_by_file():
    world = World()
    app = world.start()
    app.map_file(world.run.file("/data/words"), 5000, 30)
    app.fault("load", 0, 300)
    app.fault("scratch", 300, 200)
    app.free(300, 200)
    world.run.mark(app.space, "ready")
    app.fault("cache", 300, 100)
    world.wait()
    app.end()
    peak = world.memory()
    assert by_label(peak) == {"load": 300, "scratch": 200, "words": 30}
    assert [pages(peak, f"{which}resident_bytes") for which in ("", "peak_", "end_")] == [
        530, 530, 430]
    assert [frame["function"] for frame in peak["owners"][0]["frames"]] == [
        "malloc", "load", "main"]
    assert by_label(world.memory("--at", "ready")) == {"load": 300, "words": 30}
    later = {"load": 300, "cache": 100, "words": 30}
    for options in ["--at", "end"], ["--at", "500ms"], ["--from", "ready"]:
        assert by_label(world.memory(*options)) == later
    assert pages(world.memory("--from", "200ms", "--until", "300ms"), "resident_bytes") == 430
    only_file = world.memory("--mapping", "words")
    assert (by_label(only_file), pages(only_file, "peak_resident_bytes")) == ({"words": 30}, 30)


def test_what_a_run_cannot_know_is_null_and_is_said():
    world = World()
    world.start().fault("load", 0, 300)
    report = world.memory("--limit", "1M", "--limit", "1G")
    assert [report[key] for key in ("cold_bytes", "freed_bytes", "floor_bytes")] == [None] * 3
    assert [report["owners"][0][key] for key in ("cold_bytes", "pinned_bytes")] == [None] * 2
    assert [(row["limit_bytes"], row["refaults"]) for row in report["limits"]] == [
        (1 << 20, None), (1 << 30, 0)]
    assert "--interval" in world.text() and "--heap" in world.text()


def test_a_page_keeps_its_owner_through_a_move_a_migration_and_swap():
    world = World()
    app, run = world.start(), world.run
    app.fault("load", 0, 100)
    run.note(app.space, remap=pb.Remap(start=HEAP, size_bytes=100 * PAGE,
                                       new_start=HEAP + 1000 * PAGE))
    run.event("migrate", old_frame=app.frames[0], frame=90000, extra_pages=49)
    run.event("swap_write", frame=app.frames[50], swap_device=1, swap_slot=1, extra_pages=49)
    app.fault("update", 1050, 20, cause="swap")
    report = world.memory("--at", "end")
    assert (by_label(report), by_label(report, "swapped_bytes")) == ({"load": 70}, {"load": 30})


def test_pages_that_come_without_a_fault_belong_to_the_code_that_caused_them():
    world = World()
    app, run = world.start(), world.run
    app.fault("cache", 3, cause="huge", frame=51203, neighbour_pages=511)
    app.fault("scratch", 5000)  # by another thread, in between
    run.event("map", app.space, HEAP, frame=51200, extra_pages=511)
    run.event("map", app.space, HEAP + 1024 * PAGE, frame=70000, extra_pages=99)
    run.note(app.space, populate=pb.Populate(minor_count=100, **world.code("load")))
    run.event("map", app.space, HEAP + 2048 * PAGE, frame=80000, extra_pages=9)
    report = world.memory()
    assert by_label(report) == {"cache": 512, "load": 100, "scratch": 1, "[anon]": 10}
    assert pages(report, "unowned_bytes") == 10


def test_a_private_copy_stays_the_codes_if_it_is_listed_among_a_files_pages():
    world = World()
    app, data = world.start(), world.run.file("/bin/data")
    app.map_file(data, 0, 10)
    app.fault("update", 3, cause="copy")
    world.run.event("map", app.space, HEAP + 3 * PAGE, frame=app.frames[3], file=data, file_page=3)
    assert by_label(world.memory()) == {"data": 9, "update": 1}


def test_the_page_of_zeroes_is_no_memory():
    world = World()
    app = world.start()
    app.fault("scratch", 0, 100, access="read", frame=ZERO_FRAME)
    app.fault("load", 0, 10, cause="copy")
    report = world.memory()
    assert (by_label(report), report["copied_bytes"]) == ({"load": 10}, 0)
    assert pages(report, "peak_resident_bytes") == 10


def test_code_that_was_unloaded_keeps_its_name():
    world = World()
    app, run = world.start(), world.run
    app.fault("plugin", 0, 10)
    other = run.file("/lib/other.so", [(0, 0, 16 * PAGE, 16 * PAGE, "rx")])
    run.symbol(other, "stranger", 0, 16 * PAGE)
    run.map(app.space, CODE, 16 * PAGE, "rx", other)
    app.fault("plugin", 10, 20)
    assert by_label(world.memory()) == {"plugin": 10, "stranger": 20}


def test_what_was_resident_before_belongs_to_its_mapping():
    world = World()
    app = world.start()
    world.run.event("resident", app.space, HEAP, frame=5000, extra_pages=299)
    app.fork("saver")
    app.fault("update", 0, 50, cause="copy")
    report = world.memory()
    assert sum(by_label(report).values()) == pages(report, "earlier_bytes") == 350
    assert {owner["kind"] for owner in report["owners"]} == {"mapping"}


def test_a_fork_shares_pages_until_they_are_copied():
    world = World()
    app = world.start()
    app.fault("load", 0, 300)
    app.fault("cache", 300, 200)
    world.run.mark(app.space, "before")
    saver = app.fork("saver")
    app.fault("update", 300, 120, cause="copy")
    saver.fault("scratch", 0, 10, cause="copy")
    saver.end()
    app.fault("update", 420, 1, cause="reuse", frame=app.frames[420])
    report = world.memory()
    assert by_label(report) == {"load": 310, "cache": 320}
    assert by_label(report, "shared_bytes") == {"load": 290, "cache": 80}
    assert by_label(report, "copied_bytes") == {"cache": 120, "load": 10}
    copies = [(row["owner"], row["label"], pages(row, "copied_bytes")) for row in report["copies"]]
    assert copies == [("cache", "update", 120), ("load", "scratch", 10)]
    assert world.memory("--at", "before")["copied_bytes"] == 0
    for process in app, saver:
        alone = world.memory("--pid", process.pid)
        assert pages(alone, "resident_bytes") == pages(alone, "peak_resident_bytes") == 500


def test_freed_and_pinned_pages():
    world = World("heap")
    app = world.start()
    app.fault("scratch", 0, 500)
    app.heap("load", 0, 510, PAGE)  # Its last 10 pages are never touched.
    world.run.mark(app.space, "full")
    app.heap(None, 0, 200, 0)
    app.heap("keep", 200, 150, 64)
    app.heap("cache", 350, 50, PAGE // 4 + 1)
    report = world.memory()
    assert by_label(report) == {"freed scratch": 200, "keep": 150, "cache": 50, "load": 100}
    assert (pages(report, "freed_bytes"), by_label(report, "pinned_bytes")) == (200, {"keep": 150})
    assert report["surviving_bytes"] == 150 * 64
    assert by_label(world.memory("--at", "full")) == {"load": 500}
    world.run.map(app.space, HEAP, 100 * PAGE)
    app.fault("cache", 0, 100)
    assert pages(world.memory("--at", "end"), "freed_bytes") == 100


def test_the_sentences_name_a_place_once_although_it_both_allocated_and_faulted():
    world = World("heap")
    app = world.start()
    app.fault("load", 0, 512)
    app.fault("cache", 512, 384)
    app.heap("load", 0, 256, PAGE)
    assert world.memory()["summary"][1] == (
        "The largest owners are load with 2.0 MiB (57%) and cache with 1.5 MiB (43%).")


def test_waste_after_the_peak_is_pointed_out():
    world = World("heap")
    app = world.start()
    app.fault("load", 0, 512)
    app.heap("load", 0, 512, PAGE)
    app.free(500, 12)
    app.heap("keep", 0, 500, 32)
    world.wait()
    app.end()
    assert world.memory()["pinned_bytes"] == 0
    text = world.text()
    assert "Nearly all of it belongs to keep." in text
    moment = text.split("(--at ")[1].split(")")[0]
    assert by_label(world.memory("--at", moment), "pinned_bytes") == {"keep": 500}


@pytest.mark.parametrize("later_s", [0, 10])
def test_what_is_freed_just_before_the_end_is_not_called_waste(later_s):
    world = World("heap")
    app = world.start()
    app.fault("load", 0, 512)
    app.heap("load", 0, 512, PAGE)
    for second in range(20 + later_s):
        world.wait()
        if second == 19:
            app.heap(None, 0, 512, 0)
    app.fault("main", 600)
    app.end()
    assert pages(world.memory(), "freed_bytes") == 512
    text = world.text()
    assert ("the allocator kept it" in text) == bool(later_s) != ("only just been freed" in text)
    if not later_s:
        earlier = world.memory("--at", text.split("(--at ")[1].split(")")[0])
        assert by_label(earlier) == {"load": 512} and earlier["freed_bytes"] == 0


def test_a_program_that_cannot_be_followed_has_no_figures_of_the_heap():
    world = World("heap")
    app = world.start()
    app.fault("load", 0, 10)
    world.run.note(app.space, heap_pages=pb.HeapPages(obstacle=b"it is linked statically"))
    assert world.memory()["freed_bytes"] is None
    assert "could not be followed, since it is linked statically" in world.text()


def test_a_page_is_cold_once_all_who_map_it_have_left_it_alone():
    world = World("samples")
    app = world.start()
    for index, function in enumerate(["load", "cache", "keep", "scratch", "update"]):
        app.fault(function, 100 * index, 100)
    worker = app.fork("worker")
    for second in range(1, 11):
        app.use(0, 100)
        worker.use(100, 100)
        app.use(200, 100 * (second <= 6))
        world.sample(unknown=range(400, 450))
    app.fault("main", 1000)

    def cold(*options):
        return by_label(world.memory(*options), "cold_bytes")

    assert cold("--idle", "5s") == {"scratch": 100, "update": 50}
    assert cold("--idle", "3s") == {"keep": 100, "scratch": 100, "update": 50}
    assert cold("--idle", "3s", "--at", "7.5s") == {"scratch": 100, "update": 50}
    assert cold("--idle", "5s", "--pid", app.pid) == {"cache": 100, "scratch": 100, "update": 50}
    assert cold("--idle", "1h") == {}
    assert pages(world.memory(), "unsampled_bytes") == 50
    worker.end()
    assert "cache" not in cold("--idle", "5s", "--at", "end")


def test_a_page_is_unsampled_until_it_has_been_seen_idle_for_long_enough():
    world = World("samples")
    app = world.start()
    for index, function in enumerate(["load", "cache", "keep"]):
        app.fault(function, 100 * index, 100)
    for second in range(1, 11):
        app.use(200, 100 * (second == 8))
        world.sample(unknown=range(100, 300) if second <= 7 else ())
    report = world.memory("--idle", "5s", "--at", "end")
    assert by_label(report, "cold_bytes") == {"load": 100}
    assert by_label(report, "unsampled_bytes") == {"cache": 100}
    report = world.memory("--idle", "1500ms", "--at", "end")
    assert pages(report, "cold_bytes") == 300 and report["unsampled_bytes"] == 0


def test_a_kill_is_said_since_the_peak_is_then_no_measure_of_the_need():
    world = World()
    app, other = world.start(), world.start("other")
    app.fault("load", 0, 100)
    other.fault("cache", 0, 10)
    assert world.memory()["kill_time_ns"] is None
    world.run.note(app.space, kill=pb.Kill(cgroup=b"/shop", limit_bytes=1 << 20))
    app.end()
    assert re.search(r"killed app at .* its limit of 1\.0 MiB, so the run does not show",
                     world.memory()["summary"][1])
    assert world.memory()["kill_time_ns"] >= world.memory()["peak_time_ns"]
    assert world.memory("--pid", other.pid)["kill_time_ns"] is None


def test_a_long_name_of_a_template_loses_its_return_type_first():
    world = World()
    # This function returns a std::vector of pairs.
    name = "_ZN9warehouse9Inventory7rebuildIlEESt6vectorISt4pairIiiESaIS4_EET_"
    world.run.symbol(world.program, name, 15 * PAGE, PAGE)
    app = world.start()
    world.run.event("minor", app.space, HEAP, ip=CODE + 15 * PAGE, frame=5000)
    assert "owner is warehouse::Inventory::rebuild<long>(long) with" in world.memory()["summary"][1]


def test_a_short_watch_of_an_old_process_cannot_say_what_is_cold():
    world = World("samples")
    app = world.start()
    world.run.event("resident", app.space, HEAP, frame=5000, extra_pages=99)
    app.frames = dict.fromkeys(range(100))
    for _ in range(4):
        world.sample()
    assert world.memory("--idle", "1m")["cold_bytes"] is None
    assert pages(world.memory("--idle", "2s"), "cold_bytes") == 100


def hot_and_cold(generator, second):
    return generator.sample(range(600), 600)


def slow_cycle(generator, second):
    return list(range(100)) + [100 + (second * 150 + step) % 1200 for step in range(150)]


def sparse_and_random(generator, second):
    return generator.sample(range(1500), 300)


def two_phases(generator, second):
    return range(400) if second < 20 else range(1000, 1900)


def refaults_of_exact_lru(accesses, limit):
    resident, seen, count = collections.OrderedDict(), set(), 0
    for page in accesses:
        count += page in seen and page not in resident
        seen.add(page)
        resident[page] = None
        resident.move_to_end(page)
        if len(resident) > limit:
            resident.popitem(last=False)
    return count


@pytest.mark.parametrize("pattern, floor", [(hot_and_cold, 600), (slow_cycle, 1300),
                                            (sparse_and_random, 1480), (two_phases, 900)])
def test_the_curve_is_that_of_an_exact_lru(pattern, floor):
    world, generator = World("samples"), random.Random(1)
    app = world.start()
    app.fault("load", 0, 3000)
    accesses = list(range(3000))
    world.sample()
    for second in range(40):
        for page in pattern(generator, second):
            app.use(page)
            accesses.append(page)
        world.sample()
    limits = [floor // 2, floor * 5 // 4, 3000]
    report = world.memory(*(f"--limit={limit * PAGE}" for limit in limits))
    assert pages(report, "floor_bytes") == pytest.approx(floor, rel=0.08)
    assert pages(report, "floor_without_swap_bytes") == 3000
    assert [row["killed_without_swap"] for row in report["limits"]] == [True, True, False]
    low, high, whole = (row["refaults"] for row in report["limits"])
    assert whole == 0
    # The samples do not show the order within a round, so they take its worst case.
    exact = refaults_of_exact_lru(accesses, limits[0])
    assert 0.9 * exact <= low <= 1.3 * exact
    assert high <= refaults_of_exact_lru(accesses, limits[1]) * 1.1 and high < low / 2


@pytest.mark.parametrize("pass_rounds, floor", [(2, 100), (10, 3000)])
def test_one_pass_over_everything_raises_the_floor_only_if_it_lasts(pass_rounds, floor):
    world = World("samples")
    app = world.start()
    app.fault("load", 0, 3000)
    for second in range(20):
        app.use(0, 100)
        if 3 <= second < 3 + pass_rounds:
            app.use((second - 3) * 3000 // pass_rounds, 3000 // pass_rounds)
        world.sample()
    assert pages(world.memory(), "floor_bytes") == pytest.approx(floor, rel=0.04)
    assert ("would be read back" in world.text()) == (floor == 100)


def test_a_few_pages_that_return_twice_at_start_up_leave_the_floor_alone():
    world = World("samples")
    app = world.start()
    app.fault("load", 0, 1000)
    for second in range(12):
        if second < 3:
            app.fault("cache", 1000 + 1500 * second, 1500)
            app.use(1000, 80)
        else:
            app.use(0, 1000)
        world.sample()
    assert pages(world.memory(), "floor_bytes") == pytest.approx(1000, rel=0.02)


def test_a_brief_pass_that_recurs_raises_the_floor():
    world = World("samples")
    app = world.start()
    app.fault("load", 0, 3000)
    for second in range(31):
        app.use(0, 100 if second % 10 else 3000)
        world.sample()
    assert pages(world.memory(), "floor_bytes") == 3000


def test_a_failed_round_is_no_access_but_a_page_that_cannot_be_sampled_is_one():
    world = World("samples")
    app = world.start()
    app.fault("load", 0, 1000)
    for second in range(12):
        app.use(0, 100)
        world.sample(unknown=range(1000) if second in (0, 5, 8) else range(800, 1000))
    assert pages(world.memory(), "floor_bytes") == pytest.approx(300, rel=0.02)
    for _ in range(4):
        world.sample(unknown=range(1000))
    report = world.memory("--from", "12.5s", "--at", "end")
    assert (report["floor_bytes"], report["cold_bytes"]) == (None, None)
    assert "The limit may be too low" in world.text()


def test_without_swap_only_files_can_go():
    world = World("samples")
    app = world.start()
    app.fault("load", 0, 1000)
    app.map_file(world.run.file("/data/index"), 2000, 1000)
    for _ in range(10):
        app.use(0, 100)
        app.use(2000, 300)
        world.sample()
    report = world.memory()
    assert pages(report, "floor_bytes") == pytest.approx(400, rel=0.02)
    assert pages(report, "floor_without_swap_bytes") == pytest.approx(1300, rel=0.02)
    later = world.memory("--from", "2.5s", "--limit", 500 * PAGE)
    assert later["floor_without_swap_bytes"] == report["floor_without_swap_bytes"]
    assert later["limits"][0]["killed_without_swap"]
    assert "Without swap, as on the recorded machine, it needs 5.1 MiB" in world.text()


def test_locked_memory_is_part_of_the_floor():
    world = World("samples")
    app = world.start()
    app.fault("load", 0, 2000)
    for _ in range(6):
        app.use(0, 100)
        world.sample(locked_bytes=1000 * PAGE)
    assert pages(world.memory(), "floor_bytes") == pytest.approx(1100, rel=0.02)


@pytest.mark.parametrize("is_paused, floor", [(True, 180), (False, 650)])
def test_a_pause_of_files_keeps_their_use_as_it_was(is_paused, floor):
    """Unknown pages count as accessed, but for those of a paused file that were not in use."""
    world = World("samples")
    app = world.start()
    app.fault("load", 0, 2000)
    app.map_file(world.run.file("/data"), 2048, 500)
    for second in range(12):
        app.use(0, 100)
        app.use(2048, 30)
        is_late = second > 1
        world.sample(unknown={*range(100, 150), *range(2048, 2548)} if is_late else (),
                     are_files_paused=is_paused and is_late)
    assert pages(world.memory(), "floor_bytes") == pytest.approx(floor, rel=0.02)


def test_a_page_keeps_its_age_through_a_move():
    world = World("samples")
    app = world.start()
    app.fault("load", 0, 100)
    for _ in range(6):
        app.use(0, 30)
        world.sample()
    world.run.note(app.space, remap=pb.Remap(start=HEAP, size_bytes=100 * PAGE,
                                             new_start=HEAP + 1001 * PAGE))
    assert pages(world.memory("--idle", "3s"), "cold_bytes") == 70


def test_memory_that_comes_and_goes_between_samples_counts_for_the_floor():
    world = World("samples")
    app = world.start()
    app.fault("load", 0, 1000)
    for _ in range(6):
        app.use(0, 100)
        app.fault("scratch", 2000, 400)
        app.free(2000, 400)
        world.sample()
    assert pages(world.memory(), "floor_bytes") == pytest.approx(500, rel=0.02)


def test_a_bill_names_its_files_and_its_remainder():
    world = World("bill")
    app, run = world.start(), world.run
    old, log, library, scratch = map(run.file, ["/data/old", "/var/log/app", "/lib/c.so", "/tmp/x"])
    run.note(cached=pb.Cached(file=old, runs=[1_000_000 * old, 0, 200]))
    run.note(cached=pb.Cached(file=scratch, runs=[9000, 0, 40], is_shared_memory=True))
    run.event("cache_add", app.space, frame=8000, file=log, extra_pages=99)
    run.event("cache_remove", frame=8000, file=log, extra_pages=9)
    app.map_file(old, 1000, 50)
    app.map_file(library, 2000, 25)
    app.fault("load", 0, 300)
    run.note(bill=pb.Bill(cgroup=b"/app", current_bytes=670 * PAGE, anonymous_bytes=300 * PAGE,
                          shared_bytes=45 * PAGE, page_table_bytes=5 * PAGE,
                          kernel_bytes=20 * PAGE))
    app.fault("load", 300, 5)
    bill = world.memory()["bill"]
    assert {key[:-6]: value // PAGE for key, value in bill.items() if key.endswith("_bytes")} == {
        "current": 670, "explained": 660, "remainder": 10, "process": 300, "mapped_file": 50,
        "cached_file": 240, "shared_memory": 45, "page_table": 5, "kernel": 20, "socket": 0,
        "swap_cache": 0, "charged_elsewhere": 25}
    assert [(row["file"], pages(row, "size_bytes")) for row in bill["files"]] == [
        ("/data/old", 200), ("/var/log/app", 90), ("/tmp/x", 40)]
    assert "That leaves 40.0 KiB unexplained." in world.text()
    assert world.memory("--pid", app.pid)["bill"] is None


def test_a_collector_gives_the_same_answer_after_it_has_cut_the_run():
    world, generator = World("samples", "heap"), random.Random(2)
    parent = world.start()
    parent.fault("load", 0, 400)
    parent.heap("keep", 0, 100, 48)
    parent.heap(None, 100, 100, 0)
    daemon = parent.fork("daemon")
    parent.end()
    daemon.fault("cache", 400, 100)
    for second in range(40):
        daemon.use(400, 100)
        world.run.mark(daemon.space, generator.randbytes(4000).hex())
        world.sample(unknown=range(350, 400) if second < 10 else ())
        world.run.flush()
    options = "--at", "end", "--idle", "38s"
    whole = world.memory(*options)
    assert by_label(whole, "cold_bytes") == {"keep": 100, "freed load": 100, "load": 150}
    assert by_label(whole, "unsampled_bytes") == {"load": 50}
    with Collector("--max-size", "64K") as collector, Client(collector.port) as producer:
        producer.open_run(world.run.header)
        producer.send_batches(world.run.batches)
        source = collector.url()
        wait_for(lambda: [row for row in collector.runs() if row["trimmed_batches"] > 20
                          and row["batches"] == len(world.run.batches)], "the cut")
        cut = memory_of(source, *options)
        assert "before the oldest part" in pagein("memory", source, "--at", "2s", status=1).stderr
    assert cut["owners"] == whole["owners"]
    assert pages(cut, "floor_bytes") == pytest.approx(100, rel=0.02)
    assert whole["cut_time_ns"] is None and cut["cut_time_ns"] > world.run.header.start_time_ns
    for words in r"runs well in [^,]* from [\d.]+ s on", r"The run before [\d.]+ s is left out":
        assert re.search(words, " ".join(cut["summary"]))
        assert not re.search(words, " ".join(whole["summary"]))


@pytest.mark.parametrize("options, status, words", [
    (["--at", "9s"], 1, "--at lies after the run's end"),
    (["--at", "lunch"], 1, "no mark 'lunch'"),
    (["--at", "5"], 1, "a time needs its unit"),
    (["--idle", "5"], 2, "--idle takes a time with its unit"),
    (["--limit", "big"], 2, "--limit: 'big' is not a size"),
    (["--kind", "major"], 2, "--kind cannot choose"),
    (["--thread", "7"], 2, "--thread and --cause cannot choose"),
])
def test_bad_options_are_named(options, status, words):
    world = World()
    world.start().fault("load", 0)
    world.run.save("run.pagein")
    assert words in pagein("memory", "run.pagein", *options, status=status).stderr


@pytest.mark.parametrize("producer", [pb.PRODUCER_VALGRIND, pb.PRODUCER_PERF])
def test_touches_and_bare_faults_are_not_called_resident(producer):
    run = Run(producer=producer)
    run.event("touch" if producer == pb.PRODUCER_VALGRIND else "minor", run.process(), HEAP)
    run.save("run.pagein")
    result = pagein("memory", "run.pagein", status=1)
    assert "as root with `pagein record --native`" in result.stderr and not result.stdout
