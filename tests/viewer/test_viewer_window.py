"""A real window under Xvfb, driven by pointer and keys, and read through AT-SPI."""

import random
import subprocess

from support.collector import Collector
from support.format import Run, pb
from support.programs import PAGE, PAGEIN, ROOT, fixture, pagein
from support.sample_runs import report
from support.window import Window

GUEST = ROOT / "tests/samples/guest-swap.pagein"


def guest_truth():
    """Some of the guest's /proc/PID/pagemap: the pid, the address that it touched just as it read
    them, and {"frame" or "slot": [(address, number)]}."""
    head, *lines = GUEST.with_suffix(".truth").read_text().splitlines()
    pages = {"frame": [], "slot": []}
    for address, kind, number, _ in map(str.split, lines):
        pages[kind].append((int(address, 16), int(number)))
    return head.split()[2], 0x20000000 + int(head.split()[3]) * PAGE, pages


def select(window, number):
    window.press("ctrl+f")
    window.type(number + "\n")


def test_a_click_shows_the_true_process_frame_and_slot_in_each_map():
    pid, marker, pages = guest_truth()
    chooser = random.Random(1)
    with Window(GUEST, "--view", "virtual") as window:
        window.wait_for_text(f"pager {pid}")
        select(window, hex(marker))
        window.click_on(window.wait(lambda: window.rows("History"), "the marker's fault")[0])
        window.press("Return")
        window.wait_for_facts(State="resident", Virtual=hex(marker))

        for tab, name, kind in [(1, "Virtual map", "frame"), (1, "Virtual map", "slot"),
                                (2, "Physical map", "frame"), (3, "Swap map", "slot")]:
            address, number = chooser.choice(pages[kind])
            where = {"Frame": hex(number), "Physical": hex(number * PAGE)} if kind == "frame" \
                else {"Slot": str(number), "State": "swapped out"}
            window.press("Escape" if window.facts() else "shift", f"alt+{tab}")
            x, y, _ = window.locate(name, [hex(address), hex(number), str(number)][tab - 1])
            window.click(x, y)
            facts = window.wait_for_facts(Process=f"pager {pid}", Virtual=hex(address), **where)
            assert ("Frame" in facts) != ("Swap device" in facts)

        # The selection follows the page to the virtual map, where an arrow moves it on.
        window.press("alt+1")
        select(window, hex(address))
        window.press("Right")
        window.wait_for_facts(Virtual=hex(address + PAGE))


def test_a_live_run_arrives_and_outlasts_the_collector():
    with Collector() as collector, Window(collector.host, "--view", "virtual") as window:
        window.wait_for_text("Waiting for a run")
        with subprocess.Popen([PAGEIN, "record", "--host", collector.host, "--",
                               fixture("viewer_pages")], stdin=subprocess.PIPE):
            window.wait_for_text("Live")
            window.wait(lambda: window.rows("Events"), "events")
            select(window, "30005000")
            window.wait_for_facts(Access="read")
            window.press("Escape")
            window.wait(lambda: not window.facts(), "no selection")
            x, y, size = window.locate("Virtual map", "30008000", 3)
            window.click(x - size, y)
            window.wait_for_facts(Virtual="0x30007000", Access="write", Mapping="[anon] rw-")
            window.wait(lambda: [node for node in window.nodes() if node["name"] == "Stack"
                                 and node["text"].startswith("write_page")], "the function")
            window.click(x + size, y)
            window.wait_for_facts(Virtual="0x30009000", State="not touched")

            window.press("space")
            window.wait_for_text("Live, looking back")
            collector.kill()
            window.wait_for_text("Reconnecting")
            collector.start()
        window.wait_for_text("Complete")
        assert window.facts()["State"] == "not touched"
        window.press("End")
        window.wait_for_facts(State="touched")

        pagein("record", "--host", collector.host, "--", "true")
        window.wait(lambda: [row[1] for row in window.cells("Runs")] == ["true", "viewer_pages"],
                    "both runs")
        window.click_on(window.rows("Runs")[0])
        window.wait(lambda: window.facts("Run properties").get("Command") == "true", "the new run")


def test_the_past_comes_back_from_disk():
    """With next to no memory for it. One page moves to a new frame with each 1,000th event."""
    chooser = random.Random(2)
    recording = Run(producer=pb.PRODUCER_EBPF)
    space = recording.process()
    recording.map(space, 0x10000, 1 << 30)
    for number in range(1, 61):
        recording.event("minor", space, 0x10000, "write", frame=number)
        for _ in range(999):
            page = chooser.randrange(1, 1 << 12)
            recording.event("minor", space, 0x10000 + page * PAGE, "read", frame=1000 + page,
                            ip=chooser.getrandbits(60), latency_ns=chooser.getrandbits(30))
        recording.flush()
    assert recording.save("long.pagein").stat().st_size > 2 << 18

    with Window("long.pagein", "--history", "1", "--view", "virtual") as window:
        window.wait_for_text("Complete")
        select(window, "10000")
        window.wait_for_facts(Frame=hex(60))
        strip = window.find("Strip of the whole run")
        for number in 31, 4, 45, 12:
            x, y, width, height = strip["box"]
            window.click(x + 6 + round((width - 12) * (number - 0.5) / 60), y + height // 2)
            window.wait_for_facts(Frame=hex(number))
        window.press("Home", "period")
        window.wait_for_facts(Frame="0x1", Order="1 of 1")
        window.press("period")
        window.wait(lambda: window.facts().get("Order") == "2 of 2", "the second event")
        window.press("comma")
        window.wait_for_facts(Frame="0x1", Order="1 of 1")
        window.press("space")
        window.wait(lambda: window.facts().get("Frame") not in ("0x1", None), "the replay")


def test_tables_agree_with_the_report_and_follow_filter_range_and_search():
    recording = Run(step_ns=10**6)
    program = recording.file("/bin/demo", [(0, 0, PAGE, PAGE, "rx")])
    for pid, function, count in (1, "early", 60), (2, "late", 40):
        space = recording.process(pid, [function])
        recording.map(space, 0x1000, PAGE, "rx", program)
        recording.symbol(program, function, pid * 16, 16)
        recording.map(space, 0x10000, 64 * PAGE)
        for page in range(count):
            recording.event("touch", space, 0x10000 + page * PAGE, "read", ip=0x1000 + pid * 16)
    recording.save("two.pagein")
    reported = {row["function"]: row["data_touches"] for row in report("two.pagein")["functions"]}
    assert reported == {"early": 60, "late": 40}

    with Window("two.pagein", "--view", "code") as window:
        def shows(**wanted):
            window.wait(lambda: {row[-2]: int(row[1]) for row in window.cells("Code")} == wanted,
                        f"the rows {wanted}")

        shows(**reported)
        window.click_on(window.rows("Processes")[1])
        shows(late=40)
        window.press("Escape")
        shows(early=60, late=40)

        window.press("alt+4")
        window.wait_for_text("Addresses over the whole run")
        window.drag(window.find("Timeline chart"), 0.05, 0.5)
        window.wait_for_text("ms from 0.000000 s")
        window.press("alt+5")
        window.wait(lambda: [row[-2] for row in window.cells("Code")] == ["early"], "the range")
        window.press("Escape", "ctrl+f")
        window.type("LAT")
        shows(late=40)


def test_names_stay_text_and_trouble_is_shown(tmp_path):
    name = "<b>&\udcff\x1b%s"
    shown = "<b>&\\xff\\x1b%s"
    recording = Run(command=[b"<i>"])
    space = recording.process(7, [name])
    recording.map(space, 0x10000, PAGE, "r", recording.file("/" + name))
    recording.map(space, 0x20000, PAGE, "r", valgrind=True)
    recording.event("touch", space, 0x10000, "read")
    recording.event("touch", space, 0x20000, "read")
    recording.mark(space, name)
    recording.loss(17, name)
    recording.save("cut.pagein", end=False)

    with Window("cut.pagein", "--view", "virtual") as window:
        warnings = window.wait_for_text("17 events were lost")
        assert shown in warnings and "cut short after batch 1" in warnings
        first, second = window.wait(lambda: window.rows("Events"), "events")
        assert first["cells"][1:3] == [f"{shown} 7", "first touch"]
        assert second["cells"][5] == "Valgrind: [anon]"
        window.click_on(first)
        window.wait_for_facts(File="/" + shown, Process=f"{shown} 7")
        window.press("alt+4", "alt+2")
        window.wait_for_text("pagein-probe -o FILE")
        assert not [node for node in window.nodes() if "fault" in node.get("text", "")]

        window.press("ctrl+w")
        window.wait_for_text("cut.pagein")
        window.click_on(window.find("Collector"))
        window.type("missing.pagein\n")
        window.wait_for_text("cannot read missing.pagein")
        window.click_on(window.find("Recent"))
        window.wait_for_text("17 events were lost")
        window.press("F1")
        window.wait_for_text("Pause or play")
        window.press("Escape")


def test_a_run_without_pages_says_so_in_each_view():
    recording = Run(producer=pb.PRODUCER_BREAKPOINTS)
    recording.map(recording.process(), 0x10000, PAGE, "rx")
    recording.save("functions.pagein")
    with Window("functions.pagein") as window:
        for tab, drawing in [(0, "Overview chart"), (1, "Virtual map"), (4, "Timeline chart"),
                             (5, "Code")]:
            window.press(f"alt+{tab}")
            window.wait(lambda: [node for node in window.nodes() if node["name"] == drawing
                                 and "button" not in node["role"]], drawing)
            window.wait_for_text("leave out --functions")
        assert window.facts("Run properties")["Source"] == "breakpoints"


def test_hiding_ended_families_leaves_the_living_and_leaks_nothing():
    recording = Run()
    for pid in 10, 20, 30:
        parent = recording.process(pid, ["make"])
        recording.exit(recording.fork(parent, pid + 1))
        recording.exit(parent)
    living = recording.process(40, ["daemon"])
    recording.map(living, 0x10000, PAGE)
    recording.event("touch", living, 0x10000, "write")
    with Window(recording.save("run.pagein")) as window:
        window.wait(lambda: len(window.cells("Processes")) == 7, "all processes")
        window.click_on(window.find("Ended"))
        window.wait(lambda: [row[:2] for row in window.cells("Processes")] == [["daemon", "40"]],
                    "only the living process")
