"""A trace's counters and marks, as read by Chromium's trace viewer, which Go's package has."""

import json
import re
from pathlib import Path

from support.exports import export
from support.programs import require, run
from support.sample_runs import fault_run

SCRIPT = """
addEventListener("load", () => {
  const model = new tr.Model();
  new tr.importer.Import(model).importTraces([trace]);
  const titles = (events) => events.map((event) => event.title);
  const last = (counter) => [counter.name, counter.series[0].samples.at(-1).value];
  const processes = model.getAllProcesses().map((process) => [process.name, {
    marks: titles(process.instantEvents),
    counters: Object.fromEntries(Object.values(process.counters).map(last))}]);
  document.documentElement.textContent = "RESULT" + JSON.stringify({
    warnings: model.importWarnings, marks: titles(model.instantEvents),
    ...Object.fromEntries(processes)});
});
"""


def test_counters_marks_and_losses():
    recording = fault_run()
    recording.mark(1, "ready")
    recording.loss(12, "the ring was full")
    trace = Path(export(recording.save("run"), "perfetto")).read_text()
    static = Path(run(require("go"), "env", "GOROOT").stdout.strip(), "src/cmd/trace/static")
    Path("page.html").write_text(
        f"<!DOCTYPE html><script>{(static / 'webcomponents.min.js').read_text()}</script>"
        f"{(static / 'trace_viewer_full.html').read_text()}"
        f"<script>const trace = {trace}; {SCRIPT}</script>")
    page = run(require("chromium"), "--headless", "--no-sandbox", "--disable-gpu",
               "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND",
               "--dump-dom", Path("page.html").resolve().as_uri()).stdout
    assert json.loads(re.search(r"RESULT(\{.*\})", page)[1]) == {
        "warnings": [], "marks": ["events lost"],
        "demo": {"marks": ["swap-out", "swap-out", "ready"],
                 "counters": {"minor": 2, "major": 3, "swap-in": 1, "swap-out": 2,
                              "in memory": 2, "in swap": 1}},
        "kernel": {"marks": [], "counters": {"cache-add": 4, "cache-remove": 2}}}
