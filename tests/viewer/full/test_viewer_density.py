"""The virtual map's shading of 2 MiB regions by density."""

import pytest

from support.huge import MIB, heaps
from support.programs import pagein
from support.window import Window

# The ends of the ramp, in the light theme and in the dark.
THEMES = {"Adwaita": ((0xf2, 0xd6, 0x4b), (0x44, 0x01, 0x54)),
          "Adwaita:dark": ((0x5a, 0x3f, 0x9c), (0xfd, 0xe7, 0x25))}


def area_near(picture, colour, distance):
    return sum(count for count, found in picture.convert("RGB").getcolors(1 << 24)
               if max(abs(a - b) for a, b in zip(found, colour)) <= distance)


@pytest.mark.parametrize("theme", THEMES)
def test_dense_and_sparse_regions_differ_in_proportion(theme):
    pagein("record", "--", heaps(), "fill", 1, 96 * MIB, "sparse", 1, 48 * MIB)
    sparse, dense = THEMES[theme]
    with Window("run.pagein", "--view", "virtual", GTK_THEME=theme) as window:
        def areas():
            picture = window.picture(window.find("Virtual map"))
            return area_near(picture, sparse, 40), area_near(picture, dense, 6)

        window.wait_for_text("pages touched")
        window.click_on(window.find("Colour by"))
        window.press("End", "Return")
        window.wait_for_text("region in use")
        window.wait(lambda: 0.4 < (found := areas())[0] / max(found[1], 1) < 0.7,
                    "half as much sparse memory as dense")
