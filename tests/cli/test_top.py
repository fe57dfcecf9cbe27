"""`pagein top` in a real terminal."""

import fcntl
import re
import tempfile
from pathlib import Path

import pytest

from support.client import Client
from support.collector import Collector
from support.documents import SECOND, add_stalls, troubled_run
from support.format import FILE_HEAD, PAGE, Run, pb
from support.programs import PAGEIN, pagein, require, run, wait_for
from support.sample_runs import HEAP, MAIN, churning_run, fault_run, load_program, touch_run


class Terminal:
    def __init__(self, socket):
        self.socket = socket

    def tmux(self, *arguments, **options):
        return run(require("tmux"), "-u", "-f", "/dev/null", "-S", self.socket, *arguments,
                   **options).stdout

    def start(self, command):
        self.tmux("new-session", "-d", "-x", 80, "-y", 24, "bash", "-c",
                  f'{command}; echo "status $?"; read', PAGEIN)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def see(self, pattern):
        return wait_for(lambda: re.search(pattern, self.tmux("capture-pane", "-p")), pattern)

    def quit(self, status=0):
        self.press("q")
        assert self.see(r"status (\d+)")[1] == str(status)


@pytest.fixture
def terminal():
    with tempfile.TemporaryDirectory() as folder:
        terminal = Terminal(Path(folder) / "tmux")
        yield terminal
        print(terminal.tmux("capture-pane", "-p", status=None))
        terminal.tmux("kill-server", status=None)


def test_each_view_of_a_finished_run(terminal):
    fault_run().save("run")
    terminal.start('"$0" top run')
    terminal.see(r"\(ended\)  run\n +Faults +2 minor, 3 major")
    terminal.see(r"100 +2 +3 +1.7 ms +2 +demo -v")
    terminal.press("2")
    terminal.see(r"\[heap\]\n.*/opt/demo")
    terminal.press("s")
    terminal.see(r"/opt/demo\n.*\[heap\][\s\S]*sort \(time\)")
    terminal.press("Tab")
    terminal.see(r"1.6 ms +1 +parse\(int, char\)")
    terminal.press("4")
    terminal.see(r"0x900000 +\[heap\] +main")
    terminal.quit()


def test_a_live_run_puts_the_busy_process_first(terminal):
    recording = Run(producer=pb.PRODUCER_EBPF)
    idle, _ = load_program(recording, "/opt/idle", 1)
    busy, _ = load_program(recording, "/opt/busy", 2)
    for _ in range(5000):
        recording.event("minor", idle, HEAP, "write", ip=MAIN)
    with open("run", "wb", buffering=0) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.write(FILE_HEAD + b"".join(recording.frames(end=False)))
        terminal.start('"$0" top run')
        terminal.see(r"\(live\)[\s\S]*Now/s.*\n +0 +1 +5,000 .*idle")

        def busy_is_first():
            recording.event("major", busy, HEAP + PAGE, "write", ip=MAIN)
            file.write(recording.frames(end=False)[-1])
            return re.search(r"Now/s.*\n +[1-9]\d* +2 .*busy.*\n +0 +1 ",
                             terminal.tmux("capture-pane", "-p"))
        wait_for(busy_is_first, "the busy process to come first")
        recording.loss(7, "the ring was full")
        file.write(recording.frames(end=False)[-1])
        terminal.see("7 events were lost")
    terminal.see(r"\(ended\)[\s\S]*cut short")
    terminal.quit(status=1)


def test_the_finding_that_is_going_on_is_shown_while_it_lasts(terminal):
    recording = troubled_run(has_trouble=False)
    with open("run", "wb", buffering=0) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.write(FILE_HEAD + b"".join(recording.frames(end=False)))
        terminal.start('"$0" top run')
        terminal.see(r"\(live\).*\n +Faults .*\n(.*Stacks.*\n)?\n 1 Processes")
        add_stalls(recording, 1)
        file.write(recording.frames(end=False)[-1])
        terminal.see(r"\nStall\n  From .* server [\s\S]*\n  Try: Write defer[\s\S]*1 Processes")
        recording.time_ns += 100 * SECOND
        recording.mark(1, "later")
        file.write(recording.frames(end=False)[-1])
        terminal.see(r"none at present; `pagein report` has 1 earlier finding\n\n 1 Processes")
        file.write(recording.frames()[-1])
    terminal.quit()


def test_a_collectors_run_is_joined_at_a_checkpoint_only_while_it_is_live(terminal):
    sample = churning_run(100)
    with Collector("--max-size", "320K", "--metrics", "127.0.0.1:0") as collector, \
            Client(collector.port) as producer:
        producer.open_run(sample.header)
        producer.send_batches(sample.batches[:-1])
        wait_for(lambda: collector.metrics()["checkpoints_total"], "a checkpoint")
        terminal.start(f'for time in 1 2; do "$0" top {collector.url()}; done')
        skipped = int(terminal.see(r"\(live\)[\s\S]*the ([\d,]+) events before it")[1]
                      .replace(",", ""))
        terminal.see(f"Faults +{19800 - skipped:,} minor")
        producer.send(*sample.frames()[-2:])
        terminal.see(rf"\(ended\).*\n +Faults +{20000 - skipped:,} minor")
        terminal.press("q")
        terminal.see(r"\(ended\).*\n +Faults +20,000 minor")
        terminal.quit()


def test_scrolling_and_resizing(terminal):
    recording = Run()
    for pid in range(1, 61):
        recording.process(pid, [f"{pid}-" + "語" * 200])
    recording.save("run")
    terminal.start('"$0" top run')
    terminal.see(r"\(1-17 of 60\)")
    terminal.press("End")
    terminal.see(r"60-語+…\n.*\(44-60 of 60\)")
    terminal.tmux("resize-window", "-x", 9, "-y", 2)
    terminal.see(r"\Apagein to\n q quit")
    terminal.tmux("resize-window", "-x", 100, "-y", 67)
    terminal.see(r"\(1-60 of 60\)")
    terminal.quit()


@pytest.mark.parametrize("command", ['"$0" top run', '"$0" top - < <(cat run; sleep 100)'])
def test_quits_while_it_waits_for_more(terminal, command):
    with open("run", "wb", buffering=0) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.write(touch_run().encode(end=False))
        terminal.start(command)
        terminal.see(r"Touched +7 pages")
        terminal.quit()


def test_a_bad_source_or_terminal_is_a_plain_message(terminal):
    touch_run().save("run")
    # ncurses has no way to free what it allocated for a terminal that it does not know.
    terminal.start('"$0" top absent; ASAN_OPTIONS=detect_leaks=0 TERM=absent "$0" top run')
    terminal.see(r"cannot read absent.*\n.*check TERM.*\nstatus 1")


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_without_a_terminal_it_prints_the_report(options):
    fault_run().save("run")
    assert pagein("top", "run", *options).stdout == pagein("report", "run", *options).stdout != ""
