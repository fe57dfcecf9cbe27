"""The viewer opens any hour of a week, from its command line and from within the window."""

import re
from pathlib import Path

from support.client import batches_in, read_run, send_run
from support.collector import Collector
from support.programs import pagein, run, wait_for
from support.week import NIGHT, week
from support.window import VIEWER, Window, display


def wait_for_part(window, moment):
    """Waits for a part that holds a date, and returns its ends. The last is None at the end."""
    def holding():
        for text in window.texts():
            found = re.search(r"part from ([-\d :]+) (?:to ([-\d :]+)|on)", text)
            if found and found[1] <= moment <= (found[2] or "9"):
                return found[1], found[2]
        return None
    return window.wait(holding, f"the part with {moment}")


def go_to(window, when):
    window.press("alt+g", "ctrl+a")
    window.type(when + "\n")


def test_a_file_is_opened_at_a_night_and_left_for_other_times():
    plain = week(marks=[("deployed", 250)]).run.save("plain.pagein")
    pagein("pull", plain, "-o", "week.pagein")
    with Window("week.pagein", *NIGHT, TZ="UTC") as window:
        first, last = wait_for_part(window, "2023-11-19 03:20")
        assert "2023-11-18 20" < first < "2023-11-19 02:50" and last < "2023-11-19 04:30"
        window.wait_for_text("lowered to 1.0 MiB at 2023-11-19 03:20:00")
        window.wait_for_text("1.0 h from 2023-11-19 03:00:00")
        read_bytes = re.search(r"rchar: (\d+)", Path(f"/proc/{window.process.pid}/io").read_text())
        assert int(read_bytes[1]) < plain.stat().st_size

        window.click_on(window.find("Later part"))
        assert wait_for_part(window, "2023-11-19 05:00")[1] < "2023-11-19 06"
        for when, moment in [("2023-11-16 12:00", "2023-11-16 12:00:00"),
                             ("deployed", "2023-11-18 09:33:20"), ("-1h", "2023-11-21 21:13:20"),
                             ("22:00", "2023-11-21 22:00:00"), ("03:00", "2023-11-21 03:00:00")]:
            go_to(window, when)
            window.wait_for_description("Moment", moment)
            first, _ = wait_for_part(window, moment)
        window.click_on(window.find("Earlier part"))
        window.wait(lambda: wait_for_part(window, first)[0] < first, "an earlier part")
        go_to(window, "2024-01-01")
        window.wait_for_text("lies after the run")
        window.press("Home")
        assert wait_for_part(window, "2023-11-14 22:13:20")[1] < "2023-11-15"
        window.press("End")
        assert wait_for_part(window, "2023-11-21 22:13:20")[1] is None


def test_a_collectors_run_is_opened_at_its_last_hour():
    with Collector() as collector:
        send_run(collector, week().run)
        wait_for(lambda: len(batches_in(read_run(collector, from_time_ns=2**64 - 1))) < 40,
                 "the last checkpoint")
        with Window(collector.url(), "--from", "-1h", TZ="UTC") as window:
            window.wait_for_description("Moment", "2023-11-21 21:13:20")
            assert wait_for_part(window, "2023-11-21 21:13:20")[0] > "2023-11-21"
            go_to(window, "2023-11-19 03:00")
            window.wait_for_text("lowered to 1.0 MiB at 2023-11-19 03:20:00")


def test_a_short_run_is_held_whole_and_a_wrong_time_is_refused():
    path = week(1200, 60).run.save("short.pagein")
    with Window(path, "--from", "10min") as window:
        window.wait_for_description("Moment", "600.000000 s")
        assert not [text for text in window.texts() if "part from" in text]
    with display() as environment:
        for when, message in ("soon", "neither a mark"), ("2h", "lies after the run"):
            assert message in run(VIEWER, path, "--from", when, "--screenshot", "no.png", status=1,
                                  env=environment).stderr
