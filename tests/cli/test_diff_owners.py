"""`pagein diff` pairs the owners of resident memory across builds, and gates the peak."""

import collections
import json
import random
from pathlib import Path

import pytest

from support.documents import HEAP, add_faults, document, probe_run, start_program
from support.every_amount import every_amount
from support.format import PAGE, pb
from support.programs import pagein, require, run
from support.recorders import record
from support.residents import World, memory_of
from support.sample_runs import touch_run


def build(path, pages, program="app"):
    """Each function of `pages` lies in its turn, and main calls it to fault in that many."""
    recording = probe_run()
    space = start_program(recording, program, 1, ["main", *pages])
    first = 0
    for index, count in enumerate(pages.values(), 1):
        add_faults(recording, space, [index, 0], range(first, first + count))
        first += count
    recording.exit(space)
    recording.save(path)


def diff(*options):
    return json.loads(pagein("diff", "a", "b", "--json", *options).stdout)


def changes():
    return {row["label"]: (row["bytes_before"] // PAGE, row["bytes_after"] // PAGE)
            for row in diff()["owners"]}


def test_a_rebuilt_and_renamed_program_keeps_its_owners():
    build("a", {"load.isra.0": 256, "same": 50, "cache": 512, "gone": 4})
    build("b", {"new": 8, "cache": 256, "same.llvm.77": 50, "load": 512, "load.cold": 256}, "app2")
    result = diff()
    assert [result[side]["peak_resident_bytes"] // PAGE for side in ("before", "after")] == [
        822, 1082]
    assert [(row["function"], row["change"]) for row in result["owners"]] == [
        ("load", "changed"), ("cache", "changed"), ("new", "added"), ("gone", "removed")]
    assert result["owners"][0] == {
        "change": "changed", "kind": "fault", "process": "app2", "label": "load",
        "function": "load", "file": "/opt/app2", "bytes_before": 1 << 20, "bytes_after": 3 << 20}
    sentence = "load grew most, by 2.0 MiB, and cache shrank most, by 1.0 MiB."
    text = pagein("diff", "a", "b").stdout
    assert sentence in text and "Resident at the peak: 3.2 MiB before, 4.2 MiB after" in text
    for format in "markdown", "html":
        page = document(format, "diff", "a", "b")
        assert sentence in page.text()
        assert page.tables()[0][1] == {"Growth": "-1.0 MiB", "Before": "2.0 MiB", "How": "faulted",
                                       "After": "1.0 MiB", "Owner": "cache", "File": "/opt/app2"}


@pytest.mark.parametrize("seed", range(5))
def test_the_changes_are_those_of_the_functions_whatever_their_order_and_suffixes(seed):
    chance = random.Random(seed)
    sides = collections.Counter(), collections.Counter()
    for path, totals in zip("ab", sides):
        pages = {f"f{chance.randrange(8)}" + chance.choice(["", ".cold", f".part.{n}"]):
                 chance.randint(1, 3) for n in range(12)}
        build(path, pages)
        for name, count in pages.items():
            totals[name.split(".")[0]] += count
    assert changes() == {name: (sides[0][name], sides[1][name]) for name in sides[0] | sides[1]
                         if sides[0][name] != sides[1][name]}


def test_files_and_earlier_mappings_are_paired_wherever_they_lie():
    for path, folder, first, count in ("a", "/old", 0, 10), ("b", "/new", 300_000, 30):
        world = World()
        app = world.start()
        world.run.map(app.space, HEAP + first * PAGE, 100 * PAGE)
        world.run.event("resident", app.space, HEAP + first * PAGE, frame=5000,
                        extra_pages=count - 1)
        app.map_file(world.run.file(f"{folder}/words"), 200, 2 * count)
        world.run.save(path)
    assert changes() == {"words": (20, 60), "[anon]": (10, 30)}
    assert "the file words grew most, by 160 KiB." in pagein("diff", "a", "b").stdout


def test_scripts_and_generated_code_are_paired_whatever_their_folders_lines_and_tiers():
    for path, line, name, count in [("a", 3, "JS:~fill a.js:3:9", 10),
                                    ("b", 8, "JS:*fill a.js:8:2", 30)]:
        world = World()
        app, recording = world.start(), world.run
        for index, package in enumerate(["one", "two"], 1):
            script = recording.file(f"/checkout/{path}/{package}/__init__.py")
            recording.symbol(script, "setup", 1, 1)
            recording.note(stack=pb.Stack(id=100 + index, ips=[world.code("load")["ip"]],
                                          script_frames=[0, script, 1, line]))
            app.fault("load", 100 * index, count * index, stack=100 + index)
        recording.map(app.space, 2 * HEAP, PAGE, "rx")
        recording.note(app.space, symbol=pb.Symbol(
            file=recording.file(f"/tmp/perf-{line}.map"), address=2 * HEAP, size_bytes=PAGE,
            name=name.encode(), generated_at=2 * HEAP))
        app.fault("load", 0, 3 * count, ip=2 * HEAP, stack=0)
        recording.save(path)
    assert [(row["function"], row["file"], row["bytes_before"] // PAGE, row["bytes_after"] // PAGE)
            for row in diff()["owners"]] == [
        ("JS:fill a.js", "[generated]", 30, 90), ("setup", "/checkout/b/two/__init__.py", 20, 60),
        ("setup", "/checkout/b/one/__init__.py", 10, 30)]


GROWER = """
#include <stdlib.h>
#include <string.h>
char *kept;
static inline __attribute__((always_inline)) void fill(void) { memset(kept, 1, MIB << 20); }
__attribute__((noinline)) void table(void) { kept = malloc(MIB << 20); fill(); }
int main(void) { table(); }
"""


def test_a_real_program_that_was_rebuilt_in_place():
    """The earlier binary is gone, so only the later one could tell of lines and inlined code."""
    for path, mib in ("a", 8), ("b", 16):
        Path("app.c").write_text("\n" * mib + GROWER)
        run(require("gcc"), "-g", f"-DMIB={mib}", "app.c", "-o", "app")
        record("tracepoints", "./app", stacks=True)
        Path("run").rename(path)
    assert pagein("diff", "a", "b").stderr == ""
    assert changes()["table"] == pytest.approx((2048, 4096), abs=2)


def test_runs_that_were_recorded_in_different_ways_are_said_to_be_so():
    world = World()
    world.start().fault("keep", 0, 512)
    world.run.save("a")
    answer = memory_of(every_amount().save("b"))
    assert "Only one of the runs follows allocations" in pagein("diff", "a", "b").stdout
    assert sum(row["bytes_after"] for row in diff()["owners"]) == answer["resident_bytes"]
    assert "Only one" not in pagein("diff", "b", "b").stdout


def test_without_a_peak_nothing_is_compared_and_its_gate_fails():
    def check(options, status, words):
        result = diff(*options)
        assert result["owners"] is None and result["after"]["peak_resident_bytes"] is None
        assert "peak" not in pagein("diff", "a", "b", *options).stdout
        assert words in pagein("diff", "a", "b", *options, "--fail-peak-above", 1000,
                               status=status).stderr

    for path in "ab":
        touch_run().save(path)
    check([], 1, "cannot tell what was resident")
    for path in "ab":
        build(path, {"load": 10})
    check(["--kind", "minor"], 2, "whole processes")


def churn(path, pages, rounds=1, swapped=0, end=True):
    world = World()
    app = world.start()
    for first in range(1000, 1000 * rounds, 1000):
        app.fault("load", first, pages)
        app.free(first, pages)
    app.fault("load", 0, pages)
    if swapped:
        world.run.event("swap_out", app.space, HEAP, frame=app.frames[0], swap_device=1,
                        swap_slot=1, extra_pages=swapped - 1)
        app.fault("load", pages, swapped)
    app.end()
    world.run.save(path, end)


@pytest.mark.parametrize("after, options, status, words", [
    ({"pages": 110}, [], 0, "Passed: the peak of resident memory kept within the limit of +10%"),
    ({"pages": 111}, [], 1, "the peak of resident memory went from 400 KiB to 444 KiB (+11.00%)"),
    ({"pages": 100, "rounds": 3}, [], 0, "Passed"),
    ({"pages": 100, "rounds": 3}, ["--fail-above", 10], 1, "the memory went from 400 KiB"),
    ({"pages": 111}, ["--fail-above", 50], 1, "the peak of resident memory went"),
    ({"pages": 100, "swapped": 10}, [], 0, "Passed"),
    ({"pages": 100, "swapped": 11}, [], 1, "only without the 44.0 KiB that went to swap"),
    ({"pages": 100, "end": False}, [], 1, "--fail-peak-above cannot vouch for b"),
    ({"pages": 0}, [], 1, "--fail-peak-above cannot vouch for b, which holds no pages")])
def test_the_gate_on_the_peak(after, options, status, words):
    churn("a", 100)
    churn("b", **after)
    assert words in pagein("diff", "a", "b", "--fail-peak-above", 10, *options,
                           status=status).stdout
