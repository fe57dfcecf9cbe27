"""What any desktop program does: keys from the start, file dialogs, the clipboard and drops."""

import os
import shutil
from pathlib import Path

from PIL import Image

from support.collector import Collector
from support.format import Run
from support.programs import PAGE
from support.window import Window

WITH_DIALOGS = {"LSAN_OPTIONS": "detect_leaks=0"}  # GIO leaks when it looks up a file's type


def save_run(path, command, end=True):
    recording = Run(command=[command.encode()])
    space = recording.process()
    recording.map(space, 0x10000, PAGE)
    recording.event("touch", space, 0x10000, "write")
    return recording.save(path, end=end)


def wait_for_run(window, command):
    window.wait(lambda: window.facts("Run properties").get("Command") == command, command)


def test_keys_work_from_the_start_page_and_a_page_is_copied_and_saved(tmp_path):
    save_run("first.pagein", "first")
    with Window(**WITH_DIALOGS) as window:
        window.find("Collector")
        window.press("ctrl+o")
        window.choose_file("Open a recording", tmp_path / "first.pagein")
        wait_for_run(window, "first")

        window.press("alt+1", "ctrl+f")
        window.type("10000\n")
        facts = window.wait_for_facts(Access="write")
        window.press("ctrl+c")
        copied = window.wait(window.clipboard, "the clipboard")
        assert all(name in copied and value in copied for name, value in facts.items())

        window.press("ctrl+s")
        window.choose_file("Save a picture", tmp_path / "saved.png")
        window.wait((tmp_path / "saved.png").exists, "the picture")
    assert Image.open("saved.png").size == (1280, 800)


def test_a_key_is_picked_and_remembered(tmp_path):
    with Collector() as collector:
        collector.push(save_run("pushed.pagein", "pushed").absolute())
        key = shutil.move(Path.home() / ".config/pagein/read.key", tmp_path / "lab.key")
        with Window(**WITH_DIALOGS) as window:
            window.find("Collector")
            window.type(collector.host + "\n")
            window.wait_for_text("no key to read")
            window.click_on(window.find("Key"))
            window.choose_file("read key", key)
            window.find("lab.key")
            window.click_on(window.find("Connect"))
            wait_for_run(window, "pushed")
        with Window(**WITH_DIALOGS) as window:
            window.click_on(window.find("Recent"))
            wait_for_run(window, "pushed")


def test_a_load_is_stopped_and_a_dropped_file_opens(tmp_path):
    whole = save_run("whole.pagein", "slow", end=False).read_bytes()
    dropped = save_run("drop me.pagein", "dropped").absolute()
    os.mkfifo("slow.pagein")
    with open("slow.pagein", "r+b", buffering=0) as pipe, \
            Window("slow.pagein", "--view", "virtual") as window:
        pipe.write(whole)
        window.wait(lambda: window.rows("Events"), "the first batch")
        window.click_on(window.find("Stop loading"))
        window.wait_for_text("Stopped early")
        assert window.facts("Run properties")["Events"] == "1"

        def has_opened():
            """A drop is called off if the window has not yet answered that it takes files."""
            if window.facts("Run properties").get("Command") == "slow":
                window.drop(dropped.as_uri())
            return window.facts("Run properties").get("Command") == "dropped"

        window.wait(has_opened, "the dropped file")
