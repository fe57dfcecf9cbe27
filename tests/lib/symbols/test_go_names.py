"""Go programs without symbols. full/test_debug_matrix.py has the other ways of linking them."""

import json

from support.builds import damaged
from support.go import FILL, FILL_LINE, build_go, check_go_names
from support.naming import functions_of, ours
from support.programs import pagein


def test_a_release_build_has_its_functions_and_lines():
    build_go("-ldflags=-s -w")
    pagein("record", "-o", "run", "--", "./full")
    row = json.loads(pagein("report", "run", "--by", "line", "--json").stdout)[0]
    assert (row["function"], row["source"][-7:], row["line"]) == (FILL, "/app.go", FILL_LINE)
    assert row["touches"] >= 299


def test_the_table_equals_the_symbols_and_damage_harms_nobody():
    build_go()
    check_go_names()
    addresses = functions_of("full")[FILL]
    for _ in damaged("app", ".gopclntab", 15):
        assert len(ours("app", addresses)) == len(addresses)
