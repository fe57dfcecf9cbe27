"""The Memory tab agrees with `pagein memory` whatever is chosen, and leads to an owner's line."""

import re

from support.abilities import needs_ebpf
from support.memory_tab import (MIB, press_button, service, wait_for_moment, wait_for_owners,
                                wait_for_story)
from support.programs import ROOT, pagein, run
from support.window import Window


def test_the_tab_follows_the_moment_the_processes_and_the_range():
    with Window(service().save("run.pagein")) as window:
        window.wait_for_text("Complete")
        window.press("alt+m")
        peak = wait_for_story(window, "run.pagein")
        window.wait_for_text("26.0 MiB resident at the peak")
        window.wait_for_description("Owners over time", "up to 26.0 MiB")
        press_button(window, "Bill")
        moment = None
        for across, copied_bytes, kernel in (0.9, 4 * MIB, "8.0 MiB"), (0.42, MIB, "2.0 MiB"):
            window.click_on(window.find("Owners over time"), across)
            moment = wait_for_moment(window, moment)
            report = wait_for_story(window, "run.pagein", "--at", moment)
            assert report["copied_bytes"] == copied_bytes
            window.wait(lambda: [row[0] for row in window.cells("Parts of the bill")
                                 if "slabs" in row[2]] == [kernel], "the kernel's part")
        window.wait_for_text("The bill of /<web> at 2.0 s")

        window.press("End")
        assert wait_for_story(window, "run.pagein", "--at", "end")["summary"] != peak["summary"]
        window.press("p")
        wait_for_story(window, "run.pagein")

        window.click_on(next(row for row in window.rows("Processes") if row["cells"][1] == "102"))
        assert wait_for_story(window, "run.pagein", "--pid", 102)["resident_bytes"] == 2 * MIB
        window.wait_for_text("The bill is that of the whole cgroup")
        press_button(window, "Show everything")
        wait_for_story(window, "run.pagein")

        window.drag(window.find("Owners over time"), 0.65, 0.95)
        until = wait_for_moment(window)
        start = re.search(r"from ([\d.]+) s", window.wait_for_text("Chosen: every process"))[1]
        press_button(window, "Peak")
        report = wait_for_story(window, "run.pagein", "--from", start + "s", "--until", until)
        assert report["resident_bytes"] < peak["resident_bytes"]
        window.wait_for_text("resident at the peak of the range")


def test_a_real_run_leads_to_the_line_and_says_what_it_does_not_know():
    needs_ebpf()
    run("gcc", "-O1", "-g", "-DSECOND_PAGES=290", ROOT / "tests/fixtures/two_loops.c",
        "-o", "loops")
    pagein("record", "--native", "--stacks", 8, "-o", "run.pagein", "--", "./loops")
    with Window("run.pagein", "--view", "memory") as window:
        wait_for_story(window, "run.pagein")
        window.wait_for_text("The curve of limits needs samples")
        for amount, way in ("Cold", "--interval"), ("Freed", "--heap"), ("Pinned", "--heap"):
            press_button(window, amount)
            assert f"Record with {way}" in window.wait_for_text(f"{amount.lower()} is not known")
        press_button(window, "Resident")
        press_button(window, "Owners")
        window.click_on(window.find("Search"))
        window.type("two_loops")
        wait_for_owners(window, [("1.1 MiB", "fill (two_loops.c:14)"),
                                 ("120 KiB", "fill (two_loops.c:12)")])
        window.activate(window.rows("Owners")[0])
        window.wait(lambda: [row[:2] for row in window.cells("Source lines") if row[0]]
                    == [["120 KiB", "12"], ["1.1 MiB", "14"]], "the two lines")
        window.press("Escape")
        window.find("Owners")
