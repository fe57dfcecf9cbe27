"""The filters of `pagein dump`, which `pagein export` shares."""

import fcntl
import random
import sqlite3

import pytest

from support.format import PAGE, Run, pb
from support.programs import ROOT, events, pagein
from support.sample_runs import DATA, HEAP, MAIN, load_program, touch_run


def test_random_filters_agree_with_sqlite():
    chance, recording = random.Random(1), Run(producer=pb.PRODUCER_EBPF, step_ns=100_000)
    programs = [load_program(recording, path, pid)
                for pid, path in [(1, "/bin/cc1"), (2, "/bin/cc1plus"), (3, "/opt/ld")]]
    for _ in range(400):
        space, file = chance.choice(programs)
        kind = chance.choice(["minor", "major", "swap-out", "cache-add"])
        if kind == "cache-add":
            recording.event(kind, file=file, frame=9)
        else:
            recording.event(kind, space, chance.choice([HEAP, DATA, 5 * PAGE]), ip=MAIN)
    rows = events(recording.save("run"))
    table = sqlite3.connect(":memory:")
    table.execute("create table t (pid int, event, mapping, time_ns int)")
    table.executemany("insert into t values (:pid, :event, :mapping, :time_ns)", rows)
    choices = [
        [("--pid 2", "pid = 2"), ("--pid 1,3", "pid in (1, 3)"),
         ("--pid 3 --pid 2", "pid in (2, 3)")],
        [("--process cc1", "pid = 1"), ("--process cc* --process ?d", "pid in (1, 2, 3)")],
        [("--mapping [heap]", "mapping = '[heap]'"), ("--mapping cc1", "mapping = '/bin/cc1'"),
         ("--mapping /bin/* --mapping ld", "mapping like '/%'")],
        [("--kind fault", "event in ('minor', 'major')"), ("--kind cache-add", "pid = ''"),
         ("--kind SWAP_OUT,major", "event in ('swap-out', 'major')")],
        [("--from 4.1ms", "time_ns >= 1004100000"), ("--from 0s", "1"),
         ("--from @1010000000", "time_ns >= 1010000000")],
        [("--until 0.03s", "time_ns < 1030000000"), ("--until 20000us", "time_ns < 1020000000")]]
    cases = [[choice] for group in choices for choice in group]
    cases += [[chance.choice(group) for group in chance.sample(choices, 3)] for _ in range(15)]
    for case in cases:
        options, conditions = zip(*case)
        found = table.execute("select rowid from t where " + " and ".join(conditions))
        assert events("run", *" ".join(options).split()) == [rows[i - 1] for i, in found], options


def test_text_keeps_its_numbers_and_its_clock():
    path = touch_run(cycles_per_second=10**9).save("run")
    lines = pagein("dump", path).stdout.splitlines()
    assert pagein("dump", path, "--from", "ready", "--until", "parsed").stdout.splitlines() == \
        lines[3:5]
    assert pagein("dump", path, "--mapping", "[heap]").stdout.splitlines() == lines[5:]


def test_one_mark_for_both_ends():
    recording = Run()
    space, _ = load_program(recording)
    for page in range(3):
        recording.mark(space, "frame")
        recording.event("touch", space, HEAP + page * PAGE, ip=MAIN)
    rows = events(recording.save("run"), "--from", "frame", "--until", "frame")
    assert [row["page"] for row in rows] == [hex(HEAP)]


def test_following_ends_at_until():
    with open(touch_run().save("run", end=False)) as growing:
        fcntl.flock(growing, fcntl.LOCK_EX)
        assert len(events("run", "--follow", "--until", "ready", timeout=30)) == 3


@pytest.mark.parametrize("words, status, message", [
    ("--pid demo", 2, "--process takes a name"), ("--pid ,", 2, "needs a number"),
    ("--kind write", 2, "use fault, touch, dirty"), ("--from 2s --until 1s", 2, "later than"),
    ("--from 1.5", 1, "needs its unit"), ("--from start", 1, "its marks are 'ready', 'parsed'"),
    ("--from parsed --until ready", 1, "no mark 'ready' after 'parsed'"),
    ("--mapping libc", 0, "no event passes"), ("--kind dirty", 0, "use --format csv")])
def test_messages(words, status, message):
    assert message in pagein("dump", touch_run().save("run"), *words.split(), status=status).stderr


def test_a_text_file_has_no_times():
    sample = ROOT / "tests/samples/pagein.4242"
    assert len(events(sample, "--pid", "4242", "--mapping", "ld-linux*")) == 2
    assert "how fast its clock ran" in pagein("dump", sample, "--from", "1s", status=1).stderr
