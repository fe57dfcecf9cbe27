"""The parts of a live run, while its collector comes and goes, and cuts or removes the run."""

import time

from support.client import Client, send_run
from support.collector import Collector
from support.format import Run
from support.parts import PROCESSES, churn, shown_part, wait_for_part
from support.programs import PAGE, pagein, wait_for
from support.window import Window

METRICS = "--metrics", "127.0.0.1:0"


def wait_for_checkpoints(collector, count):
    wait_for(lambda: collector.metrics()["checkpoints_total"] >= count, "checkpoints")


def store_churn(collector):
    source = collector.url(send_run(collector, churn()))
    wait_for_checkpoints(collector, 2)
    return source


def wait_for_events(window, count):
    window.wait(lambda: window.facts("Run properties").get("Events") == f"{count:,}",
                f"{count} events")


def test_every_tab_follows_a_run_that_retention_cuts_and_a_pause_stays():
    run = churn()
    with Collector("--max-size", "4M", *METRICS) as collector, Client(collector.port) as producer:
        producer.open_run(run.header)
        with Window(collector.host, "--history", 1) as window:
            for tab in range(8):
                window.press(f"alt+{tab + 1}")
                producer.send_batches(run.batches[20 * tab:20 * tab + 20])
                wait_for_events(window, 400 * (tab + 1))
                wait_for_checkpoints(collector, (tab + 1) // 2)
            window.wait_for_text("Live")
            window.press("alt+4", "space")
            window.wait_for_text("over this part of the run")
            window.wait_for_text("looking back")
            first, _ = shown_part(window)
            producer.send_batches(run.batches[160:])
            assert wait_for_part(window, lambda _, last: last, "the part to fill")[0] == first

            window.press("End")
            wait_for_events(window, PROCESSES)
            wait_for(lambda: collector.runs()[0]["trimmed_batches"], "retention")
            window.press("Home")
            window.wait_for_text("no longer stored")


def test_the_held_part_stays_until_the_collector_gives_another():
    with Collector(*METRICS) as collector:
        source = store_churn(collector)
        with Window(source, "--history", 1) as window:
            window.wait_for_text("Complete")
            window.press("Home")
            first = wait_for_part(window, lambda first, last: first == 0 and last, "the first")
            collector.stop()
            window.press("End")
            window.wait_for_text("⚠")
            assert shown_part(window) == first
            collector.start()
            wait_for_events(window, PROCESSES)

            newest = wait_for_part(window, lambda _, last: last is None, "the newest part")
            pagein("rm", source)
            window.press("Home")
            window.wait_for_text("⚠")
            assert shown_part(window) == newest


def test_a_replay_ends_with_its_part():
    with Collector(*METRICS) as collector:
        with Window(store_churn(collector), "--history", 1) as window:
            window.wait_for_text("Complete")
            window.press("Home")
            part = wait_for_part(window, lambda first, last: first == 0 and last, "the first")
            window.click_on(window.find("Strip of the whole run"), 0.9)
            window.press("space")
            window.wait(lambda: [node for node in window.nodes()
                                 if node["description"] == f"{part[1]:.6f} s"], "its end")
            time.sleep(1)
            assert shown_part(window) == part


def test_the_newest_part_is_fetched_once_however_slowly_it_is_applied():
    """Small notes decode much faster than they apply, and are too few for a checkpoint."""
    run = Run()
    for pid in range(1, 15001):
        space = run.process(pid)
        run.map(space, 0x10000, PAGE)
        run.event("touch", space, 0x10000, "write")
        run.exit(space)
        if pid % 100 == 0:
            run.flush()
    with Collector() as collector:
        with Window(collector.url(send_run(collector, run)), "--history", 1) as window:
            window.wait_for_text("Complete")
            wait_for_events(window, 15000)
