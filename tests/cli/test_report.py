import collections
import random

import pytest

from support.format import PAGE, Run, pb
from support.programs import pagein
from support.sample_runs import (BASE, DATA, HEAP, MAIN, PARSE, PRELOAD, fault_run, load_program,
                                 report, touch_run)


def pick(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def test_pages_touched_of_pages_mapped():
    result = report(touch_run().save("run"))
    assert pick(result["files"], "file", "touched_pages", "mapped_pages", "written_pages") == [
        ("/opt/demo", 4, 6, 1), ("[heap]", 3, 64, 3)]
    assert pick(result["mappings"], "address", "protection", "touched_pages", "mapped_pages") == [
        ("0x400000", "r--", 0, 1), ("0x401000", "r-x", 2, 3), ("0x404000", "rw-", 2, 2),
        ("0x900000", "rw-", 3, 64)]
    assert pick(result["processes"], "pid", "command", "end", "exit_status", "instructions") == [
        (100, ["/opt/demo", "-v"], "exited with 3", 3, 50)]
    assert pick([result["totals"]], "touches", "code_touches", "mapped_pages") == [(7, 2, 70)]


def test_code_and_data_are_named():
    result = report(touch_run().save("run"))
    assert pick(result["functions"], "function", "code_touches", "data_touches") == [
        ("parse(int, char)", 1, 4), ("main", 1, 1)]
    assert pick(result["variables"], "variable", "touches", "written_pages") == [
        (".data", 1, 0), ("table", 1, 1)]
    assert pick(result["sections"], "section", "touches") == [(".data", 2)]
    [stack] = result["stacks"]
    assert stack["touches"] == 3
    assert pick(stack["frames"], "function") == [("parse(int, char)",), ("main",)]


def test_a_files_page_counts_once_and_a_placeholder_not_at_all():
    run = Run()
    parent, file = load_program(run)
    library = run.file("/opt/lib.so", size_bytes=100 * PAGE)
    run.map(parent, 0x800000, 50 * PAGE, "r", library)
    run.map(parent, 0x801000, PAGE, "rx", library, offset=PAGE)
    run.map(parent, 0x803000, 47 * PAGE)
    run.map(parent, 0xa00000, 99 * PAGE, "r", file)
    child = run.fork(parent, 101)
    for space, address in (parent, MAIN), (child, MAIN), (child, 0xa01000), (child, HEAP), \
            (parent, HEAP):
        run.event("touch", space, address, "read", ip=MAIN)
    assert pick(report(run.save("run"), "--by", "file"), "file", "touches", "touched_pages",
                "mapped_pages") == [("[heap]", 2, 2, 128), ("/opt/demo", 3, 1, 6),
                                    ("/opt/lib.so", 0, 0, 3), ("[anon]", 0, 0, 94)]


def test_bytes_that_ran_count_once():
    run = Run()
    parent, _ = load_program(run)
    run.map(parent, PRELOAD, PAGE, "rx", valgrind=True)
    run.block(parent, PRELOAD, [9])
    child = run.fork(parent, 101)
    run.block(parent, MAIN, [4, 4])
    run.block(child, MAIN + 4, [4, 2])
    run.block(child, PARSE + PAGE - 3, [2, 5])
    run.block(child, HEAP + 1, [7])
    result = report(run.save("run"))
    assert pick(result["code_pages"], "file", "offset", "address", "executed_bytes",
                "function") == [
        ("/opt/demo", 0x1000, None, 10, "main"), ("/opt/demo", 0x2000, None, 3, "parse(int, char)"),
        ("/opt/demo", 0x3000, None, 4, "parse(int, char)"), ("[heap]", None, "0x900000", 7, None)]
    assert pick([result["totals"]], "executed_bytes", "code_pages") == [(24, 4)]


def test_working_set():
    run = Run(interval_instructions=100)
    space, _ = load_program(run)
    for index, kinds in enumerate([["touch"] * 3, ["retouch", "dirty", "touch"], ["retouch"]]):
        if index:
            run.note(space, interval=pb.Interval(instructions=index * 100))
        for page, kind in enumerate(kinds):
            run.event(kind, space, HEAP + (page + index) * PAGE, "read", ip=MAIN)
    run.exit(space, instructions=250)
    assert pick(report(run.save("run"), "--by", "interval"), "start_instructions",
                "end_instructions", "pages", "new_pages") == [
        (0, 100, 3, 3), (100, 200, 2, 1), (200, 250, 1, 0)]
    assert "3 │██████\n" in pagein("report", "run").stdout
    assert pagein("report", "run", env={"LC_ALL": "C"}).stdout.isascii()


@pytest.mark.parametrize("options, touches", [
    (["--until", "ready"], 2), (["--from", "ready"], 5),
    (["--from", "ready", "--until", "parsed"], 2)])
def test_marks_choose_a_part(options, touches):
    assert report(touch_run().save("run"), *options)["totals"]["touches"] == touches


@pytest.mark.parametrize("options, message", [
    (["--from", "redy"], "no mark 'redy'; its marks are 'ready', 'parsed'"),
    (["--until", "redy"], "no mark 'redy'; its marks are 'ready', 'parsed'"),
    (["--from", "parsed", "--until", "ready"], "no mark 'ready' after 'parsed'")])
def test_an_unknown_mark_lists_the_marks(options, message):
    result = pagein("report", touch_run().save("run"), *options, status=1)
    assert message in result.stderr and result.stdout == ""


def test_faults_latency_and_refaults():
    result = report(fault_run().save("run"))
    names = "minor_faults", "major_faults", "latency_ns", "max_latency_ns", "swap_refaults", \
        "cache_refaults"
    assert pick(result["processes"], *names) == [(2, 3, 1_654_000, 900_000, 1, 1)]
    assert pick(result["functions"], "function", *names) == [
        ("main", 2, 1, 54_000, 50_000, 1, 0), ("parse(int, char)", 0, 2, 1_600_000, 900_000, 0, 1)]
    assert pick(result["files"], "file", "swap_outs", "cache_evictions", "cache_rereads",
                "refaults") == [("[heap]", 2, 0, 0, 1), ("/opt/demo", 0, 2, 2, 1)]
    assert pick(result["refaults"], "address", "offset", "function") == [
        ("0x402000", 0x2000, "parse(int, char)"), ("0x900000", None, "main")]
    assert [row for row in pick(result["latencies"], "from_ns", "minor_faults", "major_faults")
            if any(row[1:])] == [(512, 1, 0), (2048, 1, 0), (32768, 0, 1), (524288, 0, 2)]


def test_a_private_copy_from_swap_is_no_refault_from_the_cache():
    run = Run(producer=pb.PRODUCER_EBPF)
    space, file = load_program(run)
    run.event("cache-remove", frame=5, file=file, file_page=4)
    run.event("swap-out", space, DATA, frame=6, swap_device=1, swap_slot=1)
    run.event("major", space, DATA + 8, "read", ip=MAIN, frame=7)
    run.event("swap-in", space, DATA, frame=7, swap_device=1, swap_slot=1)
    assert pick(report(run.save("run"))["refaults"], "swap_refaults", "cache_refaults") == [(1, 0)]


def test_neither_kind_of_run_is_called_by_the_others_name():
    for options in [], ["--json"]:
        faults = pagein("report", fault_run().save("a"), *options).stdout
        assert "touch" not in faults.lower() and "does not report migration" in faults
        touches = pagein("report", touch_run().save("b"), *options).stdout
        assert "fault" not in touches.replace('"refaults": []', "").lower()
        assert "vgpreload" not in touches


def test_text_table():
    assert pagein("report", touch_run().save("run"), "--by", "stack").stdout == """\
Touches  Share  Function          File
      3   100%  parse(int, char)  /opt/demo
                  main            /opt/demo
"""


def test_the_overview_shortens_commands_and_a_view_does_not():
    run = Run()
    run.fork(run.process(), 101, command=["/usr/bin/ld"] + ["-lc"] * 500)
    assert "  ld -lc -lc" in (overview := pagein("report", run.save("run")).stdout)
    assert max(map(len, overview.split("\nProcesses")[1].splitlines())) < 100
    assert "/usr/bin/ld" + " -lc" * 500 in pagein("report", "run", "--by", "process").stdout


def test_views_that_are_empty_or_unknown_say_what_to_do():
    path = fault_run().save("run")
    assert "--stacks" in pagein("report", path, "--by", "stack").stderr
    assert "function, stack" in pagein("report", path, "--by", "colour", status=2).stderr
    assert "0 pages" in pagein("report", Run().save("empty")).stdout


def test_names_cannot_drive_the_terminal():
    run = Run(command=[b"\x1b[2J"], label=b"\x1b", host=b"\x1b", limitations=[b"\x1b\xff"])
    space, _ = load_program(run, "/\x1b[2J\n")
    run.fork(space, 101, command=["\x1b"])
    run.mark(space, "\x1b")
    run.event("touch", space, MAIN, "exec", ip=MAIN)
    text = pagein("report", run.save("run")).stdout
    assert "\x1b" not in text and "/\\x1b[2J\\x0a" in text
    assert report("run")["files"][0]["file"] == "/\x1b[2J\n"


def test_a_damaged_run_is_reported_and_fails():
    result = report(touch_run().save("run", end=False), status=1)
    assert result["totals"]["touches"] == 7 and "cut short" in result["run"]["damage"]


@pytest.mark.parametrize("seed", range(4))
def test_random_mappings_agree_with_a_page_by_page_count(seed):
    """Mappings come and go under the same addresses, so nothing that was looked up may linger."""
    chance = random.Random(seed)
    run = Run()
    spaces = {run.process(pid): {} for pid in (1, 2, 3)}
    files = {run.file(f"/f{n}", [(0, 0, 1 << 24, 1 << 24, "rx")]): f"/f{n}" for n in range(4)}
    for file in files:
        for page in range(500):
            run.symbol(file, f"f{page}", page * PAGE, PAGE)
    touched, functions = collections.defaultdict(set), collections.Counter()
    for _ in range(6000):
        space = chance.choice(list(spaces))
        pages, first, count = spaces[space], chance.randrange(200), chance.randint(1, 60)
        if chance.random() < 0.03:
            file, offset = chance.choice(list(files)), chance.randrange(400)
            run.map(space, BASE + first * PAGE, count * PAGE, "rx", file, offset=offset * PAGE)
            pages.update({first + n: (files[file], offset + n) for n in range(count)})
        elif chance.random() < 0.01:
            run.unmap(space, BASE + first * PAGE, count * PAGE)
            spaces[space] = {at: to for at, to in pages.items() if not 0 <= at - first < count}
        elif first in pages:
            code = chance.choice(list(pages))
            run.event("touch", space, BASE + first * PAGE, "read", ip=BASE + code * PAGE)
            touched[pages[first][0]].add(pages[first][1])
            functions[pages[code]] += 1
    result = report(run.save("run"))
    assert dict(pick(result["files"], "file", "touched_pages")) == {
        name: len(pages) for name, pages in touched.items()}
    assert {(row["file"], int(row["function"][1:])): row["touches"]
            for row in result["functions"]} == functions
    top = pagein("report", "run").stdout.split("\nFunctions")[1].splitlines()[2:12]
    assert [tuple(line.split()[-2:]) for line in top] == pick(result["functions"][:10],
                                                              "function", "file")
