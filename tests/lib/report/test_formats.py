"""Markdown and HTML say what text and JSON do, keep names as text, and stay within their size."""

import json
import os
import random
import re

import pytest

from support.documents import (HOSTILE, add_faults, document, named_run, parse_html,
                               parse_markdown, probe_run, start_program, troubled_run)
from support.programs import pagein
from support.sample_runs import fault_run, report, touch_run

both_formats = pytest.mark.parametrize("format", ["markdown", "html"])
COMMANDS = [["report", "a"], ["diff", "a", "a"], ["check", "a", "--max-major", 9]]
MARKDOWN_TAGS = {"h2", "h3", "p", "ul", "li", "strong", "code", "blockquote", "table", "thead",
                 "tbody", "tr", "th", "td"}
# A forge makes links, mentions, emoji and formulas of these, wherever they are outside code.
FORGE_MARKUP = re.compile(r"[@#$]|:\w+:(?!\d)|://|www\.|GH-\d", re.IGNORECASE)


@pytest.mark.parametrize("command", COMMANDS)
def test_the_options(command):
    fault_run().save("a")
    as_json = pagein(*command, "--json").stdout
    assert json.loads(as_json)["version"] == 1
    assert pagein(*command, "--format", "json").stdout == as_json
    assert pagein(*command, "--format=json", "--json").stdout == as_json
    assert pagein(*command, "--format", "text").stdout == pagein(*command).stdout
    for words, message in [(["--format", "pdf"], "no format 'pdf'; use text, json, markdown or"),
                           (["--format", "html", "--json"], "--json and --format html")]:
        result = pagein(*command, *words, status=2)
        assert message in result.stderr and result.stdout == ""


@both_formats
def test_a_command_that_fails_early_prints_no_half_of_a_document(format):
    assert pagein("report", fault_run().save("a"), "--from", "absent", "--format", format,
                  status=1).stdout == ""


@both_formats
@pytest.mark.parametrize("recording", [touch_run, fault_run, troubled_run])
@pytest.mark.parametrize("view", ["process", "file", "mapping", "function", "stack", "refault"])
def test_a_view_has_the_cells_of_the_text(format, recording, view):
    lines = pagein("report", recording().save("a"), "--by", view).stdout.splitlines()
    page = document(format, "report", "a", "--by", view)
    rows = [row for table in page.tables() for row in table]
    assert [sorted(cell.strip() for cell in row.values() if cell) for row in rows] == [
        sorted(re.split(r" {2,}", line.strip())) for line in lines[1:]]
    assert ("has nothing to show" in page.text()) == (not lines)


@both_formats
def test_the_findings_come_first_with_all_their_sentences(format):
    result = report(troubled_run().save("a"))
    sentences = [sentence for finding in result["findings"]
                 for sentence in [finding["text"], *finding["evidence"], finding["advice"]]]
    sentences += result["waiting"]["remarks"]
    page = document(format, "report", "a")
    pattern = ".*".join(re.escape(sentence.replace("`", "")) for sentence in sentences)
    assert len(result["findings"]) == 2
    assert re.search(pattern + ".*Recorded", page.text(), re.DOTALL)
    assert page.tables()[0][0] == {"Held": "4.0 MiB", "PID": "20", "Process": "hog",
                                   "Function": "grow", "File": "/opt/hog"}


@both_formats
@pytest.mark.parametrize("command", COMMANDS)
def test_what_a_run_lacks_is_said_in_the_document_itself(format, command):
    recording = fault_run()
    recording.loss(12, "the ring was full")
    recording.save("a", end=False)
    warnings = re.findall("Warning: (.*)", document(format, *command, status=1).text())
    assert any("12 events were lost" in warning for warning in warnings)
    assert any("cut short" in warning for warning in warnings)


@both_formats
def test_a_gate_gives_its_verdict_and_keeps_its_status(format):
    named_run(["app"]).save("a")
    named_run(["app"], extra_faults=50).save("b")
    gate = ["diff", "a", "b", "--fail-above"]
    assert "Passed" in document(format, *gate, 100).text()
    failed = document(format, *gate, 99, status=1)
    assert "Failed: the memory went from 200 KiB to 400 KiB" in failed.text()
    assert failed.tables()[0][0]["Growth"] == "+200 KiB"
    assert not re.search("Passed|Failed", document(format, "diff", "a", "b").text())
    assert "Passed" in document(format, "check", "a", "--max-faults", 50).text()
    failed = document(format, "check", "a", "--max-faults", 49, status=1)
    assert "Failed: 50 faults, where --max-faults allows 49." in failed.text()
    assert [row["Function"] for row in failed.tables()[0]] == ["app", "app"]


def check_names(format, names):
    """`names` maps each name to how it must be shown."""
    source = named_run(list(names)).save(next(iter(names)).replace("/", "") + ".pagein").absolute()
    named_run(list(names), extra_faults=1).save("more")
    pages = [document(format, *command, status=None) for command in [
        ["report", source, "--by", "function"], ["report", source, "--by", "finding"],
        ["report", source], ["diff", source, "more"], ["check", source, "--max-faults", 0],
        ["memory", source]]]
    assert sorted(row["Function"] for row in pages[0].tables()[0]) == sorted(names.values())
    for shown in names.values():
        assert f" {shown} " in pages[1].text()
        assert shown.strip() in pages[2].text() and shown.strip() in pages[4].text()
    for page in pages:
        if format == "markdown":
            assert {element.tag for element in page.all()} <= MARKDOWN_TAGS
            assert not FORGE_MARKUP.search(page.text(without=["code"]))
        else:
            assert not list(page.all("img"))
            assert not [name for element in page.all() for name in element.attributes
                        if name.startswith("on") or name == "src"]
            assert len([each for each in page.all("script") if not each.attributes]) == 1


@both_formats
def test_hostile_names_stay_text(format):
    check_names(format, HOSTILE)


@both_formats
@pytest.mark.parametrize("seed", range(4))
def test_random_names_stay_text(format, seed):
    chance = random.Random(seed)
    parts = [*"`|\\*_~[]()<>!#@:&;$'\"-+=.,1aé語 ", "``", "://", "www.", "<b>", "--by x", "1."]
    names = ["".join(chance.choices(parts, k=chance.randint(1, 7))).strip() for _ in range(25)]
    check_names(format, {name: name for name in names if name})


def crowded_run(count, name_length):
    recording = probe_run()
    space = start_program(recording, "app", 1, [f"f{n}".ljust(name_length, "<")
                                                for n in range(count)])
    for index in range(count):
        add_faults(recording, space, [index, index // 50], range(2 * index, 2 * index + 2))
    add_faults(recording, space, [0, 1], range(2 * count, 2 * count + 500))
    return recording


@pytest.mark.parametrize("format, parse, max_bytes", [
    ("markdown", parse_markdown, 65_536), ("html", parse_html, 2_000_000)])
def test_a_huge_document_is_cut_and_says_by_how_much(format, parse, max_bytes):
    crowded_run(4000, 250).save("a")
    text = pagein("report", "a", "--by", "function", "--format", format).stdout
    assert max_bytes * 0.9 < len(os.fsencode(text)) < max_bytes
    page = parse(text)
    left_out = re.search(r"It leaves out ([\d,]+) more rows", page.text())[1]
    assert len(page.tables()[0]) + int(left_out.replace(",", "")) == 4000

    text = pagein("check", "a", "--max-faults", 0, "--format", format, status=1).stdout
    assert len(os.fsencode(text)) < max_bytes
    page = parse(text)
    left_out = re.search(r"It leaves out ([\d,]+) more sections", page.text())[1]
    assert len(re.findall("faults: cause", page.text())) + int(left_out.replace(",", "")) == 4001


def test_a_huge_flame_graph_keeps_its_heaviest_frames_and_its_total():
    text = pagein("report", crowded_run(4000, 250).save("a"), "--format", "html").stdout
    page = parse_html(text)
    flame, owners = [json.loads(each.text()) for each in page.all("script") if each.attributes]
    assert len(os.fsencode(text)) < 2_000_000 and "report is cut" not in page.text()
    assert "leaves out 4,000 frames of fewer than 4 faults each" in page.text()
    assert [node[3] for node in flame["nodes"][:3]] == [8500, 600, 500]
    assert "leaves out 4,000 frames of less than 16.0 KiB each" in page.text()
    assert [node[3] // 4096 for node in owners["nodes"][:4]] == [8500, 8500, 600, 500]


def test_the_timeline_has_only_what_the_run_knows():
    def charts(recording):
        page = document("html", "report", recording.save("a"))
        return [caption.text() for caption in page.all("figcaption")]

    assert charts(touch_run()) == ["Memory touched", "First touches"]
    assert charts(troubled_run()) == 2 * [
        "Time waited", "Resident memory", "Brought into the page cache: none", "Faults"] + [
        "Resident memory by owner"]
    text = pagein("dump", touch_run().save("a")).stdout
    assert not list(document("html", "report", "-", input=text).all("figure"))
