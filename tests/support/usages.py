"""Reads the Sample notes of a recording, and holds them against what fixtures/sampled.c did."""

import bisect
import collections
import dataclasses
import io
import re

from support import format
from support.programs import PAGE

# A usage is one letter here: absent, idle, accessed and unknown.
LETTERS = ".IAU"
NOT_SAMPLED = " "
BLOCK_PAGES = 64
_SPELLINGS = ["".join(LETTERS[byte >> shift & 3] for shift in (0, 2, 4, 6)) for byte in range(256)]


def part_start(number):
    return (number + 1) << 40


@dataclasses.dataclass
class Round:
    """What one round said of one address space."""
    previous_end_ns: int
    first_ns: int
    blocks: dict = dataclasses.field(default_factory=dict)

    def part(self, number, page_count):
        """A letter for each page of one of the fixture's parts."""
        first = part_start(number) // PAGE
        return "".join(self.blocks.get(page, NOT_SAMPLED * BLOCK_PAGES)
                       for page in range(first, first + page_count, BLOCK_PAGES))[:page_count]

    def add(self, sample):
        letters = "".join(_SPELLINGS[byte] for byte in sample.usages)
        page = used = 0
        for gap, length in zip(sample.ranges[::2], sample.ranges[1::2], strict=True):
            assert gap % BLOCK_PAGES == length % BLOCK_PAGES == 0
            page += gap
            for page in range(page, page + length, BLOCK_PAGES):
                assert page not in self.blocks
                self.blocks[page] = letters[used:used + BLOCK_PAGES]
                used += BLOCK_PAGES
            page += BLOCK_PAGES
        assert used == len(letters)


def rounds_by_space(recording):
    """The Rounds of each address space, in order."""
    rounds, open_rounds, end_ns = collections.defaultdict(list), {}, 0
    for item in recording.items:
        if not item.note or not item.note.HasField("sample"):
            continue
        if item.space:
            open_rounds.setdefault(item.space, Round(end_ns, item.time_ns)).add(item.note.sample)
            continue
        assert not item.note.sample.ranges
        for space, each in open_rounds.items():
            rounds[space].append(each)
        open_rounds, end_ns = {}, item.time_ns
    assert not open_rounds
    return rounds


def spaces_of(recording, pid):
    return list(dict.fromkeys(
        item.space for item in recording.items
        if item.note and item.note.HasField("process_start") and item.note.process_start.pid == pid))


def rounds_of(recording, pid):
    """The Rounds of the last address space that a pid had."""
    return rounds_by_space(recording)[spaces_of(recording, pid)[-1]]


class Growing:
    """Follows the ends of rounds in a recording that is still being written."""

    def __init__(self, path):
        self._path = path
        self._offset = len(format.FILE_HEAD)
        self._ends_ns = []

    def count_rounds_after(self, time_ns):
        with open(self._path, "rb") as file:
            file.seek(self._offset)
            rest = file.read()
        while len(rest) >= format.FRAME_HEAD.size:
            size = format.FRAME_HEAD.size + format.FRAME_HEAD.unpack_from(rest)[1]
            if len(rest) < size:
                break
            frame = format.read_frame(io.BytesIO(rest[:size]))
            if frame.HasField("batch"):
                self._ends_ns += [item.time_ns for item in format.unpack(frame.batch.body)
                                  if item.note and item.note.HasField("sample") and not item.space]
            rest, self._offset = rest[size:], self._offset + size
        return sum(end_ns > time_ns for end_ns in self._ends_ns)


def swept_rounds(rounds, output):
    """The rounds for which the fixture's output proves that every hot page was read in time.

    A sweep that runs while the bits are being cleared may go unseen, so it takes a few.
    """
    times = [int(word) for word in re.search("^sweeps (.*)", output, re.M)[1].split()]
    starts, ends = times[::2], times[1::2]
    return [each for each in rounds[1:] if each.first_ns < ends[-1] and
            bisect.bisect(ends, each.first_ns) - bisect.bisect(starts, each.previous_end_ns) >= 8]


def runs(letters):
    """Shortens a part's letters, as in "64A 448I"."""
    return " ".join(f"{len(run[0])}{run[1]}" for run in re.finditer(r"(.)\1*", letters))
