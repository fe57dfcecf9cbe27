"""`pagein prefetch make`: what a plan holds, and in what order."""

import csv
import io
import os
import random
import shutil
from pathlib import Path

import pytest

from support.bundles import Uses, every_recorder, record
from support.format import Run, pb, read
from support.plans import KIB, MIB, make, pages_of, planned_pages, reads, steps_of
from support.programs import PAGE, ROOT, fixture, pagein
from support.recorders import OF_PAGES
from support.recorders import record as record_pages

BASE = 1 << 30


def needy(*words):
    return [fixture("needy"), *words]


def data(*names, size=16 * MIB):
    for name in names:
        Path(name).write_bytes(b"x" * size)


def touching(*pages, path="mapped", size=16 * MIB, modified_ns=5, **header):
    """A run that touches these pages of one file, in this order."""
    run = Run(**header)
    space = run.process()
    file = run.file(os.path.abspath(path), size_bytes=size, modified_ns=modified_ns)
    run.map(space, BASE, size, "r", file=file)
    for page in pages:
        run.event("touch", space, BASE + page * PAGE, "read")
    return run


@every_recorder
def test_reads_look_ups_and_listings_come_in_order_of_first_need(recorder):
    data("one", "two")
    os.mkdir("folder")
    Path("folder/unused").touch()
    os.symlink("two", "link")
    record(recorder, *needy("read", "one", 8 * MIB, 5000, "look", "absent", "read", "link", 100, 1,
                            "list", "folder", "read", "one", MIB + 1, PAGE, "read", "two", 0, 9,
                            "read", "one", 8 * MIB, 1))
    steps = make("run.pagein")
    assert [(step.action, step.path, step.ranges) for step in steps] == [
        ("read", "one", [(8 * MIB, 2 * PAGE)]), ("look", "absent", []), ("look", "link", []),
        ("read", "two", [(0, PAGE)]), ("list", "folder", []), ("read", "one", [(MIB, 2 * PAGE)])]
    seconds, part = divmod(os.stat("one").st_mtime_ns, 10**9)
    assert steps[0].details == {"size": str(16 * MIB),
                                "time": f"{seconds}.{part:09}".removesuffix(".000000000")}
    assert make("run.pagein", "--no-times")[0].details == {"size": str(16 * MIB)}


@every_recorder
def test_a_mark_divides_reads_that_are_summed_together(recorder):
    data("one", "late")
    record(recorder, *needy("read", "one", 0, MIB, "mark", "ready", "read", "one", MIB, MIB,
                            "read", "late", 0, 1, "look", "later"))
    assert [step[::3] for step in make("run.pagein", "--until", "ready")] == [("read", [(0, MIB)])]
    assert reads(make("run.pagein", "--from", "ready")) == [("one", MIB, MIB), ("late", 0, PAGE)]


@every_recorder
def test_each_block_is_noted_once_with_the_time_of_its_first_read(recorder):
    """The reads come in two sums, and are more than one note holds."""
    data("one")
    chance = random.Random(4)
    wanted = [(chance.randrange(15 * MIB), chance.randrange(1, 3 * PAGE)) for _ in range(3000)]
    words = [word for each in wanted for word in ("read", "one", *each)]
    record(recorder, *needy(*words[:10000], "sleep", 600, *words[10000:]))
    known, firsts = set(), []
    for each in wanted:
        if not (pages := pages_of([each])) <= known:
            firsts.append((min(pages) * PAGE, len(pages) * PAGE))
        known |= pages

    text = pagein("dump", "run.pagein", "--files", "--format", "csv").stdout
    noted = [tuple(map(int, word.replace("@", "+").split("+")))
             for row in csv.DictReader(io.StringIO(text)) if row["path"].endswith("/one")
             for word in row["first_reads"].split()]
    assert [each[:2] for each in noted] == firsts
    times = [each[2] for each in noted]
    assert times == sorted(times) and times[-1] - times[0] > 600 * 10**6
    assert planned_pages(make("run.pagein", "--exact"), "one") == known

    start_ns = read("run.pagein").header.start_time_ns
    early = make("run.pagein", "--exact", "--until", f"{times[700] - start_ns}ns")
    assert planned_pages(early, "one") == pages_of(firsts[:700])


@pytest.mark.parametrize("recorder", OF_PAGES)
def test_touched_pages_are_in_the_plan(recorder):
    data("mapped", size=64 * MIB)
    pages = [9000, 30, 5000]
    record_pages(recorder, *needy(*(word for page in pages
                                    for word in ("touch", "mapped", page * PAGE))))
    steps = make("run")
    planned = planned_pages(steps, "mapped")
    assert set(pages) <= planned and len(planned) <= (3 if recorder == "valgrind" else 3 * 512)
    first_with = [next(i for i, (_, *each) in enumerate(reads(steps)) if page in pages_of([each]))
                  for page in pages]
    assert first_with == sorted(first_with)


def test_a_fault_that_hides_its_neighbours_stands_for_them():
    run = Run(producer=pb.PRODUCER_PERF)
    space = run.process()
    run.map(space, BASE + 3 * PAGE, 40 * PAGE, "r", file=run.file(os.path.abspath("mapped")),
            offset=MIB)
    for page in 4, 41:
        run.event("minor", space, BASE + page * PAGE, "read")
    run.save("run")
    said = pagein("prefetch", "make", "run", "-o", "-")
    assert reads(steps_of(said.stdout)) == [("mapped", MIB, 13 * PAGE),
                                            ("mapped", MIB + 29 * PAGE, 11 * PAGE)]
    assert "no look-ups" in said.stderr and "--files" in said.stderr


def test_a_run_without_uses_of_files_gives_what_entered_the_cache():
    run = Run(producer=pb.PRODUCER_EBPF)
    file = run.file(os.path.abspath("table"))
    run.event("cache-add", run.process(), file=file, file_page=100, extra_pages=3, frame=7)
    assert reads(make(run.save("run"))) == [("table", 100 * PAGE, 4 * PAGE)]


def test_a_mapped_file_is_taken_whole_only_if_no_run_knows_its_pages():
    data("mapped")
    record("ptrace", *needy("touch", "mapped", MIB), output="files")
    record("valgrind", *needy("touch", "mapped", MIB), output="pages")
    assert "no run tells which pages" in pagein("prefetch", "make", "files", "-o", "plan").stderr
    assert planned_pages(make("files"), "mapped") == pages_of([(0, 16 * MIB)])
    for sources in ("files", "pages"), ("pages", "files"):
        assert reads(make(*sources)) == [("mapped", MIB, PAGE)]


def test_runs_are_merged_by_progress_and_not_by_their_clocks():
    touching(0, 100, 200, 300, step_ns=10**9).save("slow")
    touching(0, 1000, 1100, 200, 1200).save("fast")
    for sources in ("slow", "fast"), ("fast", "slow"):
        order = [start // PAGE for _, start, _ in reads(make(*sources))]
        assert [sorted(order[a:b]) for a, b in ((0, 1), (1, 3), (3, 5), (5, 7))] == \
            [[0], [100, 1000], [200, 1100], [300, 1200]]


def test_only_the_latest_version_of_a_file_counts():
    touching(0, modified_ns=10**9).save("old")
    touching(100, modified_ns=2 * 10**9).save("new")
    for sources in ("old", "new"), ("new", "old"):
        said = pagein("prefetch", "make", *sources, "-o", "-")
        [step] = steps_of(said.stdout)
        assert (step.details["time"], step.ranges) == ("2", [(100 * PAGE, PAGE)])
        assert "1 file changed between the runs" in said.stderr


def test_small_gaps_and_dense_stretches_are_read_too():
    scattered, too_few, bunched = range(512, 1024, 3), range(1024, 1536, 8), range(1536, 1792)
    pages = [0, 5, 11, *scattered, *too_few, *bunched]
    touching(*pages).save("run")
    assert planned_pages(make("run"), "mapped") == \
        {*range(6), 11, *range(512, 1024), *too_few, *bunched}
    assert planned_pages(make("run", "--exact"), "mapped") == set(pages)


def test_a_stretch_that_is_known_from_faults_must_be_denser():
    run = touching(producer=pb.PRODUCER_PERF)
    windows = [*range(0, 32, 2), *(window for window in range(32, 64) if window % 4)]
    for window in windows:
        run.event("minor", 1, BASE + window * 64 * KIB, "read")
    assert planned_pages(make(run.save("run")), "mapped") == \
        {page for page in range(1024) if page >= 512 or page // 16 in windows}


@pytest.mark.parametrize("seed", range(5))
def test_a_plan_has_every_needed_page_once(seed):
    chance = random.Random(seed)
    runs = [[int(chance.triangular(0, 3900, 0)) for _ in range(700)] for _ in range(3)]
    steps = make(*(touching(*pages, size=3900 * PAGE).save(f"run{i}")
                   for i, pages in enumerate(runs)))
    planned = planned_pages(steps, "mapped")
    assert set().union(*runs) <= planned <= set(range(3900))
    assert sum(size for _, _, size in reads(steps)) == len(planned) * PAGE


@every_recorder
def test_what_the_run_itself_changes_does_not_make_its_plan_stale(recorder):
    data("log", "replaced", size=PAGE)
    words = needy("read", "log", 0, 9, "create", "made", "read", "made", 0, 4, "create", "replaced",
                  "read", "replaced", 0, 4, "mark", "ready", "append", "log")
    record(recorder, *words)
    assert make("run.pagein", "--until", "ready") == [("read", "log", {}, [(0, PAGE)])]
    assert pagein("prefetch", "run", "plan", "--", *words).stderr == ""


@every_recorder
def test_a_file_that_the_run_removes_is_left_out_unless_it_is_replaced(recorder):
    data("job", "state", size=10)
    record(recorder, "sh", "-c", "cat job state; rm job state; echo new >state")
    assert [step for step in make("run.pagein") if step.ranges] == \
        [("read", "state", {}, [(0, PAGE)])]


def test_a_shared_writable_mapping_is_left_out_if_it_may_have_been_made_by_the_run():
    for knows_uses in False, True:
        run = touching(1, file_uses=knows_uses)
        run.map(1, 2 * BASE, MIB, "rw", file=run.file(os.path.abspath("shared")), shared=True)
        run.event("touch", 1, 2 * BASE, "write")
        assert [step.path for step in make(run.save("run"))] == ["mapped", *["shared"] * knows_uses]


def test_odd_names_come_back_whole_and_the_command_line_stays_out():
    names = ["two words ", "tab\there", "line\nread x", "back\\x20slash", "#hash", "né",
             os.fsdecode(b"\xff\xfe")]
    data(*names, size=10)
    record("ptrace", *needy(*(word for name in names for word in ("read", name, 0, 1)),
                            "mark", "--password=hunter2"))
    assert [step.path for step in make("run.pagein")] == names
    assert "né" in Path("plan").read_text() and "hunter2" not in Path("plan").read_text()
    assert pagein("prefetch", "run", "plan").stderr == ""


def test_nothing_of_the_kernel_or_the_recorder_is_planned():
    record("valgrind", "sh", "-c", "cat /proc/self/stat /dev/null")
    text = pagein("prefetch", "make", "run.pagein", "-o", "-").stdout
    assert f"read {os.path.realpath(shutil.which('cat'))} " in text
    assert not [word for word in (" /proc", " /dev", "valgrind", "vgpreload") if word in text]


def test_a_run_without_times_of_reads_has_them_where_the_file_was_opened():
    data("one", "two")
    run = Uses().use("one").use("two")
    run.mark(run.space, "ready")
    run.use("two", "read", ranges=[0, 10]).use("one", "read", ranges=[MIB, 10]).save("run")
    assert reads(make("run")) == [("one", MIB, PAGE), ("two", 0, PAGE)]
    said = pagein("prefetch", "make", "run", "--until", "ready", "-o", "-")
    assert len(reads(steps_of(said.stdout))) == 2 and "does not say when" in said.stderr


def test_a_gap_in_the_uses_of_files_is_said():
    run = touching(1, file_uses=True)
    run.note(file_gap=pb.FileGap(cause=b"a process set up io_uring"))
    assert "may lack files" in pagein("prefetch", "make", run.save("run"), "-o", "plan").stderr


def test_a_released_recording_gives_a_plan():
    text = pagein("prefetch", "make", ROOT / "tests/samples/version-1.pagein", "-o", "-").stdout
    assert reads(steps_of(text))


@pytest.mark.parametrize("words, status, said", [
    (["run"], 2, "-o"),
    (["run", "-o", "run"], 2, "run"),
    (["run", "--until", "never", "-o", "plan"], 1, "never"),
    (["run", "--process", "other", "-o", "plan"], 1, "nothing to plan"),
    ([ROOT / "tests/samples/version-1.plan", "-o", "plan"], 2, "is a plan already"),
    (["absent", "-o", "plan"], 1, "absent"),
    (["huge", "-o", "plan"], 1, "at most 524,288"),
    ([ROOT / "tests/samples/pagein.4242", "-o", "plan"], 1, "holds no mappings"),
])
def test_a_failure_leaves_the_old_plan(words, status, said):
    recording = touching(1).save("run").read_bytes()
    Uses().use(b"/huge", "read", ranges=[0, 1 << 60]).save("huge")
    Path("plan").write_text("old")
    assert said in pagein("prefetch", "make", *words, status=status).stderr
    assert (Path("plan").read_text(), Path("run").read_bytes()) == ("old", recording)


def test_a_damaged_run_gives_what_it_has_and_fails():
    run = touching(1)
    run.flush()
    run.event("touch", 1, BASE + 100 * PAGE, "read")
    Path("run").write_bytes(run.encode(end=False)[:-5])
    said = pagein("prefetch", "make", "run", "-o", "-", status=1)
    assert reads(steps_of(said.stdout)) == [("mapped", 4 * KIB, PAGE)] and "cut" in said.stderr
