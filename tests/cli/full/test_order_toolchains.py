"""`pagein order` on C++, Rust, link-time optimisation and BOLT, and the guide's CMake project."""

import re
from pathlib import Path

import pytest

from support.ordering import (SECTIONS, compile_objects, executed_pages, lie_together, notes,
                              order, record, scattered, section, symbols, use, write_sources)
from support.programs import PAGEIN, ROOT, require, run

# Everything with "used" in its name runs, and a page of other code lies between any two of those.
PART = r"""
#include <cstdio>
#include <stdexcept>
#define KEEP __attribute__((noipa))
#define GAP(n) KEEP void PASTE(idle##n, ID)() { __asm__ volatile(".fill 5000, 1, 0xf8"); }
#define PASTE(a, b) PASTE_(a, b)
#define PASTE_(a, b) a##b
struct PASTE(used_class, ID) { KEEP PASTE(used_class, ID)(); int x; };
GAP(0) PASTE(used_class, ID)::PASTE(used_class, ID)() : x(ID) {}
GAP(1) KEEP static int used_namesake(int x) { return x + ID; }
GAP(2) template <class T> KEEP T used_template(T x) { return x * 3; }
GAP(3) KEEP __attribute__((cold)) static int used_cold(int x) { return x - ID; }
GAP(4) KEEP __attribute__((hot)) static int used_hot(int x) { return x ^ ID; }
GAP(5) KEEP __attribute__((constructor)) static void used_startup() { puts("start"); }
GAP(6) KEEP static void used_thrower(int x) { if (x) throw std::runtime_error("thrown"); }
GAP(7) int PASTE(used_entry, ID)(int x) {
    try { used_thrower(x); } catch (std::exception &error) { puts(error.what()); }
    return used_namesake(used_template(used_cold(used_hot(PASTE(used_class, ID)().x))));
}
"""
MAIN = "int used_entry1(int), used_entry2(int); int main() { used_entry1(1); used_entry2(1); }"


def used_extent_bytes(binary):
    addresses = [int(line.split()[0], 16) for line in run("nm", binary).stdout.splitlines()
                 if re.search(" [tTwW] .*used_", line)]
    assert len(addresses) >= 15
    return max(addresses) - min(addresses)


@pytest.mark.parametrize("linker, lto", [("lld", []), ("gold", []), ("bfd", []), ("mold", []),
                                         ("bfd", ["-flto", "-rdynamic"])])
def test_cxx_aliases_namesakes_prefixes_and_exceptions(linker, lto):
    Path("part.cc").write_text(PART)
    Path("main.cc").write_text(MAIN)
    for number in 1, 2:
        run("g++", *SECTIONS, *lto, f"-DID={number}", "-c", "part.cc", "-o", f"part{number}.o")
    # Objects of both compilers, and an archive, are what a pre-link for mold finds hard.
    run(require("clang++"), *SECTIONS, "-c", "main.cc")
    run("gcc-ar", "rc", "libpart.a", "part2.o")
    link = ["g++", *SECTIONS, *lto, "main.o", "part1.o", "-L.", "-lpart", use(linker), "-o", "app"]
    run(*link)
    output = record("./app")
    order(linker, link=link)
    assert run("./app.ordered").stdout == output == "start\nstart\nthrown\nthrown\n"
    assert used_extent_bytes("app") > 50000
    assert used_extent_bytes("app.ordered") < 4096
    assert not lto or any(".lto_priv." in name for name in symbols("app"))


@pytest.mark.parametrize("linker", ["lld", "gold"])
def test_thin_lto(linker):
    link = [*compile_objects([*SECTIONS, "-flto=thin"], require("clang")), *SECTIONS, "-flto=thin",
            use(linker), "-o", "app"]
    run(*link)
    record("./app", *scattered())
    order(linker, link=link)
    assert lie_together("app.ordered", [f"f{i}" for i in scattered()])


@pytest.mark.parametrize("linker", ["lld", "gold", "bfd"])
def test_rust(linker):
    Path("app.rs").write_text("fn main() { let words: std::collections::HashSet<String> = "
                              'std::env::args().skip(1).collect(); println!("{:?}", words); }')
    # Debian's, since one from rustup needs the user's home.
    command = f"{require('/usr/bin/rustc')} -O app.rs -C link-arg={use(linker)}"
    run("sh", "-c", command)
    output = record("./app", "word")
    text = section(order(linker, link=command + ' -C link-args="$PAGEIN_LDFLAGS"'))
    assert run("./app.ordered", "word").stdout == output
    assert text["pages_measured"] <= 0.7 * text["pages_before"]
    assert abs(text["pages_measured"] - text["pages_predicted"]) <= 2


@pytest.mark.parametrize("linker", ["lld", "gold", "bfd"])
def test_a_rust_order_survives_an_edit_and_a_new_version(linker):
    def build(edit, *flags):
        Path("app.rs").write_text(edit + "".join(
            f'struct S{i}; impl S{i} {{ #[inline(never)] fn step{i}() {{ println!("{i}"); }} }}'
            for i in range(9)) + """fn main() { S7::step7(); S1::step1(); S4::step4();
                if std::env::args().count() > 1 { S0::step0(); S2::step2(); S3::step3();
                                                  S5::step5(); S6::step6(); S8::step8(); } }""")
        run(require("/usr/bin/rustc"), "-O", "app.rs", f"-Clink-arg={use(linker)}", *flags)
        return [name for name in symbols("app") if "5step" in name and name.startswith("_ZN3app")]

    old = build("")
    record("./app", options=["--functions"])
    flags = [f"-Clink-arg={flag}" for flag in order(linker)["link_flags"]]
    new = build("struct Added; impl Added {}", "-Cmetadata=2", *flags)
    assert not set(old) & set(new)
    assert "714" in "".join(name.split("5step")[1][0] for name in new)


def test_bolt_moves_cold_blocks_away_without_function_sections():
    require("llvm-bolt-16")
    # Each file has a static `work`, most of which never runs. Every other one is called.
    for i in range(40):
        Path(f"part{i}.c").write_text(
            "__attribute__((noipa)) static int work(int x) {"
            '  if (__builtin_expect(x > 100, 1)) __asm__ volatile(".fill 4000, 1, 0xf8");'
            f" return x + {i}; }} int entry{i}(int x) {{ return work(x) + 1; }}")
    Path("main.c").write_text(
        "#include <stdio.h>\n" + "".join(f"int entry{i}(int);" for i in range(40))
        + "int main(int argc, char **argv) {"
        + "".join(f'printf("%d\\n", entry{i}(argc));' for i in range(1, 40, 2)) + "}")
    link = ["gcc", "-O2", *sorted(map(str, Path().glob("*.c"))), "-o", "app"]
    run(*link)
    output = record("./app")
    result = order("bolt", link=link)
    assert "no-relocations" not in notes(result)
    run(*link, *result["link_flags"], "-o", "input")
    said = run(*result["bolt_command"][:-3], "input", "-o", "output")
    assert "normalizing samples by instruction count" in said.stdout
    assert "invalid profile" not in said.stderr
    text = section(result)
    assert record("./app.ordered", output="new.pagein") == output
    assert text["pages_before"] >= 20
    assert text["pages_measured"] == executed_pages("new.pagein", "app.ordered") <= 3
    assert abs(text["pages_measured"] - text["pages_predicted"]) <= 1


def test_the_guide_orders_a_cmake_project(monkeypatch):
    guide = (ROOT / "docs/guides/start-faster.md").read_text()
    write_sources()
    Path("CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.16)\nproject(app C)\nadd_executable(app main.c many.c)\n"
        + "".join(re.findall(r"```cmake\n(.*?)```", guide, re.DOTALL)))
    steps = "".join(re.findall(r"```sh\n(.*?)```", guide.split("## Going further")[0], re.DOTALL))
    for word, calls in ("--version", []), ("../typical.input", scattered()):
        steps = steps.replace(word, " ".join(map(str, calls)))
    use("lld")
    monkeypatch.setenv("PATH", str(PAGEIN.parent), prepend=":")
    # The test's folder may lie in memory, where nothing starts cold.
    run("sh", "-ec", re.sub(r"(?m)^pagein coldstart.*", "", steps))
    assert lie_together("build/app", [f"f{i}" for i in scattered()])
