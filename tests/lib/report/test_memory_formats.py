"""What `pagein report` says of resident memory, and `pagein memory` in the formats to send."""

import json
import re

import pytest

from support.documents import document
from support.every_amount import every_amount
from support.programs import pagein
from support.residents import World, memory_of
from support.sample_runs import report, touch_run

KEYS = ["peak_resident_bytes", "end_resident_bytes"]


def shrinking_run():
    world = World()
    app, other = world.start(), world.start("other")
    other.fault("cache", 0, 256)
    world.wait()
    app.fault("load", 0, 768)
    world.wait()
    app.free(256, 512)
    return world.run


def trees_of(page):
    """The weight of each flame graph of owners, by its title."""
    trees = [json.loads(script.text()) for script in page.all("script") if script.attributes]
    return {tree["title"]: tree["nodes"][0][3] for tree in trees if tree["isSize"]}


@pytest.mark.parametrize("options, mib", [([], [4, 2]), (["--process", "app"], [3, 1]),
                                          (["--until", "500ms"], [1, 1])])
def test_the_report_has_the_peak_and_the_end(options, mib):
    totals = report(shrinking_run().save("a"), *options)["totals"]
    assert [totals[key] for key in KEYS] == [size << 20 for size in mib]
    pages = [document(format, "report", "a", *options).text() for format in ("markdown", "html")]
    for text in pagein("report", "a", *options).stdout, *pages:
        assert re.search(rf"Resident:? *{mib[0]}.0 MiB at the peak \(at .*s\), {mib[1]}.0 MiB at "
                         "the end; see `?pagein memory", text)


@pytest.mark.parametrize("recording, options", [
    (touch_run, []), (shrinking_run, ["--kind", "minor"]), (shrinking_run, ["--cause", "zero"]),
    (shrinking_run, ["--thread", 100])])
def test_a_report_that_cannot_tell_what_was_resident_says_nothing_of_it(recording, options):
    totals = report(recording().save("a"), *options)["totals"]
    assert [totals[key] for key in KEYS] == [None, None]
    assert "pagein memory" not in pagein("report", "a", *options).stdout
    assert "owner" not in document("html", "report", "a", *options).text()


@pytest.mark.parametrize("format, command", [("markdown", "memory"), ("html", "memory"),
                                             ("html", "report")])
def test_a_document_has_the_sentences_and_the_tables(format, command):
    answer = memory_of(every_amount().save("a"))
    page = document(format, command, "a")
    assert re.search(".*".join(map(re.escape, answer["summary"])), page.text(), re.DOTALL)
    owners, survivors, copies, limits = page.tables()[-4:]
    assert [(row["Owner"], row["Resident"], row["Cold"]) for row in owners if row["How"]] == [
        ("load", "9.0 MiB", ""), ("cache", "4.0 MiB", "4.0 MiB"), ("keep", "2.0 MiB", "2.0 MiB"),
        ("scratch", "1.0 MiB", "1.0 MiB"), ("/data/words", "512 KiB", "512 KiB")]
    assert survivors[0] == {"Owner": "keep", "Pinned": "2.0 MiB", "Live": "32.0 KiB"}
    assert copies == [{"Pages of": "load", "Copied": "1.0 MiB", "Written by": "update"}]
    assert [row["With swap"] for row in limits] == [
        f"{row['refaults']:,}" for row in answer["limits"]]


@pytest.mark.parametrize("command", ["memory", "report"])
def test_a_page_draws_only_what_the_run_knows(command):
    answer = memory_of(every_amount().save("a"))
    page = document("html", command, "a")
    assert trees_of(page) == {title: answer[f"{title.lower()}_bytes"]
                              for title in ("Resident", "Cold", "Pinned", "Freed", "Copied")}
    assert [each.text() for each in page.all("g")] == ["peak", "floor, 8.1 MiB", "floor, 16.0 MiB"]
    page = document("html", command, shrinking_run().save("a"))
    assert trees_of(page) == {"Resident": 4 << 20} and "Curve of limits" not in page.text()
    assert [item.text() for item in list(page.all("figure"))[-1].all("li")] == [
        "load 3.0 MiB", "cache 1.0 MiB"]


@pytest.mark.parametrize("options, title", [([], "Pinned (later)"), (["--at", "end"], "Pinned")])
def test_pinned_pages_are_drawn_as_they_were_when_they_mattered(options, title):
    world = World("heap")
    app = world.start()
    app.fault("load", 0, 512)
    app.heap("load", 0, 512, live_bytes=4096)
    world.wait()
    app.free(256, 256)
    app.heap("keep", 0, 256, live_bytes=64)
    world.wait()
    app.end()
    page = document("html", "memory", world.run.save("a"), *options)
    assert trees_of(page)[title] == 1 << 20
    assert re.search(r"surviving blocks kept resident at 1\.\d s", page.text())
