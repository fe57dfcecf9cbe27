"""pagein.PID text files as a SOURCE."""

import gzip
import random
import re
from pathlib import Path

import pytest

from support.programs import PAGEIN, ROOT, events, pagein, run
from support.sample_runs import report, touch_run

SAMPLE = ROOT / "tests/samples/pagein.4242"
TEXT = SAMPLE.read_text()
LINES = TEXT.splitlines(keepends=True)
BANNER = "==77== pagein\n--77-- a warning\n==77== Command: ./t 'a b'\n==77==\n"


def save(content):
    Path("text").write_bytes(content.encode() if isinstance(content, str) else content)
    return "text"


def test_says_what_the_file_says_and_no_more():
    rows = events(SAMPLE)
    assert {name: value for name, value in rows[4].items() if value} == {
        "pid": "4242", "event": "touch", "page": "0x60000000", "ip": "0x10919e",
        "function": "main", "space": "1", "page_count": "1", "cycles": "474310798", "count": "1"}
    assert [row["function"] for row in rows] == [
        "_start", "_start", "", "main", "main", "apply(void (*)(int)) const", "(below main)", ""]
    assert [(row["mapping"], row["offset"]) for row in rows[5:]] == [
        ("", ""), ("/opt/my (old) libs/c.so", ""), ("", "")]
    result = report(SAMPLE)
    assert [(row["file"], row["touched_pages"], row["mapped_pages"])
            for row in result["files"]] == [
        (None, 5, None), ("/lib64/ld-linux-x86-64.so.2", 2, None),
        ("/opt/my (old) libs/c.so", 1, None)]
    assert (result["totals"]["code_touches"], result["run"]["duration_ns"]) == (5, None)


def test_the_first_layout():
    save("   0 0x      3000001000 C        58270 0x3000001080: _dl_start (in /lib64/ld-2.5.so)\n"
         "   1 0x          601000 D        60000 0x3000001090: (within /lib64/ld-2.5.so)\n")
    assert pagein("dump", "text").stdout == (
        "   0 0x000000003000001000 C        58270 0x3000001080: _dl_start (in /lib64/ld-2.5.so)\n"
        "   1 0x000000000000601000 D        60000 0x3000001090: ??? (in /lib64/ld-2.5.so)\n")


SPELLINGS = {
    "as written": TEXT,
    "CRLF": TEXT.replace("\n", "\r\n"),
    "CR": TEXT.replace("\n", "\r"),
    "byte-order mark": "\ufeff" + TEXT,
    "tabs": re.sub(" +", "\t", TEXT),
    "no-break spaces": TEXT.replace(" ", "\xa0"),
    "collapsed spaces": re.sub(" +", " ", TEXT).replace("\n ", "\n"),
    "upper case": re.sub("(?m)^[^:]*", lambda m: m[0].upper(), TEXT).replace("(in ", "(IN "),
    "lower case": re.sub("(?m)^[^:]*", lambda m: m[0].lower(), TEXT),
    "blank lines": "\n" + TEXT.replace("\n", "  \n\n"),
    "no last newline": TEXT.rstrip(),
    "banner": BANNER + TEXT + "==77== done\n",
    "gzip": gzip.compress(TEXT.encode()),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_text_back(spelling):
    result = pagein("dump", save(SPELLINGS[spelling]))
    assert (result.stdout, result.stderr) == (TEXT, "")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-32"])
def test_another_encoding_is_refused_and_never_misread(encoding):
    result = pagein("dump", save(TEXT.encode(encoding)), status=1)
    assert result.stdout == "" and "in UTF-8" in result.stderr


@pytest.mark.parametrize("command", ['cat text | "$0" dump -', '"$0" dump - <text',
                                     '"$0" dump <(cat text)', 'cat text | "$0" dump /dev/stdin'])
def test_every_kind_of_source_comes_through_a_pipe(command):
    for content in TEXT, SPELLINGS["gzip"], touch_run().encode():
        expected = pagein("dump", save(content)).stdout
        assert expected and run("bash", "-c", command, PAGEIN).stdout == expected


def test_valgrinds_own_code_is_marked_and_left_out():
    save(TEXT + "   8 0x4830000 C 5 0x4830010: ??? (in /usr/libexec/valgrind/vgpreload_core.so)\n")
    assert [row["page"] for row in events("text") if row["valgrind"]] == ["0x4830000"]
    assert report("text")["totals"]["touches"] == 8


def test_a_banner_names_the_process():
    [process] = report(save(BANNER + TEXT))["processes"]
    assert (process["pid"], process["command"]) == (77, ["./t", "a b"])


def test_several_processes():
    text = "".join(LINES[:2] + ["==9== Command: child\n", LINES[0], "==8== Command: parent\n",
                                LINES[2], "   3 0x0008048000 C            1 0x8048000: f\n"])
    assert pagein("dump", save(text)).stdout == text
    assert [(row["pid"], row["touches"]) for row in report("text")["processes"]] == [
        (8, 3), (9, 1), (8, 1)]
    assert len(report(save(TEXT + TEXT))["processes"]) == 2


def test_an_excerpt_keeps_its_numbers_and_says_what_is_missing():
    result = pagein("dump", save(LINES[3] + LINES[6]))
    assert result.stdout == LINES[3] + LINES[6]
    assert "5 events" in result.stderr


@pytest.mark.parametrize("line, problem", [
    ("hello", "a number"), ("2 4001000 C 1 0x1: f", "address"), ("2 0x1000 X 1 0x1: f", "C or D"),
    ("2 0x1000 C 1e3 0x1: f", "clock"), ("2 0x1000 C 1 0x1", "colon"),
    ("2 0x1" + "0" * 16 + " C 1 0x1: f", "address"), ("2 0x1000 C 1 0x1: f\0", "NUL")])
def test_a_bad_line_is_named_and_the_others_are_read(line, problem):
    text = "".join(LINES[:2] + [line + "\n"] + LINES[2:]).replace("\n", "\r\n")
    result = pagein("dump", save(text), status=1)
    assert result.stdout == TEXT
    assert "line 3 cannot be read" in result.stderr and problem in result.stderr
    assert "line 3" in report("text", status=1)["run"]["damage"]


def test_gzip_that_is_cut_short():
    result = pagein("dump", save(SPELLINGS["gzip"][:-30]), status=1)
    assert result.stdout and TEXT.startswith(result.stdout)
    assert "gzip data is cut short" in result.stderr


@pytest.mark.parametrize("content", [b"a,b\n1,2\n" * 500, b"x" * (3 << 20), BANNER, b"\xff"],
                         ids=["csv", "one line", "banner", "one byte"])
def test_a_file_that_is_neither_gets_one_message(content):
    result = pagein("report", save(content), status=1)
    assert result.stdout == "" and len(result.stderr.splitlines()) == 1
    assert "not a pagein recording, and as a pagein.PID text file" in result.stderr


def test_random_text_comes_back():
    """Few addresses have many descriptions, as when libraries take each other's places."""
    chance = random.Random(1)
    names = ["???", "f (a.c:1)", "f (a.c:2)", "g (in /a)", "g (in /b)", "h(int) (in /a)", "é",
             "(below main)"]
    text = "".join(
        f"{index:4} 0x{chance.randrange(1 << 52) << 12:018x} {chance.choice('CD')} "
        f"{chance.randrange(1 << chance.randint(1, 64)):12} "
        f"0x{chance.randrange(4) << 12 | chance.randrange(3):X}: {chance.choice(names)}\n"
        for index in range(30000))
    assert pagein("dump", save(text)).stdout == text
