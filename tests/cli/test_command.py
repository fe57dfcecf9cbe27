"""Every subcommand that runs the user's command lets it start and end as it does alone."""

import os
import resource
import signal
import subprocess
from pathlib import Path

import pytest

from support.programs import PAGEIN, ROOT, fixture, pagein, require, run, wait_for

WRAPPERS = {
    "valgrind": ["record", "-o", "run.pagein"],
    "native": ["record", "--native", "-o", "run.pagein"],
    "files": ["record", "--files", "-o", "run.pagein"],
    "functions": ["record", "--functions", "-o", "run.pagein"],
    "huge": ["huge", "run", "--report"],
    "prefetch": ["prefetch", "run", str(ROOT / "tests/samples/version-1.plan")],
}
WAITS = ["sh", "-c", "echo $$ >pid; read line"]


@pytest.fixture(params=WRAPPERS)
def wrapper(request):
    return [PAGEIN, *WRAPPERS[request.param], "--"]


@pytest.fixture
def start():
    started = []

    def start(*words):
        process = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                   process_group=0, text=True)
        started.append(process)
        return process, int(wait_for(lambda: Path("pid").exists() and Path("pid").read_text(),
                                     "the command to start"))

    yield start
    for process in started:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


def interrupt_a_script(start, *words):
    shell, _ = start("bash", "-c", '"$@"; echo went on', "bash", *words)
    os.killpg(shell.pid, signal.SIGINT)
    assert shell.wait(60) == -signal.SIGINT and "went on" not in shell.stdout.read()


def test_ctrl_c_stops_the_script_around_it(wrapper, start):
    interrupt_a_script(start, *wrapper, *WAITS)


def test_ctrl_c_stops_the_script_around_coldstart(start):
    interrupt_a_script(start, PAGEIN, "coldstart", "--", "sh", "-c", "echo $$ >pid; exec sleep 60")


def test_ctrl_c_stops_the_script_around_a_check_and_leaves_nothing(start, monkeypatch):
    require("bwrap")
    pagein(*WRAPPERS["files"], "--", "sh", "-c", "sleep 0")
    Path("outside").touch()
    Path("scratch").mkdir()
    monkeypatch.setenv("TMPDIR", os.path.abspath("scratch"))
    interrupt_a_script(start, PAGEIN, "footprint", "run.pagein", "--check", "--", "sh", "-c",
                       "test -e outside && echo $$ >pid && exec sleep 60")
    assert not os.listdir("scratch")


def test_a_crash_is_passed_on_without_a_core_of_our_own(wrapper):
    def allow_cores():
        most = resource.getrlimit(resource.RLIMIT_CORE)[1]
        resource.setrlimit(resource.RLIMIT_CORE, (most, most))

    process = subprocess.Popen([*wrapper, "sh", "-c", "ulimit -c 0; kill -QUIT $$"],
                               preexec_fn=allow_cores)
    end = os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    assert (end.si_code, process.wait()) == (os.CLD_KILLED, -signal.SIGQUIT)


def test_an_exit_status_above_128_is_no_signal(wrapper):
    run(*wrapper, "sh", "-c", "exit 130", status=130)


@pytest.mark.parametrize("number", [signal.SIGALRM, signal.SIGRTMIN + 3])
def test_a_signal_to_pagein_alone_reaches_the_command(wrapper, start, number):
    process, _ = start(*wrapper, "sh", "-c",
                       f"trap 'exit 9' {number}; echo $$ >pid; while :; do sleep 0.05; done")
    process.send_signal(number)
    assert process.wait(60) == 9


@pytest.mark.parametrize("name", [name for name in WRAPPERS if name != "prefetch"])
def test_a_signal_to_the_parent_does_not_come_back(name):
    """`prefetch run` becomes the command, so it is no parent."""
    run(PAGEIN, *WRAPPERS[name], "--", "sh", "-c", "kill -USR1 $PPID; sleep 0.1")


def test_ctrl_z_stops_both(wrapper, start):
    process, pid = start(*wrapper, *WAITS)
    os.killpg(process.pid, signal.SIGTSTP)
    for each in process.pid, pid:
        wait_for(lambda: Path(f"/proc/{each}/stat").read_text().rsplit(") ", 1)[1][0] in "tT",
                 "a stop", timeout=10)
    os.killpg(process.pid, signal.SIGCONT)
    process.communicate("\n", timeout=60)
    assert process.returncode == 0


def test_the_command_inherits_what_it_would_alone(wrapper):
    def prepare():
        for number in signal.SIGHUP, signal.SIGINT, signal.SIGCHLD, signal.SIGTRAP:
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGTERM])
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, 900))
        os.nice(3)
        os.umask(0o27)
        os.dup2(1, 7)
        os.close(0)

    program = fixture("inherits")
    options = {"preexec_fn": prepare, "close_fds": False}
    assert run(*wrapper, program, **options).stdout == run(program, **options).stdout
