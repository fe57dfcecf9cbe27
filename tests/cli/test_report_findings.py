"""What `pagein report` puts first, and which rows its tables leave out or share."""

import random
import re

import pytest

from support.documents import (SECOND, add_faults, document, named_run, probe_run, start_program,
                               troubled_run)
from support.format import pb
from support.programs import pagein
from support.sample_runs import report, touch_run


def test_the_json_of_findings():
    result = report(troubled_run().save("run"))
    kill, stall = result["findings"]
    assert list(kill) == list(stall) == ["kind", "text", "advice", "from_ns", "until_ns",
                                         "waited_ns", "victims", "culprit", "evidence", "stacks",
                                         "owners", "commands", "saving_ns"]
    assert (stall["commands"], stall["saving_ns"]) == ([], None)
    assert (stall["kind"], stall["waited_ns"], stall["culprit"], stall["stacks"]) == (
        "stall", 5 * SECOND, None, [])
    assert stall["victims"] == [
        {"pid": 10, "name": "server", "cgroup": "/web", "waited_ns": 5 * SECOND}]
    assert [round((stall[end] - result["run"]["start_time_ns"]) / SECOND)
            for end in ("from_ns", "until_ns")] == [10, 20]
    assert kill["culprit"] == {"pid": 20, "name": "hog", "cgroup": "/batch", "file": None}
    [stack] = kill["stacks"]
    assert (stack["pid"], stack["name"], stack["size_bytes"]) == (20, "hog", 4 << 20)
    assert stack["frames"] == result["stacks"][0]["frames"] and len(stack["frames"]) == 12
    waiting = result["waiting"]
    assert waiting["waited_ns"] == 5 * SECOND + result["totals"]["latency_ns"]
    assert waiting["verdict"] is waiting["pressure_some_ns"] is waiting["pressure_full_ns"] is None
    assert report("run", "--by", "finding") == result["findings"]


def test_the_text_opens_with_the_findings():
    kill, stall = report(troubled_run().save("run"))["findings"]
    text = pagein("report", "run").stdout
    assert text.startswith("1. OOM kill\n") and text.splitlines()[1] == f"   {kill['text']}"
    assert re.search(r"4.0 MiB +20 +hog +grow +/opt/hog\n +step0 ", text)
    assert re.search(r"step6 .*\n +\(4 more callers\)\n   Try: ", text)
    assert f"\n\n2. Stall: 5.0 s waited\n   {stall['text']}\n" in text
    assert text.index(stall["advice"]) < text.index("Recorded")


def test_only_the_first_findings_are_in_the_report_and_all_in_their_view():
    assert len(report(named_run([f"app{n}" for n in range(12)]).save("run"))["findings"]) == 12
    text = pagein("report", "run").stdout
    assert text.count(". Stall") == 10 and "first 10 of 12 findings" in text
    assert pagein("report", "run", "--by", "finding").stdout.count(". Stall") == 12


def test_a_healthy_run_says_so_first():
    result = report(troubled_run(has_trouble=False).save("run"))
    assert result["findings"] == []
    assert pagein("report", "run").stdout.splitlines()[0] == result["waiting"]["verdict"]


def test_a_run_that_cannot_be_judged_has_no_figures_of_waiting():
    result = report(touch_run().save("run"))
    verdict = result["waiting"].pop("verdict")
    assert result["findings"] == [] and "--native" in verdict
    assert result["waiting"] == {"waited_ns": None, "unexplained_ns": None, "remarks": [],
                                 "pressure_some_ns": None, "pressure_full_ns": None}
    text = pagein("report", "run").stdout
    assert text.startswith("/opt/demo -v\n") and text.count(verdict) == 1
    assert verdict in pagein("report", "run", "--by", "finding").stderr


def process_table(source):
    """The rows by their commands, and the note on what is left out."""
    page = document("markdown", "report", source)
    [table] = [table for table in page.tables() if "Command" in table[0]]
    return ({row["Command"]: row for row in table},
            re.search(r"Processes\n(?:\((.*)\))?", page.text())[1])


def test_short_lived_processes_share_a_row_and_a_reader_of_files_is_seen():
    recording = probe_run()
    server = start_program(recording, "server", 1, ["main"])
    add_faults(recording, server, [0], range(5000))
    for pid in range(10, 15):
        space = start_program(recording, "grep", pid, ["main"])
        if pid == 10:
            recording.exit(space, ending="exec")
            space = start_program(recording, "grep", pid, ["main"], origin=pb.ORIGIN_EXEC,
                                  parent_space=space)
        add_faults(recording, space, [0], range(100))
        recording.exit(space, *((9, "signal") if pid == 14 else ()))
    for pid in range(20, 40):
        add_faults(recording, start_program(recording, f"idle{pid}", pid, ["main"]), [0], range(49))
    reader = start_program(recording, "md5sum", 50, ["main"])
    file = recording.file("/data/tar")
    for page in range(0, 2560, 512):
        recording.event("cache-add", reader, frame=(9 << 20) + page, file=file, file_page=page,
                        extra_pages=511)
    recording.time_ns += 100 * SECOND
    recording.mark(server, "end")

    rows, note = process_table(recording.save("run"))
    assert {command: (row["PID"], row["Minor"], row["Cache fill"], row["End"])
            for command, row in rows.items()} == {
        "server": ("1", "5,000", "", "running"), "grep (4 processes)": ("", "400", "", "various"),
        "grep": ("14", "100", "", "killed by SIGKILL"),
        "md5sum": ("50", "0", "10.0 MiB", "running")}
    assert note == "top 4 of 24 rows; 20 round to nothing; all with --by process"
    processes = report("run")["processes"]
    assert len(processes) == 28 == len(
        pagein("report", "run", "--by", "process").stdout.splitlines()[1:])
    assert [row["cache_fill_bytes"] for row in processes] == [0] * 27 + [10 << 20]


def test_a_run_without_the_page_cache_does_not_know_who_filled_it():
    recording = probe_run(facts=1 << pb.FACT_FAULTS)
    recording.process()
    assert report(recording.save("run"))["processes"][0]["cache_fill_bytes"] is None


@pytest.mark.parametrize("seed", range(4))
def test_shared_rows_add_up_to_their_processes(seed):
    chance, recording, wanted = random.Random(seed), probe_run(), {}
    for pid in range(1, 41):
        name, count = chance.choice("abcde"), chance.randint(20, 60)
        space = start_program(recording, name, pid, ["main"])
        add_faults(recording, space, [0], range(count))
        recording.exit(space)
        wanted.setdefault(name, []).append(count)
    rows, note = process_table(recording.save("run"))
    assert note is None
    assert {command: int(row["Minor"]) for command, row in rows.items()} == {
        name + f" ({len(counts)} processes)" * (len(counts) > 1): sum(counts)
        for name, counts in wanted.items()}
