"""A program under `pagein huge run` does what it does without."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.huge import MIB, heaps, measurements, needs_madvise_mode
from support.programs import PAGEIN, fixture, pagein, run

pytestmark = needs_madvise_mode

STATIC = "is statically linked"


def huge_run(*words, **options):
    return pagein("huge", "run", "--", *words, **options)


@pytest.fixture
def static():
    return fixture("heaps", "-static")


def test_messages_stay_out_of_output_that_is_captured(static):
    capture = f"import subprocess; print(subprocess.getoutput('{static} nothing'))"
    for words in ["sh", "-c", f'echo "$({static} nothing 2>&1)"'], [sys.executable, "-c", capture]:
        result = huge_run(*words)
        assert result.stdout == "\n" and result.stderr.count(STATIC) == 1


def test_messages_stay_out_of_a_file_that_took_the_place_of_stderr(static):
    huge_run(sys.executable, "-c", "import os; os.close(2); data = open('data', 'w'); "
             f"assert data.fileno() == 2; os.execv('{static}', ['x', 'nothing'])")
    assert Path("data").read_text() == ""


def test_a_message_that_nobody_reads_does_not_end_the_program(static):
    reader, writer = os.pipe()
    os.close(reader)
    status = subprocess.call([PAGEIN, "huge", "run", "env", static, "nothing"], stderr=writer)
    os.close(writer)
    assert status == 0


@pytest.mark.parametrize("bits", [64, 32])
@pytest.mark.parametrize("way", ["execl", "execlp", "execle", "fexecve", "execveat"])
def test_every_exec_is_checked_and_passes_its_words_on(static, bits, way):
    starter = [fixture("starter", f"-m{bits}"), way]
    assert STATIC in huge_run(*starter, static, "a", "b").stderr
    words = ["sh" if way == "execlp" else "/bin/sh", "-c", 'echo "$0 $# $ONLY"']
    result = huge_run(*starter, *words)
    assert result.stdout == run(*starter, *words).stdout
    assert ("without pagein's LD_PRELOAD" in result.stderr) == (way == "execle")
    missing = [*starter, "/no/such", "a", "b"]
    assert huge_run(*missing, status=1).stderr == run(*missing, status=1).stderr


@pytest.mark.parametrize("bits", [64, 32])
def test_a_block_that_grows_by_small_steps_is_seldom_copied(bits):
    assert int(huge_run(heaps(bits), "creep", 256 * MIB, 4096).stdout) <= 12


@pytest.mark.parametrize("where", [[], ["thread"]], ids=["main", "thread"])
def test_zeroed_blocks_take_no_memory_until_they_are_used(where):
    [memory] = measurements(huge_run(heaps(), *where, "reserve", 300 * MIB, 30 * MIB,
                                     "measure").stdout)
    assert memory.anonymous < 48 * MIB


@pytest.mark.parametrize("limit, steps, is_named", [
    ("-d 200000", ["thread", "fill", 1, 64] * 4 + ["map", 100 * MIB, MIB], True),
    ("-v 300000", ["thread", "fork", "map", 150 * MIB, MIB], True),
    ("-v 400000", ["grow", 136 * MIB, MIB, "map", 200 * MIB, MIB], False),
    ("-v 260000", ["grow", 200 * MIB, MIB], False),
])
def test_what_fits_a_limit_still_does(limit, steps, is_named):
    command = ["sh", "-c", f'ulimit {limit}; exec "$@"', "sh", heaps(), *steps]
    run(*command)
    assert (f"ulimit {limit[:2]}" in huge_run(*command).stderr) == is_named
