"""The viewer's Files tab."""

import os

from support.bundles import footprint, lay_out, record
from support.programs import ROOT
from support.window import Window


def test_it_lists_searches_and_keeps_to_the_chosen_process():
    lay_out({"half-read": bytes(8192), "way": "half-read"})
    record("valgrind", "sh", "-c", "head -c 4096 way >made; cat absent 2>/dev/null; :")
    files = [row for row in footprint("run.pagein").values() if row["type"] == "file"]
    with Window("run.pagein", "--view", "files") as window:
        def names():
            return {row["cells"][-1].removeprefix(os.getcwd()) for row in window.rows("Used files")}

        window.wait_for_text(f"{len(files)} files of")
        window.press("ctrl+f")
        window.type(os.path.basename(os.getcwd()) + "/")
        window.wait(lambda: names() == {"/half-read", "/way → half-read"}, "the search")
        assert window.rows("Used files")[0]["cells"][1] == "50%"
        [user] = window.rows("Users of the file")
        assert (user["cells"][0].split()[0], user["cells"][1:]) == ("head", ["read", "way"])
        window.click_on(window.find("All paths"))
        window.wait(lambda: names() > {"/made", "/absent"}, "all paths")
        window.click_on(window.wait(lambda: [row for row in window.rows("Processes")
                                             if row["cells"][0] == "cat"], "the process")[0])
        window.wait(lambda: names() == {"/absent"}, "one process's paths")


def test_a_run_without_file_notes_says_so():
    with Window(ROOT / "tests/samples/guest-swap.pagein", "--view", "files") as window:
        window.wait_for_text("only those that it mapped")
