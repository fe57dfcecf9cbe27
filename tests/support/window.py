"""Runs the viewer under Xvfb, moves a real pointer in it, and reads it as a screen reader does."""

import json
import os
import re
import subprocess
import sys
from contextlib import ExitStack, contextmanager

from PIL import ImageChops, ImageGrab

from support.programs import BUILD, require, run, wait_for

VIEWER = BUILD / "bin/pagein-viewer"
DIALOG_WARNINGS = "WIDGET_REALIZED_FOR_EVENT|gtk_tree_model_get_iter_first"

# A program of its own, since the AT-SPI library takes one bus for the life of a process.
READER = """
import json, sys
import pyatspi

def describe(node, is_row=False):
    states = node.getState()
    if not states.contains(pyatspi.STATE_SHOWING):
        return None
    box = node.queryComponent().getExtents(pyatspi.DESKTOP_COORDS)
    found = dict(role=node.getRoleName(), name=node.name, description=node.description,
                 box=[box.x, box.y, box.width, box.height], children=[],
                 focused=states.contains(pyatspi.STATE_FOCUSED))
    if found["role"] == "label":
        found["text"] = node.queryText().getText(0, -1)
    if "table" not in found["role"]:
        found["children"] = list(filter(None, map(describe, filter(None, node))))
    return found

def text_of(cell):
    return cell[cell.childCount - 1].name if cell.childCount else cell.name

def rows(node, name):
    if node.name == name and "table" in node.getRoleName():
        table = node.queryTable()
        found = []
        for row in range(min(table.nRows, 40)):
            cells = [table.getAccessibleAt(row, column) for column in range(table.nColumns)]
            box, *_ = boxes = [cell.queryComponent().getExtents(pyatspi.DESKTOP_COORDS)
                               for cell in (cells if row == 0 else cells[:1])]
            found.append(dict(cells=list(map(text_of, cells)),
                              middles=[each.x + each.width // 2 for each in boxes],
                              box=[box.x, box.y, box.width, box.height]))
        return found
    for child in filter(None, node) if "table" not in node.getRoleName() else ():
        if child.getState().contains(pyatspi.STATE_SHOWING) and (found := rows(child, name)):
            return found
    return []

for line in sys.stdin:
    try:
        frames = [frame for program in pyatspi.Registry.getDesktop(0) for frame in program]
        answer = rows(frames[0], line.strip()) if line.strip() else list(map(describe, frames))
    except Exception:
        answer = []  # the window is not there yet, or changed while it was read
    print(json.dumps(answer), flush=True)
"""

GTK = """
import sys, gi
gi.require_version("Gtk", "3.0")
from gi.repository import Gdk, Gtk
"""

PASTE = GTK + 'print(Gtk.Clipboard.get(Gdk.SELECTION_CLIPBOARD).wait_for_text() or "", end="")'

# A window at the screen's corner, from which a URI can be dragged. It says what it is doing.
DRAG_SOURCE = GTK + """
source = Gtk.Window(type=Gtk.WindowType.POPUP, default_width=40, default_height=40)
source.drag_source_set(Gdk.ModifierType.BUTTON1_MASK, [], Gdk.DragAction.COPY)
source.drag_source_add_uri_targets()
source.connect("drag-data-get", lambda _, context, data, *rest: data.set_uris(sys.argv[1:]))
for signal in "map-event", "drag-begin", "drag-end":
    source.connect(signal, lambda *_: print(flush=True))
source.show()
Gtk.main()
"""


@contextmanager
def _running(command, **options):
    process = subprocess.Popen([str(word) for word in command], text=True, **options)
    try:
        yield process
    finally:
        process.terminate()
        process.communicate(timeout=60)


@contextmanager
def display(size="1280x800"):
    """An X server with no window manager. Gives the environment that uses it."""
    with _running([require("Xvfb"), "-displayfd", "1", "-screen", "0", f"{size}x24", "-nolisten",
                   "tcp", "-noreset"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        environment = dict(os.environ, DISPLAY=":" + server.stdout.readline().strip())
        for name in ("DBUS_SESSION_BUS_ADDRESS", "WAYLAND_DISPLAY", "NO_AT_BRIDGE", "GTK_THEME"):
            environment.pop(name, None)
        yield environment


def _walk(nodes):
    for node in filter(None, nodes):
        yield node
        yield from _walk(node["children"])


class Window:
    """`with Window(ARGUMENT...) as window`. It must end cleanly, and GTK must not have warned."""

    def __init__(self, *arguments, **variables):
        self._arguments = arguments
        self._variables = variables
        self._used_dialog = False

    def __enter__(self):
        with ExitStack() as stack:
            self.environment = stack.enter_context(display()) | self._variables
            bus = stack.enter_context(_running(
                [require("dbus-daemon"), "--session", "--nofork", "--print-address=1"],
                env=self.environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL))
            stack.callback(bus.stdout.close)  # the services that it starts hold the pipe too
            self.environment["DBUS_SESSION_BUS_ADDRESS"] = bus.stdout.readline().strip()
            self._reader = stack.enter_context(_running(
                [sys.executable, "-c", READER], env=self.environment, stdin=subprocess.PIPE,
                stdout=subprocess.PIPE, stderr=subprocess.DEVNULL))
            self._ask("")
            self.process = stack.enter_context(_running(
                [VIEWER, *self._arguments], env=self.environment, stderr=subprocess.PIPE))
            self.wait(self.nodes, "the window")
            self._xdotool("search", "--onlyvisible", "--sync", "--name", "pagein", "windowfocus")
            self._stack = stack.pop_all()
        return self

    def __exit__(self, failure, *_):
        with self._stack:
            if failure:
                self.picture().save("failure.png")
                return
            self.press("ctrl+q")
            self.stderr = self.process.communicate(timeout=60)[1]
            assert self.process.returncode == 0, self.stderr
            # GTK's file dialog complains of keys that come just after Ctrl+L.
            warnings = [line for line in self.stderr.splitlines()
                        if ("Gtk-" in line or "CRITICAL" in line)
                        and not (self._used_dialog and re.search(DIALOG_WARNINGS, line))]
            assert not warnings, self.stderr

    def _ask(self, table):
        print(table, file=self._reader.stdin, flush=True)
        return json.loads(self._reader.stdout.readline())

    def _xdotool(self, *words):
        run(require("xdotool"), *words, env=self.environment)

    def wait(self, condition, what):
        def check():
            assert self.process.poll() is None, self.process.stderr.read()
            return condition()
        return wait_for(check, what)

    def nodes(self):
        """Everything that is showing, but for the cells of tables."""
        return list(_walk(self._ask("")))

    def find(self, name):
        return self.wait(lambda: [node for node in self.nodes() if node["name"] == name
                                  and node["role"] != "label"], name)[0]

    def wait_for_text(self, part):
        """The first label that has this text in it."""
        return self.wait(lambda: [node["text"] for node in self.nodes()
                                  if part in node.get("text", "")], f"the text {part!r}")[0]

    def rows(self, table):
        """The first rows of a table, each with its `cells` and `box`."""
        return self._ask(table)

    def cells(self, table):
        """The texts of the first rows of a table, in which a hidden column has no cell."""
        return [row["cells"] for row in self.rows(table)]

    def texts(self):
        """The text of every label that is showing."""
        return [node["text"] for node in self.nodes() if "text" in node]

    def wait_for_description(self, name, part):
        """What a screen reader says of a drawing, once that has this text in it."""
        return self.wait(lambda: [node["description"] for node in self.nodes()
                                  if node["name"] == name and part in node["description"]],
                         f"{name} to say {part!r}")[0]

    def click_on_title(self, table, column):
        """Clicks the title above a column, which is counted among those that show."""
        rows = self.wait(lambda: self.rows(table), f"the rows of {table}")
        self.click(rows[0]["middles"][column], self.find(table)["box"][1] + 8)

    def facts(self, panel="Page properties"):
        labels = [label for node in self.nodes() if node["name"] == panel
                  for label in node["children"]]
        texts = [label["text"] for label in sorted(labels, key=lambda label: label["box"][1::-1])]
        return dict(zip(texts[::2], texts[1::2]))

    def wait_for_facts(self, **wanted):
        def check():
            facts = self.facts()
            return facts if wanted.items() <= facts.items() else None
        return self.wait(check, f"a page with {wanted}")

    def press(self, *keys):
        self._xdotool("key", *keys)

    def type(self, text):
        self._xdotool("type", "--", text.removesuffix("\n"))
        if text.endswith("\n"):
            self.press("Return")

    def click(self, x, y):
        self._xdotool("mousemove", x, y, "click", 1)

    def click_on(self, node, across=0.5):
        x, y, width, height = node["box"]
        self.click(x + int(width * across), y + height // 2)

    def activate(self, row):
        """Chooses a row of a table and presses Enter, which needs no double click's speed."""
        self.click_on(row)
        self.press("Return")

    def drag(self, node, start, end):
        """Across a widget, between two shares of its width."""
        x, y, width, height = node["box"]
        first, last = ((x + int(width * share), y + height // 2) for share in (start, end))
        self._xdotool("mousemove", *first, "mousedown", 1, "mousemove", *last, "mouseup", 1)

    def choose_file(self, title, path):
        """Answers the file dialog that has this title."""
        self._used_dialog = True
        self._xdotool("search", "--onlyvisible", "--sync", "--name", title, "windowfocus", "--sync")
        self.press("ctrl+l")
        self.wait(lambda: [node for node in self.nodes() if node["role"] == "text"
                           and node["focused"]], "the dialog's entry")
        self.press("ctrl+a")
        self.type(str(path))

        def is_closed():
            """It takes no Return while it is still looking for the file."""
            buttons = [node for node in self.nodes() if node["role"] == "push button"
                       and node["name"] in ("Open", "Save") and node["box"][1] < 800]
            for button in buttons:
                self.click_on(button)
            return not buttons and len(list(filter(None, self._ask("")))) == 1

        self.wait(is_closed, "the dialog to close")
        self._xdotool("search", "--onlyvisible", "--name", "pagein$", "windowfocus")

    def clipboard(self):
        return run(sys.executable, "-c", PASTE,
                   env=self.environment | {"NO_AT_BRIDGE": "1"}).stdout

    def drop(self, uri):
        """Drags it from another program to the middle of the window."""
        with _running([sys.executable, "-c", DRAG_SOURCE, uri], stdout=subprocess.PIPE,
                      env=self.environment | {"NO_AT_BRIDGE": "1"}) as source:
            source.stdout.readline()
            self._xdotool("mousemove", 5, 5, "mousedown", 1, "mousemove", 30, 30)
            source.stdout.readline()
            for x in 600, 620, 640:
                self._xdotool("mousemove", x, 400)
                self.nodes()  # which it answers after the drag's question
            self._xdotool("mouseup", 1)
            source.stdout.readline()

    def picture(self, node=None):
        x, y, width, height = node["box"] if node else (0, 0, 1280, 800)
        return ImageGrab.grab((x, y, x + width, y + height), xdisplay=self.environment["DISPLAY"])

    def locate(self, map_name, number, steps=6):
        """Zooms in on a page, and gives its point on the screen and its size, unselected."""
        area = self.find(map_name)
        self.press("ctrl+f")
        self.type(number + "\n")
        self.wait(self.facts, "a page to be selected")
        self.press("0", *["plus"] * steps)
        self.wait_for_text("1 cell = 4.0 KiB")

        def ring():
            """The selection's ring is the only thing of the text's colour right of the names."""
            cells = self.picture(area).crop((186, 2, area["box"][2] - 2, area["box"][3] - 2))
            difference = ImageChops.difference(cells, cells.point([0x1f] * 256 + [0x23] * 256
                                                                  + [0x28] * 256))
            return difference.convert("L").point(lambda value: 255 * (value == 0)).getbbox()

        left, top, right, bottom = self.wait(lambda: (box := ring()) == ring() and box, "the ring")
        self.press("Escape")
        self.wait(lambda: not self.facts(), "the page to be deselected")
        return (area["box"][0] + 186 + (left + right) // 2,
                area["box"][1] + 2 + (top + bottom) // 2, right - left - 6)
