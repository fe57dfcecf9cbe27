"""pagein-probe --light, with more files than it keeps."""

import os

from support.abilities import needs_ebpf
from support.format import read
from support.probe import PROBE, needs_a_disk
from support.programs import run


def test_files_that_are_out_of_use_are_forgotten():
    needs_ebpf()
    needs_a_disk()
    script = """if True:
        import os
        def append(name, size_bytes):
            with open(name, "ab", buffering=0) as file:
                file.write(bytes(size_bytes))
        append("small", 1)
        append("grown", 1)
        for _ in range(32):
            append("grown", 65536)
        for number in range(120_000):
            with open(f"{number}", "wb", buffering=0) as file:
                file.write(b"x")
            os.unlink(f"{number}")
        append("small", 8192)
        append("grown", 8192)"""
    run(PROBE, "--light", "--buffer", 256, "-o", "run", "--", "/usr/bin/python3", "-c", script)
    whole = read("run")
    assert not whole.notes("loss")
    ended = [each for note in whole.notes("file_end") for each in note.ids]
    assert len(ended) == len(set(ended)) > 50_000
    names = [os.path.basename(note.path) for note in whole.notes("file")
             if note.device == os.stat(".").st_dev]
    # The files reuse one inode, and ext4 draws its 32-bit generations at random, so a few recur.
    assert 119_980 <= sum(map(bytes.isdigit, names)) <= 120_000
    assert not any(b"[inode" in name for name in names)
    # A file counts as large by its latest size, and a large one is kept for longer.
    assert (names.count(b"small"), names.count(b"grown")) == (2, 1)
