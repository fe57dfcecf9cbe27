"""The Overview's findings and chart, and the lists that lead to whoever matters in a run."""

import fcntl

from support.cold_runs import cold_run
from support.format import FILE_HEAD, PAGE, Run, pb
from support.sample_runs import HEAP, MAIN, PARSE, load_program, report, touch_run
from support.window import Window

SECOND = 10**9
FACTS = sum(1 << getattr(pb, f"FACT_{name}") for name in [
    "MAPPINGS", "FAULTS", "MINOR_FAULTS", "MAJOR_FAULTS", "LATENCIES", "FRAMES", "PAGE_CACHE",
    "TIMES", "STALLS"])


def machine():
    """Among 60 short sleeps, `reader` reads 16 MiB and ends, and `db` stalls from 20 s to 30 s.
    Then `<b>hog` grows in parse() and is killed. The last batch begins at 40 s."""
    run = Run(producer=pb.PRODUCER_EBPF, facts=FACTS)
    frames = iter(range(1, 1 << 20))

    def start(name, pid, cgroup, page_count):
        space, _ = load_program(run, f"/bin/{name}", pid)
        run.note(space, process_start=pb.ProcessStart(pid=pid, command=[name.encode()],
                                                      cgroup=cgroup))
        touch(space, range(page_count), MAIN)
        return space

    def touch(space, pages, ip, **fields):
        for page in pages:
            run.event("minor", space, HEAP + page * PAGE, "write", ip=ip, frame=next(frames),
                      latency_ns=1000, tid=1, **fields)

    web = start("web", 7, b"/web", 60)
    run.map(web, HEAP, 4000 * PAGE)
    touch(web, range(4000), MAIN)
    db = start("db", 8, b"/web", 3)
    for second in range(60):
        run.time_ns = run.header.start_time_ns + second * SECOND + SECOND // 10
        if second == 40:
            run.flush()
        run.exit(start("sleep", 100 + second, b"/", 2))
        if second == 10:
            reader, file = start("reader", 9, b"/batch", 1), run.file("/data/big")
            for page in range(4096):
                run.time_ns += 100_000
                run.event("cache-add", reader, frame=next(frames), file=file, file_page=page)
            run.exit(reader)
        if 20 <= second < 30:
            run.time_ns += SECOND * 8 // 10
            run.note(db, stall=pb.Stall(kind=pb.STALL_KIND_COMPACTION, tid=8,
                                        duration_ns=SECOND * 8 // 10))
        if second == 45:
            hog, stack = start("<b>hog", 10, b"/batch", 1), run.stack(PARSE, MAIN)
            run.map(hog, HEAP, 2048 * PAGE)
            touch(hog, range(2048), PARSE, stack=stack)
            run.note(hog, kill=pb.Kill(cgroup=b"/batch", limit_bytes=8 << 20,
                                       resident_bytes=8 << 20))
            run.exit(hog, 9, "signal")
    return run


def names(window, table="Processes", column=0):
    return [row[column] for row in window.cells(table)]


def card(window, title):
    return window.wait(lambda: [node for node in window.nodes() if node["name"] == title
                                and node["role"] == "list item"], title)[0]


def test_a_finding_chooses_its_span_and_processes_in_every_tab():
    with Window(machine().save("run.pagein")) as window:
        window.wait_for_text("2 findings in the whole run")
        reported = report("run.pagein")["findings"]
        assert [finding["kind"] for finding in reported] == ["oom-kill", "stall"]
        assert "<b>hog" in reported[0]["text"]
        for finding in reported:
            window.wait_for_text(finding["text"])
            window.wait_for_text(finding["advice"])
        window.wait_for_text("8.0 s waited")
        assert window.wait_for_description("Overview chart", "Read from files: 16.0 MiB in all") \
            .startswith("Time waited: 8.0 s in all\nResident memory: up to 23.")

        window.click_on(card(window, "Stall"))
        assert "s from 20." in window.wait_for_text("Chosen: db 8, over ")
        window.wait_for_text("2 findings in the whole run")
        window.press("Up")
        window.wait(lambda: [text for text in window.texts() if text.startswith("Chosen: ")
                             and "db" not in text], "another choice")
        window.press("alt+5")
        window.wait(lambda: "parse(int, char)" in names(window, "Code", -2)[:1], "the hog's code")
        window.click_on(window.find("Show everything"))
        window.wait(lambda: names(window, "Code", -2)[:1] == ["main"], "all the code")
        assert not [text for text in window.texts() if text.startswith("Chosen: ")]

        window.press("alt+0")
        assert not [text for text in window.texts() if "came from" in text]
        window.click_on(window.find("Evidence"))
        window.wait_for_text("8.0 MiB of <b>hog 10 came from parse(int, char) ← main")
        window.click_on(window.find("By cgroup"))
        window.wait(lambda: [text for text in window.texts() if "■\xa0/batch" in text], "cgroups")


def test_findings_come_while_the_run_is_recorded():
    header, first, *rest = machine().frames()
    with open("live.pagein", "wb", buffering=0) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.write(FILE_HEAD + header + first)
        with Window("live.pagein") as window:
            window.wait_for_text("1 finding so far")
            card(window, "Stall")
            file.write(b"".join(rest[:-1]))
            window.wait_for_text("2 findings so far")
            card(window, "OOM kill")
            file.write(rest[-1])
            window.wait_for_text("2 findings in the whole run")


def test_a_run_of_touches_shows_what_it_knows_and_no_waiting():
    with Window(touch_run().save("run.pagein")) as window:
        described = window.wait_for_description("Overview chart", "First touches: 7 in all")
        assert "Memory touched" in described and "waited" not in described
        window.wait_for_text("This run does not hold who waited")
        window.wait(lambda: [row[:3] for row in window.cells("Processes")]
                    == [["demo", "100", "7"]], "the process")


def test_processes_are_sorted_and_folded_and_a_reader_has_a_stripe():
    with Window(machine().save("run.pagein"), "--view", "timeline") as window:
        window.wait(lambda: names(window) == ["db", "web", "<b>hog", "reader"], "those that matter")
        window.wait(lambda: window.cells("Processes")[:1] == [["db", "8", "8.0 s", "3", ""]],
                    "its figures")
        window.wait_for_text("Folded away: 60 not running")
        window.click_on_title("Processes", 4)
        window.wait(lambda: window.cells("Processes")[:1] == [
            ["reader", "9", "1.0 us", "1", "16.0 MiB"]], "the reader")
        window.click_on_title("Processes", 1)
        window.wait(lambda: names(window, column=1) == ["7", "8", "9", "10"], "the order of pids")
        window.click_on(window.find("Ended"))
        window.wait(lambda: names(window)[3:6] == ["<b>hog", "sleep", "sleep"], "the ended")

        stripes = dict(line.split(": ") for line in window.wait_for_description(
            "Timeline chart", "reader 9").splitlines())
        assert "sleep" in stripes
        assert float(stripes["reader 9"].partition("%")[0]) > 10


def test_an_event_has_its_whole_time_and_its_reason_apart_from_its_code():
    run = Run(producer=pb.PRODUCER_EBPF)
    space, _ = load_program(run)
    run.time_ns = run.header.start_time_ns + 1_234_567 * SECOND
    run.event("minor", space, HEAP, "write", ip=MAIN, frame=7)
    run.event("swap-out", space, HEAP, frame=7, swap_device=1, swap_slot=2, reason="kswapd")
    with Window(run.save("run.pagein"), "--view", "virtual") as window:
        window.wait_for_text("Complete")
        window.press("End")
        # A run of this length shows times of day, whose hours and minutes depend on the zone.
        wanted = [(":27.000001", "write", "main"), (":27.000002", "kswapd", "")]
        window.wait(lambda: [(row[0][5:], row[3], row[6])
                             for row in window.cells("Events")] == wanted, wanted)
        # A digit of the window's font is over 7 pixels wide.
        window.wait(lambda: window.rows("Events")[0]["box"][2] > 15 * 7, "room for the time")


def test_a_cold_start_shows_its_commands():
    [finding] = report(cold_run(["app", "<b>it's</b>"]).save("run.pagein"))["findings"]
    with Window("run.pagein") as window:
        window.wait_for_text(finding["advice"])
        window.wait_for_text("\n".join(finding["commands"]))
