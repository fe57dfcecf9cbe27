"""Reads the Sample notes of a recording, and holds them against what fixtures/sampled.c did."""

import bisect
import collections
import dataclasses
import functools
import io
import re

from support import format
from support.programs import PAGE

# A usage is one letter here: absent, idle, accessed and unknown.
LETTERS = ".IAU"
NOT_SAMPLED = " "
BLOCK_PAGES = 64
_NOTE = format.pb.Note.DESCRIPTOR.oneofs[0].name
_WANTED = "sample", "process_start"


def part_start(number):
    return (number + 1) << 40


@dataclasses.dataclass
class Round:
    """What one round said of one address space."""
    previous_end_ns: int
    first_ns: int
    samples: list = dataclasses.field(default_factory=list)

    @property
    def are_files_paused(self):
        return any(sample.are_files_paused for sample in self.samples)

    @property
    def letters(self):
        return "".join(self.blocks.values())

    def part(self, number, page_count):
        """A letter for each page of one of the fixture's parts."""
        first = part_start(number) // PAGE
        return "".join(self.blocks.get(page, NOT_SAMPLED * BLOCK_PAGES)
                       for page in range(first, first + page_count, BLOCK_PAGES))[:page_count]

    @functools.cached_property
    def blocks(self):
        """The letters of each block, by its first page."""
        blocks = {}
        for sample in self.samples:
            usages, page = io.BytesIO(sample.usages), 0
            for gap, length in zip(sample.ranges[::2], sample.ranges[1::2], strict=True):
                assert gap % BLOCK_PAGES == length % BLOCK_PAGES == 0
                for first in range(page + gap, page + gap + length, BLOCK_PAGES):
                    assert first not in blocks
                    blocks[first] = _spell(usages.read(BLOCK_PAGES // 4))
                page += gap + length
            assert not usages.read()
        return blocks


@functools.cache
def _spell(usages):
    assert len(usages) == BLOCK_PAGES // 4
    return "".join(LETTERS[byte >> shift & 3] for byte in usages for shift in (0, 2, 4, 6))


def rounds_by_space(recording):
    """The Rounds of each address space, in order. One that has not ended is left out."""
    rounds, open_rounds, end_ns = collections.defaultdict(list), {}, 0
    for item in recording.items:
        if not item.note or not item.note.HasField("sample"):
            continue
        if item.space:
            each = open_rounds.setdefault(item.space, Round(end_ns, item.time_ns))
            each.samples.append(item.note.sample)
            continue
        assert not item.note.sample.ranges
        for space, each in open_rounds.items():
            rounds[space].append(each)
        open_rounds, end_ns = {}, item.time_ns
    return rounds


def spaces_of(recording, pid):
    starts = [item for item in recording.items if item.note and item.note.HasField("process_start")]
    return list(dict.fromkeys(item.space for item in starts if item.note.process_start.pid == pid))


def rounds_of(recording, pid):
    """The Rounds of the last address space that a pid had."""
    spaces = spaces_of(recording, pid)
    return rounds_by_space(recording)[spaces[-1]] if spaces else []


class Growing:
    """Has the samples and the processes of a recording that is still being written in `items`."""

    def __init__(self, path):
        self._path = path
        self._offset = len(format.FILE_HEAD)
        self.items = []

    def catch_up(self):
        with open(self._path, "rb") as file:
            file.seek(self._offset)
            rest = file.read()
        while len(rest) >= format.FRAME_HEAD.size:
            size = format.FRAME_HEAD.size + format.FRAME_HEAD.unpack_from(rest)[1]
            if len(rest) < size:
                break
            frame = format.read_frame(io.BytesIO(rest[:size]))
            if frame.HasField("batch"):
                self.items += [item for item in format.unpack(frame.batch.body)
                               if item.note and item.note.WhichOneof(_NOTE) in _WANTED]
            rest, self._offset = rest[size:], self._offset + size
        return self


def swept_rounds(rounds, sweeps):
    """The rounds for which the fixture's answer to "sweeps" proves that it read every hot page.

    A sweep that runs while the bits are being cleared may go unseen, so it takes a few. The first
    two rounds may still tell of the fixture's start.
    """
    times = [int(word) for word in sweeps.split()]
    starts, ends = times[::2], times[1::2]
    rounds = [each for each in rounds if ends and each.first_ns > ends[0]][2:]
    return [each for each in rounds if each.first_ns < ends[-1] and
            bisect.bisect(ends, each.first_ns) - bisect.bisect(starts, each.previous_end_ns) >= 5]


def usual(rounds, number, page_count):
    """The letter that each page of a part has most often, shortened by runs()."""
    columns = zip(*(each.part(number, page_count) for each in rounds))
    return runs("".join(map(_commonest, columns)))


@functools.cache
def _commonest(letters):
    return collections.Counter(letters).most_common(1)[0][0]


def runs(letters):
    """Shortens a part's letters, as in "64A 448I"."""
    return " ".join(f"{len(run[0])}{run[1]}" for run in re.finditer(r"(.)\1*", letters))
