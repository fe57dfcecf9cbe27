"""File notes are the same from a cold page cache."""

import os
import shutil

from support.bundles import every_recorder, footprint, lay_out, record
from support.programs import require


@every_recorder
def test_the_page_cache_changes_nothing(recorder):
    shutil.copy(require("sort"), "sort")
    lay_out({"words": b"b\na\n" * 50000})
    record(recorder, "./sort", "--parallel=1", "words", output="warm.pagein")
    for name in "sort", "words":
        with open(name) as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    record(recorder, "./sort", "--parallel=1", "words", output="cold.pagein")
    warm, cold = ({path: (row["uses"], row["read_bytes"]) for path, row in footprint(name).items()}
                  for name in ("warm.pagein", "cold.pagein"))
    assert warm == cold and warm["words"] == (["open", "read", "stat"], 200000)
