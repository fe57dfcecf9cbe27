"""The HTML report in a real browser."""

import base64
from pathlib import Path

import pytest

from support.browser import Browser
from support.documents import (HOSTILE, add_faults, named_run, probe_run, start_program,
                               troubled_run)
from support.every_amount import PAGES, every_amount
from support.programs import pagein, require, run
from support.residents import World, memory_of
from support.sample_runs import report, touch_run

FLAME = ".flame:not(.flame ~ .flame)"  # A report may have a second one, of owners.
FRAMES = f"{FLAME} .graph button"
ESCAPE = "\ue00c"  # This is how WebDriver spells the key.


@pytest.fixture(scope="module")
def session():
    browser = Browser()
    yield browser
    browser.driver.quit()


@pytest.fixture
def browser(session):
    """No page may ask for anything, or show anything on the console."""
    yield session
    assert session.messages() == []
    assert set(session.requests()) == {session.url}


def page_of(*words):
    Path("page.html").write_text(pagein(*words, "--format", "html", status=None).stdout)
    return "page.html"


def width_of(browser, name):
    """The share of the flame graph that the widest frame of this name takes."""
    return max(frame.rect["width"] for frame in browser.all(FRAMES) if frame.get_attribute(
        "textContent") == name) / browser.one(f"{FLAME} .graph").rect["width"]


def test_the_flame_graph_zooms_and_searches(browser):
    browser.open(page_of("report", troubled_run(has_trouble=False).save("run")))
    assert [width_of(browser, name) for name in ("main", "serve", "parse", "log")] == pytest.approx(
        [1, 0.98, 0.9, 0.08], abs=0.002)
    browser.one(FRAMES, "parse").click()
    assert browser.texts(FRAMES) == ["all", "main", "serve", "parse"]
    assert width_of(browser, "parse") == pytest.approx(1, abs=0.002)
    assert browser.one(f"{FLAME} .detail").text == "parse in server: 900 faults, 90% of all"
    browser.driver.switch_to.active_element.send_keys(ESCAPE)
    assert "log" in browser.texts(FRAMES)
    browser.one(FRAMES, "serve").click()
    browser.one(f"{FLAME} .tools button").click()
    assert width_of(browser, "parse") == pytest.approx(0.9, abs=0.002)

    search = browser.one(f"{FLAME} input[type=search]")
    search.send_keys("LOG")
    assert browser.texts(".match") == ["log", "log"]
    assert browser.one(f"{FLAME} output").text == "Matches: 100 faults, 10% of all"
    search.clear()
    search.send_keys("server")  # Every frame is in this file, yet no fault may count twice.
    assert browser.one(f"{FLAME} output").text == "Matches: 1,000 faults, 100% of all"
    search.send_keys("(")
    assert browser.one(f"{FLAME} output").text == "No match"


def test_the_flame_graph_of_a_change(browser):
    for name, counts in ("a", [100, 300]), ("b", [250, 0]):
        recording = probe_run()
        space = start_program(recording, "app", 1, ["kept", "gone", "main"])
        for index, count in enumerate(counts):
            add_faults(recording, space, [index, 2], range(1000 * index, 1000 * index + count))
        recording.save(name)
    browser.open(page_of("diff", "a", "b"))
    assert browser.texts(".grew") == ["kept"]
    assert browser.one(".detail").text == "all: 400 faults before, 250 after (-150)"
    browser.one(FRAMES, "kept").click()
    assert browser.one(".detail").text == "kept in app: 100 faults before, 250 after (+150)"
    browser.one("main > .table:last-of-type th button", "Anonymous memory").click()
    assert browser.texts(".table:last-of-type td[data-value]") == ["+600 KiB", "-1.2 MiB"]


def test_tables_sort_by_their_true_values_and_unfold(browser):
    """The times have several units, and some differ by less than their text shows."""
    times_ns = [900, 2_000_001, 15_000, 2_000_000, 2_000_002, 3 * 10**9, 0, *range(50, 62)]
    recording = probe_run()
    space = start_program(recording, "app", 1, [f"f{n}" for n in range(len(times_ns) + 1)])
    for index, time_ns in enumerate(times_ns):
        add_faults(recording, space, [index, len(times_ns)], [index], time_ns)
    browser.open(page_of("report", recording.save("run"), "--by", "stack"))

    def shown():
        return [cell.text for cell in browser.all("td:first-child") if cell.is_displayed()]

    def rows(indices):
        return [name for index in indices for name in (f"f{index}", f"  f{len(times_ns)}")]

    falling = sorted(set(range(len(times_ns))) - {6}, key=lambda index: -times_ns[index])
    browser.one("th button", "Time").click()
    assert shown() == rows(falling[:10])
    browser.one(".unfold", "Show 9 more rows").click()
    assert shown() == rows(falling + [6])
    browser.one("th button", "Time").click()
    assert shown() == rows(falling[::-1] + [6])
    browser.one("th button", "Function").click()
    assert shown() == rows(range(len(times_ns)))


def test_the_timeline_marks_findings_where_they_were(browser):
    browser.open(page_of("report", troubled_run().save("run")))
    chart = browser.all(".by-program .chart")[0].rect
    ticks = dict(zip(browser.texts(".by-program figure:first-child .axis text"),
                     browser.all(".by-program figure:first-child .axis rect")))
    span = browser.all(".lanes .span")[1].rect
    assert [span["x"], span["x"] + span["width"]] == pytest.approx(
        [ticks["10.0 s"].rect["x"], ticks["20.0 s"].rect["x"]], abs=chart["width"] / 100)

    def painted_at(x):
        browser.evaluate("document.querySelector('.timeline').scrollIntoView()")
        return browser.evaluate(f"document.elementFromPoint({x}, "
                                f"{chart['y'] + chart['height'] * 0.8} - scrollY).tagName")

    assert painted_at(span["x"] + span["width"] / 2) == "path"
    assert painted_at(span["x"] + span["width"] * 1.5) != "path"

    def legend():
        return [item.text for item in browser.all("#by-program ~ * figure:first-child li")
                if item.is_displayed()]

    assert legend() == ["server 5.0 s", "hog 1.0 ms"]
    browser.one("label", "By cgroup").click()
    assert legend() == ["/web 5.0 s", "/batch 1.0 ms"]
    browser.one(".lanes text", "2. Stall").click()
    assert browser.one(":target h2").text.split() == "2 Stall 5.0 s waited".split()


def test_the_reader_chooses_what_the_flame_graph_of_owners_weighs(browser):
    browser.open(page_of("memory", every_amount().save("run")))
    assert browser.texts(".choices button") == [
        "Resident 16.5 MiB", "Cold 7.5 MiB", "Pinned 2.0 MiB", "Freed 1.0 MiB", "Copied 1.0 MiB"]
    for button, (amount, pages) in zip(browser.all(".choices button"), PAGES.items(), strict=True):
        button.click()
        assert browser.one("[aria-pressed=true]") == button
        assert [note.is_displayed() for note in browser.all(".flame .note")] == [
            each == amount for each in PAGES]
        assert set(browser.texts(FRAMES)) & set(PAGES["resident"]) == set(pages)
        assert {name: width_of(browser, name) for name in pages} == pytest.approx(
            {name: count / sum(pages.values()) for name, count in pages.items()}, abs=0.002)
    browser.one("input[type=search]").send_keys("words")
    assert browser.one("output").text == "No match"
    browser.one(".choices button", "Cold 7.5 MiB").click()
    assert browser.one("output").text == "Matches: 512 KiB cold, 7% of all"
    browser.one(FRAMES, "cache").click()
    assert browser.one(".detail").text == "cache in app: 4.0 MiB cold, 53% of all"


@pytest.mark.parametrize("pages", [1, 25, 255, 256, 320, 448, 25587, 25588, 25728, 262016])
def test_the_script_writes_a_size_as_the_text_does(browser, pages):
    """These are ties, and sizes at which a digit is dropped or the unit changes."""
    world = World()
    app = world.start()
    for first in range(0, pages, 512):
        app.fault("load", first, frame=1000 + first, extra_pages=min(pages - first, 512) - 1)
    assert world.memory()["resident_bytes"] == pages * 4096
    size = world.text().removeprefix("app had ").partition(" resident")[0]
    browser.open(page_of("memory", "run.pagein"))
    assert browser.one(".detail").text == f"all: {size} resident, 100% of all"


def test_the_curve_of_limits_has_each_floor_in_its_place(browser):
    answer = memory_of(every_amount().save("run"))
    browser.open(page_of("memory", "run"), has_script=False)
    ticks = dict(zip(browser.texts(".limits .axis text"), browser.all(".limits .axis rect")))
    zero, far = ticks["0"].rect["x"], ticks["16.0 MiB"].rect["x"]

    def place(size_bytes):
        return zero + (far - zero) * size_bytes / (16 << 20)

    assert [line.rect["x"] for line in browser.all(".limits .marker rect")] == pytest.approx(
        [place(answer["floor_bytes"]), place(answer["floor_without_swap_bytes"])], abs=2)

    def painted_at(chart, size_mib):
        box = browser.all(".limits .chart")[chart].rect
        browser.evaluate("document.querySelector('.limits').scrollIntoView()")
        return browser.evaluate(f"document.elementFromPoint({place(size_mib * 2**20)}, "
                                f"{box['y'] + box['height'] / 4} - scrollY).tagName")

    assert [painted_at(0, size_mib) for size_mib in (7.5, 8.5)] == ["path", "svg"]
    assert [painted_at(1, size_mib) for size_mib in (15.5, 16.5)] == ["rect", "svg"]


def test_hostile_names_stay_text(browser):
    browser.open(page_of("report", named_run(list(HOSTILE)).save("run")))
    assert browser.driver.title == "pagein report: run" and not browser.all("img")
    assert set(HOSTILE.values()) <= set(browser.texts("td.name"))
    assert set(browser.texts(".graph button")) == {"all", *HOSTILE.values()}


def test_the_policy_stops_whatever_might_get_into_the_page(session):
    page = Path(page_of("report", touch_run().save("run")))
    page.write_text(page.read_text().replace("<main>", """<main>
        <script>document.title = "taken"</script><img src="http://127.0.0.1:9/">"""))
    session.open(page)
    assert session.driver.title == "pagein report: run"
    assert sum("Content Security Policy" in message for message in session.messages()) == 2


@pytest.mark.parametrize("command", [["report", "a"], ["report", "a", "--by", "finding"],
                                     ["diff", "a", "b"], ["check", "a", "--max-faults", 0],
                                     ["memory", "a"]])
def test_nothing_overflows_a_phone(browser, command):
    troubled_run("s" * 200, "h" * 200, "g" * 900, command=[b"c" * 400]).save("a")
    troubled_run().save("b")
    browser.open(page_of(*command), width=360)
    assert browser.all("td") and browser.evaluate(
        "document.documentElement.scrollWidth - document.documentElement.clientWidth") == 0


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_stands_out_from_the_page(browser, scheme):
    """The least contrast is that which WCAG 2 asks of ordinary text."""
    def luminance(selector, name):
        colour = browser.all(selector)[0].value_of_css_property(name)
        parts = [int(part) / 255 for part in colour[colour.index("(") + 1:-1].split(",")[:3]]
        return 0.05 + sum(weight * ((part + 0.055) / 1.055) ** 2.4
                          for weight, part in zip([0.2126, 0.7152, 0.0722], parts))

    browser.open(page_of("report", troubled_run().save("run")), scheme=scheme)
    page = luminance("body", "background-color")
    assert (page > 0.5) == (scheme == "light")
    for selector in ".answer", ".cost", ".remark", "article li", "th", "td", "nav a":
        ink = luminance(selector, "color")
        assert max(ink, page) / min(ink, page) >= 4.5, selector


def test_findings_charts_and_tables_need_no_script(browser):
    findings = report(troubled_run().save("run"))["findings"]
    browser.open(page_of("report", "run"), has_script=False)
    text = browser.one("body").text
    assert not browser.all(FRAMES) and "needs JavaScript" in text
    assert all(finding["text"] in text for finding in findings)
    assert "server 5.0 s" in text and "parse 900" in text


def test_print_has_every_row_and_the_pictures(browser):
    names = [f"program{n}" for n in range(20)]
    browser.open(page_of("report", named_run(names).save("run")), scheme="dark")
    assert browser.all(".folded")
    Path("page.pdf").write_bytes(base64.b64decode(browser.command("Page.printToPDF")["data"]))
    text = run(require("pdftotext"), "-layout", "page.pdf", "-").stdout
    assert all(f"/opt/{name}\n" in text for name in names)
    assert "Time waited" in text and "all: 1,000 faults" in text and "Reset zoom" not in text
