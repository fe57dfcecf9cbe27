"""The code that Node.js generates has its JavaScript names, in the recording itself."""

import json
import os
from pathlib import Path

from support.programs import pagein, require

SCRIPT = """
function sweep(bytes, from, to) { for (let i = from; i < to; i += 4096) bytes[i] = 1; }
const bytes = new Uint8Array(2000 * 4096);
for (let i = 0; i < 500; i++) sweep(bytes, 0, 40960);
sweep(bytes, 0, bytes.length);
console.log(process.pid);
"""


def test_javascript_functions_are_named():
    Path("sweep.js").write_text(SCRIPT)
    pid = pagein("record", "-o", "node.pagein", "--", require("node"), "--perf-basic-prof",
                 "--no-concurrent-recompilation", "--no-concurrent-osr", "sweep.js",
                 timeout=600).stdout.strip()
    os.remove(f"/tmp/perf-{pid}.map")
    rows = json.loads(pagein("report", "node.pagein", "--by", "function", "--json").stdout)
    sweeps = [row for row in rows if row["file"] == f"/tmp/perf-{pid}.map" and
              "sweep " in row["function"]]
    assert sum(row["touches"] for row in sweeps) > 1900
