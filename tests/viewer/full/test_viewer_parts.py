"""A collector's run that outgrows --history is shown in parts, each fetched when it is wanted."""

from support.collector import Collector
from support.parts import PROCESS_SECONDS, PROCESSES, churn, wait_for_part
from support.programs import wait_for
from support.window import Window


def test_the_newest_part_is_shown_and_the_others_are_fetched_again():
    with Collector("--metrics", "127.0.0.1:0") as collector:
        source = collector.push(churn().save("churn.pagein").absolute())
        wait_for(lambda: collector.metrics()["checkpoints_total"] >= 2, "checkpoints")
        with Window(source, "--history", 1, "--view", "virtual") as window:
            window.wait_for_text("Complete")
            newest, _ = wait_for_part(window, lambda first, last: last is None, "the newest part")
            assert newest > 0
            assert window.facts("Run properties")["Events"] == f"{PROCESSES:,}"

            window.click_on(window.find("Earlier part"))
            wait_for_part(window, lambda first, last: first < newest, "an earlier part")

            window.press("Home")
            _, end = wait_for_part(window, lambda first, last: first == 0 and last, "the first")
            assert end < PROCESSES * PROCESS_SECONDS / 2
            window.press("period")
            first_page = window.wait_for_facts(Access="write")
            assert first_page["Process"] == "job1 1"

            window.click_on(window.find("Later part"))
            wait_for_part(window, lambda first, last: first <= end < (last or 0), "the next part")
            window.wait_for_text(f"{round(end / PROCESS_SECONDS)} up to this moment")
            assert window.facts()["Process"] == first_page["Process"]

            window.press("End")
            wait_for_part(window, lambda first, last: first > 0 and last is None, "the end")
            window.wait_for_text("Complete")
            assert not [node for node in window.nodes() if "no longer stored" in node["name"]]
