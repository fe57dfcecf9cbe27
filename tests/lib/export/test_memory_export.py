"""Resident memory in the pprof and folded exports, as other people's readers see it."""

import re
from pathlib import Path

import pytest

from support.every_amount import PAGES, every_amount
from support.exports import export, flame_graph, pprof, pprof_top
from support.format import PAGE
from support.machine import HEAP
from support.programs import pagein, require, run
from support.recorders import record
from support.residents import World, memory_of
from support.sample_runs import touch_run

RELEASED_TYPES = ["faults/count[dflt]", "minor/count", "major/count", "latency/nanoseconds",
                  "bytes/bytes"]


def types_of(path):
    return re.search("Samples:\n(.*)", pprof(path, "-raw"))[1].split()


def sizes_of(path, amount, *options):
    """The bytes under each function, and those of the whole profile."""
    top = pprof_top(path, f"-sample_index={amount}", "-unit=B", *options)
    return {name: total for name, (_, total) in top.items()}, sum(own for own, _ in top.values())


def plain_run():
    world = World()
    app = world.start()
    app.fault("load", 0, 300)
    app.fault("scratch", 300, 200)
    app.free(300, 200)
    world.run.mark(app.space, "ready")
    app.fault("cache", 300, 100)
    return world.run


@pytest.mark.parametrize("amount", PAGES)
def test_each_amount_stands_under_its_owners(amount):
    answer = memory_of(every_amount().save("run"))
    wanted = {name: count * PAGE for name, count in PAGES[amount].items()}
    in_pprof, total = sizes_of(export("run", "pprof"), amount)
    in_folded = flame_graph(export("run", "folded", "--count", amount))
    assert total == in_folded["all"] == answer[f"{amount}_bytes"]
    for sizes in in_pprof, in_folded:
        assert {name: sizes[name] for name in PAGES["resident"] if name in sizes} == wanted


def test_the_released_types_stay_and_only_known_ones_follow():
    assert types_of(export(every_amount().save("run"), "pprof")) == RELEASED_TYPES + [
        f"{amount}/bytes" for amount in ("resident", "cold", "freed", "pinned", "copied")]
    assert "cold/bytes[dflt]" in types_of(export("run", "pprof", "--count", "cold"))
    assert "cold after 5.0 s" in pprof("pprof", "-comments")
    assert types_of(export(plain_run().save("run"), "pprof")) == RELEASED_TYPES + [
        "resident/bytes", "copied/bytes"]
    assert pprof_top("pprof")["main"] == (0, 600)
    assert types_of(export("run", "pprof", "--cause", "zero")) == RELEASED_TYPES


@pytest.mark.parametrize("recording, amount, options, pages", [
    (plain_run, "resident", [], 500), (plain_run, "resident", ["--at", "end"], 400),
    (plain_run, "resident", ["--at", "ready"], 300),
    (every_amount, "cold", ["--at", "4500ms", "--idle", "3s"], 128),
    (every_amount, "resident", ["--mapping", "words"], 128)])
def test_the_options_choose_as_those_of_pagein_memory_do(recording, amount, options, pages):
    answer = memory_of(recording().save("run"), *options)
    _, total = sizes_of(export("run", "pprof", *options), amount)
    assert total == answer[f"{amount}_bytes"] == pages * PAGE


GROWER = """#include <stdlib.h>
char *kept;
static inline __attribute__((always_inline)) void fill(void) {
    for (long i = 0; i < 8 << 20; i += 4096) kept[i] = 1;
}
int main(void) { kept = malloc(8 << 20); fill(); }
"""


def test_a_real_run_has_the_total_of_pagein_memory_and_the_line_to_blame():
    Path("app.c").write_text(GROWER)
    run(require("gcc"), "-g", "app.c", "-o", "app")
    record("tracepoints", "./app", stacks=True)
    sizes, total = sizes_of(export("run", "pprof", "--lines"), "resident", "-lines")
    assert total == memory_of("run")["resident_bytes"]
    assert sizes[f"fill {Path.cwd()}/app.c:4"] == pytest.approx(8 << 20, abs=2 * PAGE)
    assert sizes["libc.so.6"] > 0


def test_an_owner_that_is_no_code_has_a_frame_and_labels():
    world = World()
    app = world.start()
    world.run.event("resident", app.space, HEAP, frame=5000, extra_pages=9)
    app.map_file(world.run.file("/data/a;b 1"), 100, 3)
    app.fault("load", 200, 2)
    assert Path(export(world.run.save("run"), "folded", "--count", "resident")).read_text() == (
        "[files];a:b_1 12288\n"
        "app;[resident before the run];[anon] at 0x100000000 40960\n"
        "app;main;load;malloc 8192\n")
    assert sizes_of(export("run", "pprof"), "resident", "-tagfocus=owner=file")[0] == {
        "[files]": 3 * PAGE, "a;b 1": 3 * PAGE}
    assert sizes_of("pprof", "resident", "-tagfocus=process=app")[1] == 12 * PAGE


@pytest.mark.parametrize("recording, options, status, words", [
    (plain_run, ["pprof", "--count", "cold"], 1, "record with --interval 1s, or --count one of"),
    (plain_run, ["folded", "--count", "pinned"], 1, "record with --heap"),
    (plain_run, ["pprof", "--at", "absent"], 1, "no mark 'absent'"),
    (plain_run, ["pprof", "--at", "1h"], 1, "after the run's end"),
    (plain_run, ["pprof", "--idle", "3"], 2, "--idle takes a time"),
    (plain_run, ["folded", "--at", "end"], 2, "--at and --idle are for"),
    (plain_run, ["perfetto", "--idle", "1s"], 2, "--at and --idle are for"),
    (plain_run, ["folded", "--count", "resident", "--causes"], 2, "--causes is for faults"),
    (plain_run, ["pprof", "--count", "resident", "--thread", 100], 2, "whole processes"),
    (touch_run, ["pprof", "--at", "end"], 1, "cannot tell what was resident"),
    (touch_run, ["folded", "--count", "resident"], 1, "cannot tell what was resident")])
def test_what_cannot_be_exported_is_refused(recording, options, status, words):
    result = pagein("export", recording().save("run"), "-o", "out", "--format", *options,
                    status=status)
    assert words in result.stderr and not Path("out").exists()
