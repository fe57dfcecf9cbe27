"""Functions, lines and inlined frames from each kind of debug information.

full/test_debug_matrix.py has more compilers, linkers and recorders.
"""

import re
from pathlib import Path

import pytest

from support.builds import SHIPPING, build, check_build, damaged, split_off
from support.naming import by_function, functions_of, ours, stubs_of
from support.programs import pagein, require, run


@pytest.mark.parametrize("command, shipping", [
    ("gcc", "zstd"), ("gcc", "package"), ("clang", "link"), ("gcc -gsplit-dwarf", "whole"),
    ("gcc -Wl,--build-id=none", "link-in-folder"), ("clang -gsplit-dwarf", "llvm-dwp"),
    ("gcc -gdwarf-4 -gsplit-dwarf", "dwp")])
def test_frames_equal_llvms(command, shipping):
    check_build(command, shipping)


def test_a_recorder_follows_a_debug_link_only_to_the_right_build():
    build("gcc -Wl,--build-id=none")
    split_off("app.debug")
    pagein("record", "-o", "run", "--", "./app")
    assert by_function("run")["fill_pages"] >= 60

    with open("app.debug", "ab") as debug_file:
        debug_file.write(b"another build")
    pagein("record", "-o", "run", "--", "./app")
    assert "fill_pages" not in by_function("run")
    lines = pagein("report", "run", "--by", "line")
    assert "inlines.h" not in lines.stdout and "app.debug is not used: its checksum" in lines.stderr


def add_mini_debug_info():
    """It has the functions that .dynsym lacks, as Fedora's packages do."""
    run("objcopy", "--only-keep-debug", "app", "mini")
    run("objcopy", "--strip-all", "--keep-symbol=fill_more", "mini")
    run(require("xz"), "mini")
    run("objcopy", "--strip-all", "--add-section", ".gnu_debugdata=mini.xz", "app")


@pytest.mark.parametrize("bits", ["-m64", "-m32"])
def test_mini_debug_info_adds_to_the_exported_names(bits):
    build("gcc -rdynamic", bits)
    functions = functions_of("app")
    add_mini_debug_info()
    names = ["fill_more", "fill_pages", "main"]
    assert [answer.symbol for answer in ours("app", [functions[name][-1] for name in names])] \
        == names


def test_a_label_does_not_name_the_stripped_functions_after_it():
    Path("app.c").write_text("""
        __asm__(".text; .globl label; label: nop; ret");
        static __attribute__((noinline)) int hidden(int count) { return count * 3; }
        int main(int count, char **words) { return hidden(count); }""")
    run("gcc", "-O1", "-fno-toplevel-reorder", "-rdynamic", "app.c", "-o", "app")
    hidden = functions_of("app")["hidden"]
    run("strip", "app")
    assert [answer.symbol for answer in ours("app", [hidden[0] - 1, hidden[0]])] == ["label", ""]


@pytest.mark.parametrize("flags", [
    "", "-m32", "-m32 -no-pie", "-fcf-protection -Wl,-z,ibtplt", "-fuse-ld=lld", "-fuse-ld=gold"])
def test_stubs_have_the_names_that_objdump_gives_them(flags):
    Path("app.c").write_text("""
        #include <stdio.h>
        #include <stdlib.h>
        int main(int count, char **words) { puts(*words); exit(atoi(*words)); }""")
    run("gcc", *flags.split(), "-s", "app.c", "-o", "app")
    stubs = stubs_of("app")
    assert {"puts@plt", "exit@plt", "atoi@plt"} <= stubs.keys()
    for offset in 0, 7:
        assert [answer.symbol for answer in ours("app", [at + offset for at in stubs.values()])] \
            == list(stubs)


@pytest.mark.parametrize("bits", ["-m64", "-m32"])
def test_the_stub_of_an_ifunc_has_its_name(bits):
    Path("app.c").write_text("""
        static int plain(void) { return 0; }
        static void *choose(void) { return plain; }
        int pick(void) __attribute__((ifunc("choose")));
        int main(void) { return pick(); }""")
    run("gcc", bits, "-static", "app.c", "-o", "app")
    calls = re.findall(r"call +(\w+) <", run("objdump", "--disassemble=main", "app").stdout)
    assert ours("app", [int(calls[-1], 16)])[0].symbol == "pick@plt"


DROPPED = """
volatile int sink;
#define X8(x) x x x x x x x x
static inline __attribute__((always_inline)) void dropped_inline(void) { X8(X8(X8(sink++;))) }
#define DROPPED(name) __attribute__((section(".text.dropped"))) void name(void)
DROPPED(dropped_first) { dropped_inline(); }
DROPPED(dropped_second) { dropped_inline(); sink--; }
DROPPED(dropped_third) { dropped_inline(); sink = 0; }
static inline __attribute__((always_inline)) void kept_inline(void) { X8(X8(sink--;)) }
int main(void) {
    kept_inline();
    return 0;
}
"""


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
@pytest.mark.parametrize("compiler", ["gcc -gdwarf-5", "clang -gdwarf-4", "clang -gdwarf-5"])
def test_dropped_code_names_nothing(compiler, linker):
    """Its DWARF stays behind, at 0 or at its offset in its section, and overlaps main()."""
    def frames_of_main(*flags):
        run("gcc", f"-fuse-ld={linker}", "-pie", *flags, "app.o", "-o", "app")
        return [answer.frames for answer in ours("app", functions_of("app")["main"])]

    require(f"ld.{linker}")
    Path("app.c").write_text(DROPPED)
    run(*compiler.split(), "-O1", "-fPIE", "-ffunction-sections", "-c", "app.c")
    plain = frames_of_main()
    assert {tuple(frame.function for frame in frames) for frames in plain} == {
        ("main",), ("kept_inline", "main")}
    assert frames_of_main("-Wl,--gc-sections") == plain
    assert "dropped_first" not in functions_of("app")


@pytest.mark.parametrize("linker", ["gold", "lld", "mold"])
def test_folded_functions_have_the_name_and_the_lines_of_one(linker):
    require(f"ld.{linker}")
    names = ["middle", "a", "zzzzzzzzz"]
    Path("app.c").write_text("".join(
        f"__attribute__((noinline)) void {name}(volatile char *byte) {{ *byte = 1; }}\n"
        for name in names) + """static char area[9 * 4096];
        int main(void) { middle(area + 4096); a(area + 8192); zzzzzzzzz(area + 12288); }""")
    run(require("clang"), "-gdwarf-4", "-O1", "-ffunction-sections", f"-fuse-ld={linker}",
        "-Wl,--icf=all", "app.c", "-o", "app")
    assert len({span for name, span in functions_of("app").items() if name in names}) == 1
    pagein("record", "-o", "run", "--", "./app")
    ((line, name),) = re.findall(r"app\.c:([123]) +(\w+)",
                                 pagein("report", "run", "--by", "line").stdout)
    assert name == names[int(line) - 1]


@pytest.mark.parametrize("shipping, victim, section", [
    ("whole", "app", ".debug_line"), ("zstd", "app", ".debug_line"),
    ("dwp", "app.dwp", ".debug_cu_index"), (None, "app", ".gnu_debugdata")])
def test_damaged_sections_harm_nobody(shipping, victim, section):
    build("gcc -gdwarf-4 -gsplit-dwarf" if shipping == "dwp" else "gcc")
    addresses = functions_of("app")["fill_pages"]
    SHIPPING.get(shipping, add_mini_debug_info)()
    for _ in damaged(victim, section, 10):
        assert len(ours("app", addresses)) == len(addresses)
