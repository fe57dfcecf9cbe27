import fcntl
import json
import os
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support.format import FILE_HEAD, PAGE, Run, pb
from support.programs import PAGEIN, events, pagein, require, run
from support.sample_runs import HEAP, MAIN, fault_run, load_program, touch_run


def test_csv_has_every_field_of_a_touch():
    rows = events(touch_run().save("run"))
    assert [row["event"] for row in rows] == ["touch"] * 4 + ["dirty"] + ["touch"] * 4
    assert {name: value for name, value in rows[2].items() if value} == {
        "pid": "100", "tid": "100", "event": "touch", "access": "read", "page": "0x404000",
        "ip": "0x401004", "instructions": "5", "time_ns": "1000016000", "function": "main",
        "mapping": "/opt/demo", "offset": "16384", "address": "0x404018", "space": "1",
        "variable": "table", "section": ".data", "page_count": "1", "count": "1"}
    assert rows[0]["instructions"] == "0"
    assert [row["page"] for row in rows if row["valgrind"]] == ["0x700000"]
    assert [rows[-1][name] for name in ("mapping", "offset", "function", "stack")] == [
        "[heap]", "", "parse(int, char)", "parse(int, char);main"]


def test_csv_has_the_kernels_fields():
    rows = events(fault_run().save("run"))
    assert {name: value for name, value in rows[0].items() if value} == {
        "event": "cache-add", "time_ns": "1000012000", "mapping": "/opt/demo", "offset": "8192",
        "pfn": "50", "page_count": "2", "count": "1"}
    assert rows[1]["latency_ns"] == "900000"
    assert [rows[4][name] for name in ("event", "pfn", "swap_slot", "swap_device", "reason")] == [
        "swap-out", "7", "20", "/dev/zram0", "kswapd"]


@pytest.mark.parametrize("make", [touch_run, fault_run])
def test_json_lines_agree_with_csv(make):
    def as_csv(value):
        if isinstance(value, list):
            return ";".join(frame["function"] for frame in value)
        return "" if value is None or value is False else "1" if value is True else str(value)

    path = make().save("run")
    lines = pagein("dump", path, "--format", "jsonl").stdout.splitlines()
    assert [{name: as_csv(value) for name, value in json.loads(line).items()}
            for line in lines] == events(path)


@pytest.mark.parametrize("name, in_csv, in_json", [
    ('a,"b"\nc\\d', None, None), ("é日本", None, None), ("=1+1", "'=1+1", None),
    ("+x", "'+x", None), (" -x,", "' -x,", None), ("@x", "'@x", None), ("\tx", "'\tx", None),
    ("a\x1b[2J", "a\\x1b[2J", None), (os.fsdecode(b"caf\xe9"), "caf\\xe9", "caf\\xe9")])
def test_names_stay_text(name, in_csv, in_json):
    recording = Run()
    space, _ = load_program(recording, name)
    recording.event("touch", space, MAIN, "exec", ip=MAIN)
    recording.save("run")
    with open("run.csv", "w") as out:
        out.write(pagein("dump", "run", "--format", "csv").stdout)
    loaded = run(require("sqlite3"), "-json", ":memory:", ".import --csv run.csv t",
                 "select mapping from t").stdout
    assert json.loads(loaded) == [{"mapping": in_csv or name}]
    line = pagein("dump", "run", "--format", "jsonl").stdout
    assert json.loads(line)["mapping"] == (in_json or name)


def test_names_stay_text_in_a_spreadsheet():
    names = ["=1+1", "+1", "-1", "@SUM(1)", "1e5", "007", "1/2", "12:30", "50%", "$5", "(3)", ".5",
             "TRUE", "false", "#N/A", "'quoted", 'a,"b";c', "é日本", "nan", "inf", "main", "2nd"]
    recording = Run()
    space, file = load_program(recording)
    for i, name in enumerate(names):
        recording.symbol(file, name, 0x1800 + i, 1)
        recording.event("touch", space, HEAP + i * PAGE, "read", ip=MAIN + 0x800 + i)
    Path("run.csv").write_text(pagein("dump", recording.save("run"), "--format", "csv").stdout)
    run(require("ssconvert"), "--export-type=Gnumeric_XmlIO:sax:0", "run.csv", "run.xml")
    cells = list(ElementTree.parse("run.xml").iterfind(".//{*}Cell"))

    def column(title):
        [number] = [cell.get("Col") for cell in cells if cell.text == title]
        return [(cell.get("ValueType"), cell.text) for cell in cells
                if cell.get("Col") == number][1:]

    text, number = "60", "40"
    assert column("function") == [(text, name) for name in names]
    assert column("page") == [(text, hex(HEAP + i * PAGE)) for i in range(len(names))]
    assert set(column("pid")) == {(number, "100")}


def test_text_numbers_each_process_through_an_exec():
    recording = Run(clock=pb.CLOCK_INSTRUCTIONS)
    parent, _ = load_program(recording)
    recording.event("touch", parent, MAIN, "exec", ip=MAIN)
    child = recording.fork(parent, 101, command=["demo", "a b"])
    recording.event("touch", child, HEAP + 5, "write", ip=MAIN + 10, instructions=7)
    recording.event("dirty", child, MAIN, "write", ip=MAIN)
    after = recording.process(101, ["other"], parent_space=child, origin=pb.ORIGIN_EXEC,
                              word_bits=32)
    recording.event("touch", after, 0x8000, "exec", ip=0x8004)
    recording.event("touch", parent, HEAP, "read", ip=MAIN, instructions=9)
    recording.event("touch", after, 0x9000, "read", ip=0x8004, instructions=1)
    recording.event("touch", parent, HEAP + PAGE, "read", ip=MAIN, instructions=10)
    assert pagein("dump", recording.save("run")).stdout == """\
   0 0x000000000000401000 C            0 0x401000: main (in /opt/demo)
==101== Command: demo 'a b'
   0 0x000000000000900000 D            7 0x40100A: main (in /opt/demo)
   1 0x0000008000 C            0 0x8004: ???
==100== Command: /opt/demo -v
   1 0x000000000000900000 D            9 0x401000: main (in /opt/demo)
==101== Command: other
   2 0x0000009000 D            1 0x8004: ???
==100==
   2 0x000000000000901000 D           10 0x401000: main (in /opt/demo)
"""


def test_text_never_passes_faults_off_as_touches():
    result = pagein("dump", fault_run().save("run"))
    assert result.stdout == ""
    assert "--format csv" in result.stderr


def test_damage_and_losses_follow_the_results():
    recording = touch_run()
    recording.loss(12, "the ring was full")
    assert "12 events were lost" in pagein("dump", recording.save("whole")).stderr
    result = pagein("dump", recording.save("cut", end=False), status=1)
    assert len(result.stdout.splitlines()) == 8
    assert "cut short" in result.stderr


def test_follow_prints_each_batch_as_it_comes():
    recording = Run()
    space, _ = load_program(recording)
    for page in range(2):
        recording.event("touch", space, HEAP + page * PAGE, "write", ip=MAIN)
        recording.flush()
    header, first, second, end = recording.frames()
    with open("run", "wb", buffering=0) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.write(FILE_HEAD + header + first)
        with subprocess.Popen([PAGEIN, "dump", "run", "--follow"], stdout=subprocess.PIPE) as dump:
            assert b"900000 D" in dump.stdout.readline()
            file.write(second + end)
            assert b"901000 D" in dump.stdout.read()
    assert dump.returncode == 0


def test_wrong_usage_and_a_full_disk():
    path = touch_run().save("run")
    assert "text, csv or jsonl" in pagein("dump", path, "--format", "xml", status=2).stderr
    result = run("sh", "-c", '"$0" dump run >/dev/full', PAGEIN, status=1)
    assert "No space left" in result.stderr
