"""The advice of a cold-start finding. Its commands are pasted into a shell."""

import json
import os
import re
from pathlib import Path

import pytest

from support.cold_runs import PAGES, WAIT_NS, cold_run, start_cold
from support.documents import HOSTILE, SECOND, document, probe_run, start_program
from support.format import PAGE, pb
from support.programs import PAGEIN, pagein, run
from support.sample_runs import BASE, report

ODD_WORDS = ["two  spaces", "it's", "$HOME `id` *", "", "new\nline", os.fsdecode(b"\xffa"), "```",
             "</code><b>", "x" * 120]


def paste(*lines):
    path = f"{PAGEIN.parent}:{os.environ['PATH']}"
    return run("bash", "-ec", "\n".join(lines), env={**os.environ, "PATH": path},
               errors="surrogateescape").stdout


def planned_paths(plan):
    return set(re.findall(r"(?m)^read (\S+)", Path(plan).read_text()))


@pytest.mark.parametrize("name", ["run", "-it's a\nrun"])
def test_the_commands_of_every_format_can_be_pasted(name):
    cold_run(["printf", "%s|", *ODD_WORDS]).save(name)
    source = f"./{name}"
    [finding] = report(source)["findings"]
    commands = finding["commands"]
    assert paste(*commands) == "".join(f"{word}|" for word in ODD_WORDS)
    assert planned_paths("printf.plan") == {"/opt/app"} and "Add the" not in finding["advice"]
    text = pagein("report", source).stdout
    assert re.findall(r"(?m)^ +(pagein prefetch .*)", text) == commands
    for format in "markdown", "html":
        page = document(format, "report", source)
        spans = [code.text().rstrip("\n") for code in page.all("code")]
        assert [span for span in spans if ".plan" in span] == commands


def test_one_start_is_singled_out_of_a_machine_without_its_arguments():
    recording = probe_run()
    start_program(recording, "idle", 5, ["main"])
    start_cold(recording, "earlier", 10, ["true"])
    recording.time_ns += 10 * SECOND
    space = start_cold(recording, "app", 10, ["true", "--password=hunter2"])
    start_cold(recording, "beside", 20, ["true"])
    recording.time_ns += 10 * SECOND
    recording.map(space, 2 * BASE, PAGE, "r", recording.file("/opt/later", size_bytes=PAGE))
    recording.event("minor", space, 2 * BASE, "read")
    findings = sorted(report(recording.save("run"))["findings"], key=lambda one: one["from_ns"])
    assert len(findings) == 3
    for finding, name in zip(findings, ["earlier", "app", "beside"]):
        paste(*finding["commands"])
        assert planned_paths("true.plan") == {f"/opt/{name}"}
        assert "hunter2" not in json.dumps(finding) and "Add the program's" in finding["advice"]


@pytest.mark.parametrize("name", list(HOSTILE)[::4])
def test_any_name_gives_a_plain_name_for_the_plan(name):
    [finding] = report(cold_run([name]).save("run"))["findings"]
    paste(finding["commands"][0])
    [plan] = Path().glob("*.plan")
    assert re.fullmatch(r"\w[\w.+-]*", plan.name)


def test_a_start_that_had_a_plan_gets_that_plan_made_again():
    recording = cold_run(["true", "word"])
    recording.header.command[:0] = b"/usr/bin/pagein prefetch run old.plan --".split()
    [finding] = report(recording.save("run"))["findings"]
    assert finding["commands"] == ["pagein prefetch make run -o old.plan",
                                   "pagein prefetch run old.plan -- true word"]


def test_a_run_from_a_pipe_has_no_name():
    with open(cold_run(["true"]).save("run")) as source:
        [finding] = json.loads(pagein("report", "-", "--json", stdin=source).stdout)["findings"]
    assert finding["commands"][0] == "pagein prefetch make RUN -o true.plan"
    assert "put its name for RUN" in finding["advice"]


@pytest.mark.parametrize("thread_count", [1, 4])
def test_threads_that_wait_at_once_save_that_time_once(thread_count):
    [finding] = report(cold_run(["true"], thread_count=thread_count).save("run"))["findings"]
    assert finding["waited_ns"] == thread_count * PAGES * WAIT_NS
    assert finding["saving_ns"] == pytest.approx(0.75 * PAGES * WAIT_NS, rel=0.01)
    assert "roughly 300 ms, and more if it also waits inside read()" in finding["advice"]


def test_a_start_of_many_processes_is_chosen_by_their_names():
    recording = probe_run()
    driver = recording.process(9, ["true", "secret"], origin=pb.ORIGIN_EXEC)
    for pid in range(10, 30):
        start_cold(recording, f"pass{pid}", pid, ["pass"], parent_space=recording.fork(driver, pid))
    start_cold(recording, "stranger", 99, ["stranger"])
    finding, _ = report(recording.save("run"))["findings"]
    assert "--process true --process pass " in finding["commands"][0]
    assert finding["commands"][1] == "pagein prefetch run true.plan -- true"
    paste(*finding["commands"])
    assert planned_paths("true.plan") == {f"/opt/pass{pid}" for pid in range(10, 30)}
