"""Colours that share a picture stay apart for people who lack one kind of cone."""

import itertools
import math
import re

import pytest

from support.programs import ROOT

TONES = {name: colours for name, *colours in re.findall(
    r"\[TONE_(\w+)\] = \{0x(\w+), 0x(\w+)\}", (ROOT / "viewer/widgets/palette.c").read_text())}
TOGETHER = [
    "EMPTY EXEC READ WRITE KERNEL VALGRIND PAGE_IN",
    "EMPTY ANON FILE SWAPPED EVICTED PAGE_IN PAGE_OUT SWAP_IN SWAP_OUT",
    "EMPTY ANON FILE CACHE PAGE_IN PAGE_OUT SWAP_IN SWAP_OUT",
    "BACKGROUND MINOR MAJOR SWAP_IN SWAP_OUT EVICTED",
]

# On linear RGB, after Machado, Oliveira and Fernandes (2009), at full severity.
EYES = {
    "typical": [(1, 0, 0), (0, 1, 0), (0, 0, 1)],
    "protan": [(0.152, 1.053, -0.205), (0.115, 0.786, 0.099), (-0.004, -0.048, 1.052)],
    "deutan": [(0.367, 0.861, -0.228), (0.280, 0.673, 0.047), (-0.012, 0.043, 0.969)],
    "tritan": [(1.256, -0.077, -0.179), (-0.078, 0.931, 0.148), (0.005, 0.691, 0.304)],
}
TO_XYZ = [(0.434, 0.376, 0.190), (0.213, 0.715, 0.072), (0.018, 0.109, 0.873)]  # white is 1, 1, 1


def times(matrix, vector):
    return [min(max(sum(a * b for a, b in zip(row, vector)), 0), 1) for row in matrix]


def seen(colour, eye):
    """In CIELAB, where a distance of 2 is just noticeable."""
    linear = [part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4
              for part in (byte / 255 for byte in bytes.fromhex(colour))]
    x, y, z = (part ** (1 / 3) if part > 0.008856 else 7.787 * part + 16 / 116
               for part in times(TO_XYZ, times(EYES[eye], linear)))
    return 116 * y - 16, 500 * (x - y), 200 * (y - z)


@pytest.mark.parametrize("theme", [0, 1], ids=["light", "dark"])
def test_colours_differ_for_every_eye(theme):
    close = {(eye, one, other, round(distance))
             for eye in EYES for group in TOGETHER
             for one, other in itertools.combinations(group.split(), 2)
             if (distance := math.dist(seen(TONES[one][theme], eye),
                                       seen(TONES[other][theme], eye))) < 14}
    assert sorted(close) == []
