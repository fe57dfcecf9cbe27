"""The Memory tab says what `pagein memory` says, for each amount and idle time, and live."""

import fcntl

from support.every_amount import PAGES, every_amount
from support.format import FILE_HEAD, PAGE
from support.machine import CODE
from support.memory_tab import MIB, press_button, service, wait_for_owners, wait_for_story
from support.residents import World
from support.sample_runs import touch_run
from support.window import Window

GRAPH = "Flame graph of memory"


def size(size_bytes):
    return f"{size_bytes / MIB:.1f} MiB"


def test_each_amount_has_its_owners_and_the_idle_time_can_be_changed():
    with Window(every_amount().save("run.pagein"), "--view", "memory") as window:
        report = wait_for_story(window, "run.pagein")
        assert window.find("Curve of limits")["description"] == (
            f"Floor with swap: {size(report['floor_bytes'])}\n"
            f"Floor without swap: {size(report['floor_without_swap_bytes'])}")
        for amount, pages in PAGES.items():
            press_button(window, amount.title())
            window.wait_for_description(GRAPH, f"{size(sum(pages.values()) * PAGE)} {amount}\n")
        press_button(window, "Owners")
        wait_for_owners(window, [("9.0 MiB", "load")])
        press_button(window, "Cold")
        wait_for_owners(window, [("4.0 MiB", "cache"), ("2.0 MiB", "keep"), ("1.0 MiB", "scratch"),
                                 ("512 KiB", "/data/words")])
        window.click_on(window.rows("Owners")[1])
        window.wait_for_text("32.0 KiB live on the pinned pages")
        window.wait_for_text("malloc\n← keep\n← main")

        window.click_on(window.find("Idle time"))
        window.type("8500")
        window.wait_for_text("Give a time with its unit")
        window.type("ms")
        assert wait_for_story(window, "run.pagein", "--idle", "8500ms")["cold_bytes"] == 128 * PAGE
        wait_for_owners(window, [("512 KiB", "/data/words")])


def test_end_goes_to_the_end_while_the_flame_graph_has_the_focus():
    """The stack is so deep that the graph can be scrolled."""
    world = World("stacks")
    deep = world.run.stack(*(CODE + depth % 3 * PAGE for depth in range(60)))
    world.start().fault("main", 0, ip=CODE, stack=deep)
    with Window(world.run.save("run.pagein"), "--view", "memory") as window:
        wait_for_story(window, "run.pagein")
        window.press("End")
        wait_for_story(window, "run.pagein", "--at", "end")


def test_the_peak_moves_while_the_run_is_recorded():
    header, first, *rest = service().frames()
    with open("live.pagein", "wb", buffering=0) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.write(FILE_HEAD + header + first)
        with Window("live.pagein", "--view", "memory") as window:
            window.wait_for_text("13.0 MiB resident at the peak so far")
            window.wait_for_text("needs 3 rounds of samples, and there are 2")
            file.write(b"".join(rest[:-1]))
            window.wait_for_text("26.0 MiB resident at the peak so far")
            assert not [text for text in window.texts() if "looking back" in text]
            file.write(rest[-1])
            fcntl.flock(file, fcntl.LOCK_UN)
            window.wait_for_text("Complete")
            wait_for_story(window, "live.pagein")
            assert "26.0 MiB resident at the peak" in window.texts()


def test_a_run_without_frames_says_how_to_record_them():
    with Window(touch_run().save("run.pagein"), "--view", "memory") as window:
        assert "pagein record --native" in window.wait_for_text("comes from Valgrind")
