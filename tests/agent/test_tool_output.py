"""The tool's options, its text files, the names in its recordings, and `pagein record`."""

import os
import re
import shutil
from pathlib import Path

import pytest

from support import format as recording
from support.programs import BUILD, ROOT, events, fixture, pagein, run
from support.sample_runs import report
from support.tool import TOOL, VALGRIND, both_architectures, record

LINE = re.compile(r"([ \d]{3}\d+) 0x([0-9a-f]+) ([CD]) ([ \d]{11}\d+) 0x[0-9A-F]+: (.+)")


def take_text_file():
    (path,) = Path().glob("pagein.*")
    text = path.read_text()
    path.unlink()
    return text


@both_architectures
def test_the_default_output_is_text(bits):
    run(*TOOL, fixture("named", bits))
    lines = [LINE.fullmatch(line) for line in take_text_file().splitlines()]
    assert [int(line[1]) for line in lines] == list(range(len(lines)))
    assert {len(line[2]) for line in lines} == {18 if bits == "-m64" else 10}
    cycles = [int(line[4]) for line in lines]
    assert cycles[0] == 0 and cycles == sorted(cycles) and cycles[-1] > 1000000
    source = (ROOT / "tests/fixtures/named.c").read_text().splitlines()
    write = next(number for number, line in enumerate(source, 1) if "the write" in line)
    assert ("D", f"inner (named.c:{write})") in [line.group(3, 5) for line in lines]


@both_architectures
def test_the_instruction_clock_repeats_and_dump_agrees(bits):
    command = ["setarch", "-R", *TOOL, "--pagein-clock=instructions"]
    texts = []
    for _ in range(2):
        run(*command, fixture("named", bits))
        texts.append(take_text_file())
    run(*command, "--pagein-out=run.pagein", fixture("named", bits))
    assert texts[0] == texts[1] == pagein("dump", "run.pagein").stdout


def test_each_process_has_its_text_file():
    pids = run(*TOOL, "sh", "-c", "echo $$; true & echo $!; wait").stdout.split()
    assert sorted(os.listdir()) == sorted(f"pagein.{pid}" for pid in pids)


def test_the_output_name_expands(monkeypatch):
    monkeypatch.setenv("PART", "a b")
    pid = run(*TOOL, "--pagein-out=%q{PART}.%p", "sh", "-c", "echo $$").stdout.strip()
    assert os.listdir() == [f"a b.{pid}"]


@pytest.mark.parametrize("script", ['"$@" --pagein-out=/dev/stdout true | cat >run.pagein',
                                    '"$@" --pagein-out=/dev/fd/7 true 7>run.pagein'])
def test_the_output_may_be_an_inherited_descriptor(script):
    assert run("sh", "-c", script, "sh", *TOOL).stderr == ""
    assert report("run.pagein")["run"]["command"] == ["true"]


@both_architectures
def test_data_is_named_and_valgrinds_pages_are_marked(bits):
    rows = record(fixture("named", bits))
    assert [(row["access"], row["variable"], row["section"]) for row in rows
            if row["function"] == "inner"] == [
        ("exec", "", ".text"), ("write", "counters", ".bss"), ("read", "settings", ".data")]
    marked = {Path(row["mapping"]).name for row in rows if row["valgrind"]}
    assert any(name.startswith("vgpreload_core") for name in marked)
    assert all(name.startswith(("vgpreload_core", "pagein-")) for name in marked)
    assert not any("vgpreload" in row["file"] for row in report("run.pagein")["files"])


@both_architectures
def test_call_stacks(bits):
    record("--pagein-stacks=3", fixture("named", bits))
    stacks = {tuple(frame["function"] for frame in row["frames"]): row["touches"]
              for row in report("run.pagein", "--by", "stack")}
    assert stacks["inner", "outer", "main"] == 3


@both_architectures
def test_data_uses(bits):
    program = fixture("named", bits, "-no-pie")
    plain = record(program)
    watched = record("--pagein-data=yes", program)
    assert [row["instructions"] for row in watched if row["mapping"] == str(program)] == [
        row["instructions"] for row in plain if row["mapping"] == str(program)]
    start = {line.split()[2]: int(line.split()[0], 16)
             for line in run("nm", "--defined-only", program).stdout.splitlines()}
    assert [(name, use.address - start[name], use.size_bytes, use.written)
            for use in recording.read("run.pagein").notes("data_use")
            for name in ["counters", "settings"] if 0 <= use.address - start[name] < 16384] == [
        ("counters", 8192, 1, True), ("settings", 8192, 1, False)]


def test_a_deleted_library_keeps_its_names():
    shutil.copy(fixture("named", "-shared", "-fPIC"), "gone.so")
    rows = record(fixture("named", "-m64"), "./gone.so")
    assert {row["function"] for row in rows
            if row["mapping"].endswith("gone.so") and row["access"] == "exec"} >= {"outer", "inner"}


def test_no_symbols():
    rows = record("--pagein-symbols=no", fixture("named", "-m64"))
    assert not recording.read("run.pagein").notes("symbol")
    assert any(row["mapping"].endswith("/named") for row in rows)


@pytest.mark.parametrize("option, cause", [
    ("--pagein-stacks=many", "whole number"),
    ("--pagein-stacks=257", "0 to 256"),
    ("--pagein-interval=-1", "whole number"),
    ("--pagein-clock=wall", "cycles or instructions"),
    ("--pagein-host=", "a value"),
    ("--pagein-hots=x", "one of pagein's options"),
])
def test_a_wrong_option(option, cause):
    result = run(*TOOL, option, "touch", "ran", status=2)
    (message,) = result.stderr.splitlines()
    assert option in message and cause in message and os.listdir() == []


def test_an_unwritable_place_stops_the_run_before_it_starts():
    for result in [run(*TOOL, "--pagein-out=absent/run", "echo", "ran", status=1),
                   pagein("record", "-o", "absent/run", "echo", "ran", status=1),
                   run(*TOOL, "echo", "ran", status=1, cwd="/proc")]:
        (message,) = result.stderr.splitlines()
        assert "cannot write" in message and result.stdout == ""


def test_record_keeps_the_commands_streams_status_and_words():
    script = 'read -r word; echo "$word"; echo to-stderr >&2; /bin/true; exit 3'
    result = pagein("record", "-o", "100%p", "--label", "a\tlabel", "--", "sh", "-c", script, "",
                    "é", input="in\n", status=3)
    assert (result.stdout, result.stderr) == ("in\n", "to-stderr\n")
    summary = report("100%p")
    assert summary["run"]["command"] == ["sh", "-c", script, "", "é"]
    assert summary["run"]["label"] == "a\tlabel"
    assert "true" in [process["name"] for process in summary["processes"]]


def test_record_waits_for_background_children():
    pagein("record", "--", "sh", "-c", "(sleep 0.3; exec /bin/true) >&- 2>&- &")
    assert "true" in [process["name"] for process in report("run.pagein")["processes"]]


def test_record_of_a_missing_command():
    assert "no-such-command" in pagein("record", "-o", "x", "no-such-command", status=127).stderr
    assert os.listdir() == []


def test_an_installed_tree_works_wherever_it_is_moved(monkeypatch):
    run("cmake", "--install", BUILD, "--prefix", "first")
    os.rename("first", "a b")
    program = Path("a b/bin/pagein").resolve()
    folder = run(program, "valgrind-lib").stdout.strip()
    assert folder == str(Path("a b/libexec/pagein").resolve())
    assert Path("a b/include/pagein.h").exists()
    os.rename("a b", "second")
    monkeypatch.delenv("VALGRIND_LIB")
    os.symlink("second/bin/pagein", "link")
    run("./link", "record", "-o", "run.pagein", "true")
    assert any(row["mapping"].endswith("/true") for row in events("run.pagein"))


def test_a_system_wide_install_links_the_tool_into_valgrinds_folder(monkeypatch):
    monkeypatch.setenv("DESTDIR", os.getcwd())
    run("cmake", "--install", BUILD, "--prefix", "/usr/local")
    (link,) = (path for path in Path().rglob("pagein-amd64-linux") if path.is_symlink())
    assert Path("/", link.parent, "none-amd64-linux").exists()
    for file in Path("/", link.parent).iterdir():
        if not file.name.startswith("pagein-"):
            (link.parent / file.name).symlink_to(file)
    monkeypatch.setenv("VALGRIND_LIB", str(link.parent.resolve()))
    run(VALGRIND, "--tool=pagein", "true")
    assert "_start" in take_text_file()
