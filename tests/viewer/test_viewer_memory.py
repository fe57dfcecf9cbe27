"""The Memory tab says what `pagein memory` says, for any moment, processes, range and idle time."""

import fcntl
import re

from support.abilities import needs_ebpf
from support.every_amount import PAGES, every_amount
from support.format import FILE_HEAD, PAGE, pb
from support.memory_tab import press_button, wait_for_moment, wait_for_owners, wait_for_story
from support.programs import ROOT, pagein, run
from support.residents import World
from support.sample_runs import touch_run
from support.window import Window

MIB = 1 << 20
GRAPH = "Flame graph of memory"


def size(size_bytes):
    return f"{size_bytes / MIB:.1f} MiB"


def service():
    """`app` has most at 4 s, and then gives `scratch` back. `<b>job` comes at 6 s. Each second,
    a child of `app` copies another 512 KiB, and the cgroup's bill has grown by 1 MiB."""
    world = World("samples", "stacks", "bill")
    app = world.start()
    app.fault("load", 0, 2048)
    app.fault("cache", 2048, 1024)
    child = app.fork("app")
    for second in range(1, 11):
        app.use(0, 2048)
        world.sample()
        child.fault("update", 128 * second, 128, cause="copy")
        world.run.note(bill=pb.Bill(cgroup=b"/<web>", current_bytes=(40 + second) * MIB,
                                    anonymous_bytes=30 * MIB, kernel_bytes=second * MIB))
        if second == 3:
            app.fault("scratch", 4096, 3072)
        if second == 4:
            app.free(4096, 3072)
        if second == 6:
            world.start("<b>job").fault("plugin", 0, 512)
        if second == 2:
            world.run.flush()
    return world.run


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
