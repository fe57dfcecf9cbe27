"""--heap on the oldest kernel and the newest, in both modes."""

import pytest

from support.guest import KERNELS, NEWEST, Guest
from support.heap import LIBRARY, check_survivors, memory, survivors
from support.probe import PROBE
from support.programs import BUILD


@pytest.mark.parametrize("version", [KERNELS[0], NEWEST])
def test_survivors(version, tmp_path):
    installed = f"/{LIBRARY.relative_to(BUILD)}"
    # The loader names its platform after the processor.
    files = {installed.replace("x86_64", name): LIBRARY for name in ("x86_64", "haswell")}
    with Guest(version, tmp_path, [PROBE, survivors()], files, memory_mib=384) as guest:
        for mode in "fentry", "tracepoints":
            guest.run(f"pagein-probe --mode {mode} --heap -o /disk/run -- /bin/survivors threads "
                      ">/disk/blocks")
            check_survivors(memory(guest.fetch("/disk/run", tmp_path / "run")),
                            guest.fetch("/disk/blocks", tmp_path / "blocks").read_text())
