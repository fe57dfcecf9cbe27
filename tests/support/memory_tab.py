"""Reads the viewer's Memory tab, and holds it against `pagein memory`."""

import re

from support.residents import memory_of


def wait_for_story(window, source, *options):
    """Waits until the tab has every sentence of the command, and returns the command's report."""
    report = memory_of(source, *options)
    assert report["summary"]

    def missing():
        shown = "\n".join(window.texts())
        return [sentence for sentence in report["summary"] if sentence not in shown]

    try:
        window.wait(lambda: not missing(), "the story")
    except AssertionError as failure:
        raise AssertionError(f"{missing()} is not in {window.texts()}") from failure
    return report


def wait_for_moment(window, other_than=None):
    """The moment that the user has chosen, as `--at` takes it."""
    def moment():
        found = re.search(r"resident at (\d+\.\d{6}) s$", "\n".join(window.texts()), re.M)
        return found and found[1] + "s" != other_than and found[1] + "s"
    return window.wait(moment, "a chosen moment")


def press_button(window, name):
    """A tab and a column's title may have the same name as one of the tab's own buttons."""
    window.click_on(window.wait(lambda: [node for node in window.nodes() if node["name"] == name
                                         and "button" in node["role"]], name)[-1])


def wait_for_owners(window, wanted):
    """`wanted` has the resident size and the name of each owner, without its callers."""
    window.wait(lambda: [(row[1], row[2].partition(" ← ")[0])
                         for row in window.cells("Owners")] == wanted, wanted)
