#!/usr/bin/python3
"""Leaves `pagein-probe --all --light` on in a QEMU guest: bench/soak.py [PROCESSES [KERNEL]]

It prints the probe's memory as the processes pass, and its totals beside those of /proc/vmstat. The
default of a million processes takes 20 to 40 minutes, since the guest is emulated.
"""

import os
import sys
import tempfile

from common import BUILD, ROOT, print_table

os.environ["PAGEIN_BUILD"] = str(BUILD)
sys.path.append(str(ROOT / "tests"))
from support.soak import soak  # noqa: E402

STEPS = 20


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
    with tempfile.TemporaryDirectory(prefix="pagein-bench-") as folder:
        os.environ["HOME"] = folder
        result = soak(sys.argv[2] if len(sys.argv) > 2 else "6.12", folder, count, STEPS,
                      lambda look: print(f"{look.process_count:,} processes: "
                                         f"{look.resident_bytes / 1e6:.1f} MB", flush=True))
    first, last = result.looks[0], result.looks[-1]
    print(f"\n{result.log}")
    print_table(["Peak, MB", "Faults", "To /proc/vmstat", "Lost events", "Bytes a process"],
                [[last.peak_bytes / 1e6, f"{result.faults:,}",
                  f"{result.faults / (last.faults - first.faults):.4f}",
                  result.run["lost"], result.run["size_bytes"] / count]])


if __name__ == "__main__":
    main()
