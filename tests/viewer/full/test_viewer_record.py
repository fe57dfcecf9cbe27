"""The start page records a command or a running process, and the run opens as it goes on."""

import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.abilities import needs_ebpf, needs_perf_events
from support.format import read
from support.programs import wait_for
from support.window import Window

# GIO leaks when the page's choosers look up a file's type.
WITH_CHOOSERS = {"LSAN_OPTIONS": "detect_leaks=0"}


def folder():
    return Path.home() / ".local/share/pagein/recordings"


def record(window, command, *choices):
    for choice in choices:
        window.click_on(window.find(choice))
    window.click_on(window.find("Command to record"))
    window.press("ctrl+a")
    window.type(command + "\n")


def is_whole(path):
    recording = read(path)
    return recording.end is not None and len(recording.events) > 0


def test_a_command_is_recorded_and_no_file_is_overwritten():
    folder().mkdir(parents=True)
    taken = [folder() / time.strftime("sh-%Y%m%d-%H%M%S.pagein", time.localtime(time.time() + n))
             for n in range(600)]
    for path in taken:
        path.write_text("mine")
    with Window(**WITH_CHOOSERS) as window:
        record(window, "sh -c 'echo \"<b>oh\" >&2; : > made; exit 3'",
               "First touches, under Valgrind")
        window.wait_for_text("Recorded sh")
        window.wait_for_text("<b>oh\nIt ended with status 3.")
        window.wait_for_description("Overview chart", "First touches: ")
        made, = set(folder().iterdir()) - set(taken)
        window.wait_for_text(f"to {made}")
    assert is_whole(made) and Path("made").exists()
    assert {path.read_text() for path in taken} == {"mine"}


def test_errors_are_shown_and_leave_no_file():
    with Window(**WITH_CHOOSERS) as window:
        record(window, "echo 'open")
        window.wait_for_text("cannot make out the command")
        record(window, "no-such-program")
        window.wait_for_text("Could not record no-such-program")
        window.wait_for_text("command not found")
        assert not list(folder().iterdir())


@pytest.mark.parametrize("choices", [[], ["First touches, under Valgrind"]])
@pytest.mark.parametrize("way", ["stop", "close"])
def test_a_run_is_live_and_is_whole_once_it_is_stopped_or_the_window_closes(choices, way):
    if not choices:
        needs_perf_events()
    with Window(**WITH_CHOOSERS) as window:
        record(window, "sh -c 'sleep 1000; :'", *choices)
        window.wait_for_text("Live")
        pid, = window.wait(lambda: [row[1] for row in window.cells("Processes")
                                    if row[0] == "sleep"], "the child")
        if way == "stop":
            window.click_on(window.find("Stop recording"))
            window.wait_for_text("Recorded sh")
            window.wait_for_text("Complete")
    made, = folder().iterdir()
    wait_for(lambda: is_whole(made), "the end of the run")
    wait_for(lambda: not has_command(pid), "the command to end")
    assert str(made) in (Path.home() / ".local/share/pagein/recent.ini").read_text()


def has_command(pid):
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes() != b""
    except OSError:
        return False


def test_a_running_process_is_chosen_from_the_list_and_goes_on():
    needs_ebpf()
    script = "print(flush=True); input(); memory = b'x' * (8 << 20); input()"
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, bufsize=0,
                          stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        with Window(**WITH_CHOOSERS) as window:
            window.click_on(window.find("Find a process"))
            window.type(str(process.pid))
            window.wait(lambda: [row[0] for row in window.cells("Running processes")]
                        == [str(process.pid)], "the process")
            window.click_on(window.rows("Running processes")[0])
            window.click_on(window.find("Record process"))
            window.wait_for_text("recording with")
            process.stdin.write(b"\n")
            window.wait(lambda: "Minor faults" in window.facts("Run properties"), "its faults")
            window.click_on(window.find("Stop recording"))
            window.wait_for_text("Complete")
        assert process.poll() is None
        process.stdin.write(b"\n")
    made, = folder().iterdir()
    assert is_whole(made)
    assert [start.pid for start in read(made).notes("process_start")][:1] == [process.pid]
