"""Causes, titles and whole stacks in the viewer, from a run of Python."""

from support.abilities import needs_ebpf
from support.probe import PROBE
from support.programs import run
from support.recorders import rows_by
from support.stacks import SCRIPT, faults, functions
from support.window import Window


def record():
    needs_ebpf()
    run(PROBE, "--stacks", 200, "-o", "run", "--", "/usr/bin/python3", SCRIPT)


def test_the_table_of_causes_is_the_reports():
    record()
    wanted = {row["cause"]: f"{row['faults']:,}" for row in rows_by("cause")}
    with Window("run", "--view", "code") as window:
        window.wait_for_text(f"{len(faults('run')):,} faults over the whole run")
        window.click_on(window.find("Table"))
        window.wait(lambda: any(node["name"] == "By cause" for node in window.nodes()), "the menu")
        window.press(*["Down"] * 6, "Return")
        window.wait(lambda: {cell.split(":")[0]: row["cells"][1] for row in window.rows("Code")
                             for cell in row["cells"] if ": " in cell} == wanted, wanted)


def test_a_page_has_its_cause_and_pythons_frames():
    record()
    page = next(row["page"] for row in faults("run") if "Shelf.größe" in functions(row)
                and row["mapping"] == "[anon]" and "announce" not in functions(row))
    with Window("run", "--view", "virtual") as window:
        window.wait(lambda: any(cell.startswith("minor: ") for row in window.rows("Events")
                                for cell in row["cells"]), "an event with its cause")
        window.press("ctrl+f")
        window.type(page + "\n")
        window.wait_for_text("fresh anonymous memory")
        stack = window.wait_for_text("← Shelf.größe (script.py:36)")
        assert stack.endswith("← _start") and "← touch (script.py:28)" in stack
