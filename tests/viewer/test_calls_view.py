"""The viewer's tab of callers and callees, in a real window."""

from support.programs import fixture, pagein
from support.window import Window


def wait_for_calls(window, table, wanted):
    """`wanted` has the Calls column by name."""
    def matches():
        return {row["cells"][-2]: row["cells"][3] for row in window.rows(table) or []} == wanted
    window.wait(matches, f"{wanted} in {table}")


def test_search_choose_and_go_to_a_callee():
    pagein("record", "--calls", "--", fixture("callers"), "tails")
    with Window("run.pagein", "--view", "calls") as window:
        window.wait_for_text("calls over the whole run")
        window.press("ctrl+f")
        window.type("jumps")
        wait_for_calls(window, "Functions", {"jumps": "10"})
        window.click_on(window.rows("Functions")[0])
        wait_for_calls(window, "Callers", {"branches": "10"})
        wait_for_calls(window, "Callees", {"twice": "10"})
        window.click_on(window.rows("Callees")[0])
        window.press("Return")
        wait_for_calls(window, "Callers", {"jumps": "10"})
        wait_for_calls(window, "Callees", {"leaf": "20"})
