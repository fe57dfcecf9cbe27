"""Under ptrace, a program runs and ends as it does alone, and the run says what it missed."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.abilities import lacks, needs
from support.probe import PROBE
from support.programs import fixture, pagein, require, run
from support.sample_runs import report

as_root = needs(os.geteuid() == 0, "root")
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}


class Recorder:
    def __init__(self, subject):
        self.subject = subject
        self.words = [PROBE, f"--{subject}", "-o", "run.pagein", "--"]

    def compare(self, *command, prefix=(), **options):
        """Runs a command alone and traced, and returns the traced result if they agree."""
        options.update(status=None, input="\n", timeout=60)
        alone = run(*prefix, *command, **options)
        traced = run(*prefix, *self.words, *command, **options)
        assert (traced.returncode, traced.stdout) == (alone.returncode, alone.stdout), traced.stderr
        return traced

    def read(self):
        """Whether the run shows the fixture's witness(), and what the reader warns of."""
        if self.subject == "files":
            result = pagein("footprint", "run.pagein", "--json", status=None)
            return "/etc/passwd" in result.stdout, result.stderr
        result = pagein("report", "run.pagein", "--by", "function")
        return " witness " in result.stdout, result.stderr


@pytest.fixture(params=["functions", "files"])
def recorder(request):
    return Recorder(request.param)


@pytest.fixture
def open_folder(recorder, monkeypatch):
    """Any user may use the working directory, and the copy of the probe in it."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        monkeypatch.chdir(folder)
        recorder.words[0] = shutil.copy(PROBE, folder)
        yield folder


def meddles(bits="-m64"):
    return fixture("meddles", bits)


@pytest.mark.parametrize("bits", ["-m64", "-m32"])
@pytest.mark.parametrize("mode", ["race", "suspends"])
def test_the_programs_sigtrap_handler_survives_breakpoints(mode, bits):
    result = Recorder("functions").compare(meddles(bits), mode)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("mode", ["sandboxed", "crowd", "headless", "from_memory",
                                  pytest.param("drops_root", marks=as_root)])
def test_programs_that_are_recorded_whole(recorder, mode):
    assert recorder.compare(meddles(), mode).returncode == 0
    has_witness, warnings = recorder.read()
    assert has_witness and "a process" not in warnings and "lost" not in warnings


@as_root
def test_a_fork_in_a_chroot(recorder):
    assert recorder.compare(meddles(), "jailed").stdout == "0\n"


def test_a_script_whose_interpreter_is_a_script(recorder):
    Path("inner").write_text('#!/bin/sh\necho "$@"\n')
    Path("outer").write_text(f"#!{os.getcwd()}/inner option\n")
    run("chmod", "+x", "inner", "outer")
    assert recorder.compare("./outer", "a").stdout == "option ./outer a\n"


@pytest.mark.parametrize("bits", ["-m64", "-m32"])
@pytest.mark.parametrize("mode, cause, goes_on", [
    ("untraced", "untraceable child", False), ("checks_for_debugger", "debugger", False),
    ("debugs", "debugger", True), ("attaches", "debugger", True)])
def test_a_process_is_let_go_for_another_tracer(recorder, mode, cause, goes_on, bits):
    result = recorder.compare(meddles(bits), mode)
    assert result.returncode == 0 and "-1" not in result.stdout and cause in result.stderr
    has_witness, warnings = recorder.read()
    assert has_witness == goes_on and cause in warnings


@as_root
def test_a_debugger_in_another_pid_namespace(recorder):
    result = recorder.compare("unshare", "--pid", "--fork", meddles(), "attaches")
    assert result.stdout.startswith("0\n")


def test_strace_works(recorder):
    result = recorder.compare(require("strace"), "-qfo", "calls", "sh", "-c", "cat /etc/passwd")
    assert result.returncode == 0 and "/etc/passwd" in Path("calls").read_text()


@pytest.mark.parametrize("sanitizer", ["address", "leak"])
def test_a_leak_check_gives_its_own_verdict(recorder, sanitizer):
    Path("app.c").write_text("""#include <stdlib.h>
        int main(int count, char **words) { while (--count) *words = malloc(77); *words = 0; }""")
    run("gcc", f"-fsanitize={sanitizer}", "app.c", "-o", "app")
    assert recorder.compare("./app").returncode == 0
    leaky = recorder.compare("./app", *"abcdefgh")
    assert leaky.returncode != 0 and "detected memory leaks" in leaky.stderr


@as_root
@pytest.mark.parametrize("launcher", [[], ["sh", "-c", '"$@"; cat /etc/passwd', "sh"]])
@pytest.mark.parametrize("grant, sign", [
    ("chmod u+s", "user 0"), ("chmod g+s", "group 0"), ("setcap cap_sys_chroot+ep", "chroot 0")])
def test_a_program_keeps_the_rights_of_its_file(recorder, open_folder, grant, sign, launcher):
    tool, argument = grant.split()
    run(require(tool), argument, shutil.copy(meddles(), "app"))
    Path("script").write_text(f"#!{open_folder}/app shows_rights\n")
    os.chmod("script", 0o755)
    if sign not in run("./script", **NOBODY).stdout:
        lacks("a temporary folder that honours set-id bits")
    command = [*launcher, "./script"] if launcher else ["./app", "shows_rights"]
    assert "set-id bits or capabilities" in recorder.compare(*command, **NOBODY).stderr
    assert "set-id bits or capabilities" in recorder.read()[1]


@as_root
def test_root_in_a_container_follows_a_server_that_drops_root(recorder, open_folder):
    result = recorder.compare(meddles(), "drops_root", prefix=[
        require("setpriv"), "--bounding-set=-sys_ptrace", "env", "ASAN_OPTIONS=detect_leaks=0"])
    assert result.stdout == "65534\n0\n" and "changed its user" in recorder.read()[1]


def test_a_daemon_without_its_main_thread_is_left_running():
    recorder = Recorder("functions")
    with subprocess.Popen([*recorder.words, meddles(), "daemonizes"], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE) as process:
        assert "Ctrl-C" in process.stderr.readline()
        process.terminate()
        assert process.wait(60) == 0
        assert process.communicate("\n", timeout=60)[0] == "events 1\ndone\n"


@as_root
def test_times_are_right_in_a_time_namespace():
    shifted = ["unshare", "--time", "--monotonic", "100000", "--fork"]
    if run(*shifted, "true", status=None).returncode:
        lacks("time namespaces")
    Recorder("functions").compare(meddles(), "sandboxed", prefix=shifted)
    times = [row["since_start_ns"] for row in report("run.pagein", "--by", "function")]
    assert 0 < times[0] < times[-1] < 60e9
