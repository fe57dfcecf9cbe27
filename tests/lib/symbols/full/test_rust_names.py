"""Rust's names, in both of its manglings, as the source spells them."""

import json
from pathlib import Path

import pytest

from support.calls import record
from support.programs import pagein, require, run

SOURCE = """mod shop {
    pub struct Stock(pub Vec<u8>);
    pub trait Fill { fn fill(&mut self); }
    #[inline(always)]
    fn poke(byte: &mut u8) { *byte = 1; }
    impl Fill for Stock {
        #[inline(never)]
        fn fill(&mut self) { for page in 1..101 { poke(&mut self.0[page * 4096]); } }
    }
}
fn main() {
    let mut stock = shop::Stock(vec![0; 200 * 4096]);
    shop::Fill::fill(&mut stock);
    std::process::exit(stock.0[std::env::args().count() * 4096] as i32 - 1);
}
"""
FILL = "<app::shop::Stock as app::shop::Fill>::fill"


@pytest.mark.parametrize("mangling", [[], ["-C", "symbol-mangling-version=v0"]])
def test_functions_inlined_frames_and_calls(mangling):
    Path("app.rs").write_text(SOURCE)
    # Debian's, since one from rustup needs the user's home.
    run(require("/usr/bin/rustc"), "-O", "-g", *mangling, "app.rs")
    assert record("./app").callers(FILL) == {"app::main": 1}
    rows = json.loads(pagein("report", "run.pagein", "--by", "line", "--json").stdout)
    (row,) = (row for row in rows if row["function"] == "app::shop::poke")
    assert row["touches"] == 100
    assert [(frame["function"], Path(frame["source"]).name, frame["line"])
            for frame in [row, *row["inlined_in"]]] == [
        ("app::shop::poke", "app.rs", 5), (FILL, "app.rs", 8)]
