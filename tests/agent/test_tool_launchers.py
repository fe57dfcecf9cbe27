"""Under the Valgrind tool, a launcher or a server runs and ends as it does untraced."""

import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from support.abilities import needs_root
from support.programs import PAGEIN, events, fixture, pagein, require, run
from support.sample_runs import report
from support.tool import TOOL, both_architectures, in_arena

RECORD = [PAGEIN, "record", "-o", "run.pagein", "--"]


def compare(*command, flags=(), mode=0o755, prefix=RECORD, status=7, **options):
    """Runs `./app`, alone and traced. Returns what only the traced run wrote to stderr."""
    results = []
    for words in [], prefix:
        os.chmod(shutil.copy(fixture("launcher", *flags), "app"), mode)
        results.append(run(*words, *command, status=status, **options))
    assert results[0].stdout == results[1].stdout and results[0].stderr == ""
    return results[1].stderr


def payload_names():
    return [row["function"] for row in in_arena(events("run.pagein"))]


@both_architectures
@pytest.mark.parametrize("scenario", [
    "memfd", "memfd-closed", "memfd-path", "self", "deleted", "named -sh", f"named {'long' * 50}"],
    ids=lambda scenario: scenario[:12])
def test_a_program_is_followed_however_it_is_started(scenario, bits):
    assert compare("./app", *scenario.split(), flags=[bits]) == ""
    assert payload_names() == ["payload"]


@pytest.mark.parametrize("scenario", ["memfd", "memfd-closed", "self", "deleted"])
def test_an_exec_that_is_not_followed_works(scenario):
    assert compare("./app", scenario, prefix=[*TOOL, "--pagein-out=run.pagein"]) == ""


@both_architectures
def test_a_program_that_waits_until_it_has_no_children_ends(bits):
    assert compare("./app", "reap", flags=[bits]) == ""


EXEC = r"""exec {$ARGV[0]} "first", ("a" x $ARGV[1]) x $ARGV[2]; print "$!\n"; exit 7"""


@pytest.mark.parametrize("prefix", [RECORD, [*TOOL, "--pagein-out=run.pagein"]],
                         ids=["followed", "not followed"])
@pytest.mark.parametrize("program, word_bytes, word_count, error", [
    ("/bin/true", 200_000, 1, "too long"), ("/bin/true", 100_000, 70, "too long"),
    ("missing", 0, 0, "No such"), ("windows", 0, 0, "No such"), ("folder", 0, 0, "denied"),
    ("endless", 0, 0, "Too many levels"), ("unloadable", 0, 0, "No such")])
def test_an_exec_that_the_kernel_refuses_returns(prefix, program, word_bytes, word_count, error):
    true = Path("/bin/true").read_bytes()
    for name, content in {"missing": b"#!/absent\n", "windows": b"#!/bin/sh\r\n",
                          "folder": b"#!/tmp\n", "endless": b"#!./endless\n",
                          "unloadable": true.replace(b"/ld-linux", b"/ld-other", 1)}.items():
        Path(name).write_bytes(content)
        os.chmod(name, 0o755)
    command = require("perl"), "-e", EXEC, os.path.abspath(program), word_bytes, word_count
    alone, traced = (run(*words, *command, status=7).stdout for words in ([], prefix))
    assert error in alone and traced == alone


@pytest.mark.parametrize("script", [
    r"cp /bin/true arm; printf '\267' | dd of=arm bs=1 seek=18 conv=notrunc status=none; ./arm",
    "head -c 200 /bin/true >cut; chmod +x cut; ./cut",
    "cp /bin/echo ./-x; PATH=:$PATH perl -e 'exec {q(-x)} qw(first second)'",
    "ulimit -v 100000; exec /bin/echo fits", "ulimit -f 0; /bin/echo fits"],
    ids=["foreign", "cut", "dash", "address space", "file size"])
def test_a_program_that_valgrind_cannot_start_ends_as_it_does_alone(script):
    alone, traced = (run(*words, "bash", "-c", f"({script}); echo $?").stdout
                     for words in ([], RECORD))
    assert traced == alone


def test_strace_ends():
    result = run(*TOOL, "--pagein-out=run.pagein", require("strace"), "-c", "sh", "-c", "exit 7",
                 status=7)
    assert "execve" in result.stderr


@pytest.mark.parametrize("launcher", [[], ["env"]], ids=["command", "child"])
def test_a_chain_of_scripts_gets_the_kernels_arguments(launcher):
    lines = {"inner": '#!/bin/sh\necho "$0" "$@"; exit 7', "middle": "#! ./inner  two words \t",
             "outer": "#!./middle"}
    for name, text in lines.items():
        Path(name).write_text(text + "\n")
        os.chmod(name, 0o755)
    assert compare(*launcher, "./outer", "a") == ""
    assert report("run.pagein")["run"]["command"] == [*launcher, "./outer", "a"]
    assert "middle" in pagein("footprint", "run.pagein").stdout


@pytest.fixture
def open_folder(monkeypatch):
    needs_root("change the user and the root")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        monkeypatch.chdir(folder)
        monkeypatch.setenv("TMPDIR", os.path.abspath("sticky"))
        os.mkdir("sticky")
        os.chmod("sticky", 0o1777)
        yield


@pytest.mark.parametrize("scenario", ["nobody-forks", "jail-forks"])
def test_a_fork_after_giving_up_rights(open_folder, scenario):
    assert compare("./app", scenario) == ""
    assert len(report("run.pagein")["processes"]) == 2 and not os.listdir("sticky")


def test_an_exec_after_dropping_root(open_folder):
    said = compare("./app", "nobody")
    # That user may be unable to reach this build's folder.
    assert payload_names() == ["payload"] if not said else "no tool for it" in said
    assert not os.listdir("sticky")


@pytest.mark.parametrize("scenario, mode, cause", [
    ("jail", 0o755, "had no Valgrind"), ("nobody", 0o711, "cannot be read")])
def test_a_program_out_of_valgrinds_reach_runs_and_is_a_loss(open_folder, scenario, mode, cause):
    # At the usual address, the program's heap could start in the arena.
    flags = ["-static", "-Wl,-Ttext-segment=0x38000000"]
    assert cause in compare("./app", scenario, flags=flags, mode=mode)
    assert [cause in loss["cause"] for loss in report("run.pagein")["losses"]] == [True]


def test_a_temporary_folder_that_does_not_exist():
    assert compare("env", "TMPDIR=/nonexistent", "sh", "-c", "./app payload; exit") == ""
    assert payload_names() == ["payload"]


def test_600_threads():
    assert compare("./app", "threads", 600, status=0) == ""
    assert [row["exit_status"] for row in report("run.pagein")["processes"]] == [0]


def test_a_run_that_valgrind_gives_up_does_not_blame_sigkill():
    said = run(*TOOL, "--pagein-out=run.pagein", "--max-threads=20", fixture("launcher"), "threads",
               30, status=1).stderr
    assert said.count("\n") == 1 and "more than 19 threads" in said
    assert "its recorder gave up" in pagein("report", "run.pagein").stdout


def test_an_instruction_that_valgrind_lacks_is_named():
    said = run(*RECORD, fixture("launcher"), "avx512", status=-signal.SIGILL).stderr
    assert "AVX-512" in said and "--native" in said
    assert "AVX-512" in report("run.pagein")["losses"][0]["cause"]
    assert "pagein:" not in run(*RECORD, fixture("launcher"), "undefined",
                                status=-signal.SIGILL).stderr
